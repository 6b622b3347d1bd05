/* Unwinds CPython's linked list of interpreter frames. `unwinder->fp` is the next frame. The native
 * frames between the leaf and the interpreter come from the copy of the stack. */
#pragma once

#include "bpf/runtime/native_unwinder.h"

static inline __u64 cpython_read_current_frame(int memory_fd,
					       const struct cpython_unwind_layout *layout,
					       __u64 thread_state)
{
	__u64 address = unwind_read_word(memory_fd, thread_state + layout->thread_frame);

	if (!layout->cframe_frame_plus_one)
		return address;
	return unwind_read_word(memory_fd, address + layout->cframe_frame_plus_one - 1);
}

/* A shim frame marks an entry from C into the interpreter, and has no Python code. */
static inline bool cpython_is_shim_frame(int memory_fd, const struct cpython_unwind_layout *layout,
					 __u64 frame)
{
	return (__u8)unwind_read_word(memory_fd, frame + layout->frame_owner) >=
	       CPYTHON_FIRST_SHIM_OWNER;
}

static inline __u64 cpython_read_frame_code(const struct unwinder *unwinder, __u64 address)
{
	return unwind_read_word(unwinder->memory_fd,
				address + unwinder->layout.cpython.frame_code) &
	       ~REFERENCE_FLAGS;
}

/* Returns the owner of the frame that it leaves. */
static inline __u32 cpython_move_to_caller(struct unwinder *unwinder)
{
	const struct cpython_unwind_layout *layout = &unwinder->layout.cpython;
	__u64 address = unwinder->fp;

	unwinder->fp = unwind_read_word(unwinder->memory_fd, address + layout->frame_previous);
	return (__u8)unwind_read_word(unwinder->memory_fd, address + layout->frame_owner);
}

static inline void cpython_record_frame(const struct unwinder *unwinder, struct raw_frame *frame,
					__u64 address)
{
	int memory_fd = unwinder->memory_fd;
	__u64 code = cpython_read_frame_code(unwinder, address);

	frame->pc = unwind_read_word(memory_fd, address + CPYTHON_FRAME_INSTRUCTION);
	frame->kind = FRAME_MANAGED;
	frame->function_address = code;
	frame->function_id[CPYTHON_ID_FIRST_LINE] =
		(__u32)unwind_read_word(memory_fd, code + unwinder->layout.cpython.code_first_line);
	frame->function_id[CPYTHON_ID_NAME] =
		(__u32)unwind_read_word(memory_fd, code + CPYTHON_CODE_NAME);
}

static inline void cpython_unwind_begin(struct unwinder *unwinder, struct raw_stack *stack,
					const struct runtime_thread_state *thread)
{
	native_unwind_begin(unwinder, stack);
	unwinder->fp = 0;
	if (!thread || !thread->state)
		return;
	unwinder->fp = cpython_read_current_frame(unwinder->memory_fd, &unwinder->layout.cpython,
						  thread->state);
	if ((__u32)unwind_read_word(unwinder->memory_fd, thread->gc_flag) == 1)
		stack->flags |= STACK_IN_GC;
}

static inline int cpython_unwind_step(struct unwinder *unwinder, struct raw_stack *stack)
{
	__u64 address = unwinder->fp;

	if (!address)
		return 0;
	if (cpython_move_to_caller(unwinder) < CPYTHON_FIRST_SHIM_OWNER)
		cpython_record_frame(unwinder, unwind_push_frame(stack, 0), address);
	return 1;
}
