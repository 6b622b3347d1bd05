/* The state and the helpers that all unwinders share. They compile as BPF, to unwind the current
 * thread, and in user space, to unwind a thread that was already blocked at attach. */
#pragma once

#include "bpf/abi/raw_stack.h"
#include "bpf/abi/runtime_layout.h"

#ifdef __bpf__
#include <bpf/bpf_helpers.h>

/* The verifier checks a global function once, not once for each call. It assumes that pointer
 * arguments can be NULL, so such a function must test them. */
#define UNWIND_FUNCTION __noinline

/* Returns 0 on success. */
static inline long unwind_read(int memory_fd, __u64 address, void *buffer, __u32 size)
{
	return bpf_probe_read_user(buffer, size, (void *)address);
}
#else
#include "symbols/remote_memory.h"

#define UNWIND_FUNCTION static inline

static inline long unwind_read(int memory_fd, __u64 address, void *buffer, __u32 size)
{
	return !remote_memory_read(memory_fd, address, buffer, size);
}
#endif

/* The verifier allows eight call frames, so the compiler must not add one. */
#define UNWIND_INLINE inline __attribute__((always_inline))

/* Stops the compiler from removing a bounds check on `value` that the verifier needs. */
#define UNWIND_BARRIER(value) __asm__ volatile("" : "+r"(value))

/* The caller of unwind_stack() initializes these fields, and zeroes `runtime_state`. */
struct unwinder {
	struct runtime_layout layout;
	__u64 pc, fp;
	__u64 link_register;	 /* arm64's return address of a leaf, or 0 */
	__u64 min_frame_address; /* initially the stack pointer */
	__u64 copy_end;		 /* the end address of the stack memory to copy, or 0 for none */
	__u32 trusted_depth;	 /* the frames to keep if the frame pointer chain is broken */
	__s32 memory_fd;	 /* unused in BPF */
	__u64 runtime_state[42]; /* private to the runtime's unwinder */
};

/* Returns 0 if `address` is unreadable. */
static inline __u64 unwind_read_word(int memory_fd, __u64 address)
{
	__u64 word = 0;

	return unwind_read(memory_fd, address, &word, sizeof(word)) ? 0 : word;
}

/* Appends a native frame, which the caller can turn into another kind. */
static inline struct raw_frame *unwind_push_frame(struct raw_stack *stack, __u64 pc)
{
	__u64 index = stack->depth++;

	if (index >= STACK_MAX_FRAMES)
		index = STACK_LEAF_FRAMES + index % STACK_ROOT_FRAMES;
	UNWIND_BARRIER(index);
	struct raw_frame *frame = &stack->frames[index % STACK_MAX_FRAMES];

	*frame = (struct raw_frame){.pc = pc, .kind = FRAME_NATIVE};
	return frame;
}
