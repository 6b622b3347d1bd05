/* HotSpot's compiled code keeps no frame pointers, and its frame sizes are in the code cache. So
 * record only the leaf, the frame anchor and a copy of the stack, which user space unwinds. */
#pragma once

#include "bpf/runtime/native_unwinder.h"

_Static_assert(sizeof(struct hotspot_sample) == sizeof(((struct raw_stack *)0)->top_words),
	       "one replaces the other");

#if defined(__bpf__) && defined(__TARGET_ARCH_x86)
struct pt_regs___hotspot {
	unsigned long r13;
} __attribute__((preserve_access_index));

static inline __u64 hotspot_read_bytecode_pointer(void)
{
	return ((struct pt_regs___hotspot *)bpf_task_pt_regs(bpf_get_current_task_btf()))->r13;
}
#else
/* User space unwinds only blocked threads, whose interpreter has saved the register. */
static inline __u64 hotspot_read_bytecode_pointer(void)
{
	return 0;
}
#endif

static inline void hotspot_unwind_begin(struct unwinder *unwinder, struct raw_stack *stack,
					const struct runtime_thread_state *thread)
{
	const struct hotspot_unwind_layout *layout = &unwinder->layout.hotspot;
	int memory_fd = unwinder->memory_fd;
	struct hotspot_sample *sample = (struct hotspot_sample *)stack->top_words;

	native_unwind_begin(unwinder, stack);
	__builtin_memset(sample, 0, sizeof(*sample));
	sample->leaf_sp = stack->sp;
	sample->bytecode_pointer = hotspot_read_bytecode_pointer();
	unwind_read(memory_fd, layout->compile_id_address, &sample->compile_id, 4);
	unwind_read(memory_fd, layout->unload_count_address, &sample->unload_count, 4);
	unwinder->copy_end = ~0ULL;
	if (!thread || !thread->state)
		return;
	unwind_read(memory_fd, thread->state + layout->anchor_sp, &sample->anchor_sp, 8);
	unwind_read(memory_fd, thread->state + layout->anchor_pc, &sample->anchor_pc, 8);
	unwind_read(memory_fd, thread->state + layout->anchor_fp, &sample->anchor_fp, 8);
	unwind_read(memory_fd, thread->state + layout->stack_base, &sample->stack_base, 8);
	unwind_read(memory_fd, thread->state + layout->pending_monitor, &sample->pending_monitor,
		    8);
	unwinder->copy_end = sample->stack_base;
	if (sample->anchor_sp <= stack->sp + HOTSPOT_MAX_NATIVE_BYTES)
		return;
	/* The VM's own frames can be larger than the whole copy. */
	if (!unwind_read(memory_fd, stack->sp, &stack->frames[1], HOTSPOT_MAX_NATIVE_BYTES))
		stack->depth += HOTSPOT_MAX_NATIVE_BYTES / sizeof(struct raw_frame);
	/* An anchor without a pc has it in the word below its sp. */
	stack->sp = sample->anchor_sp - 8;
}

static inline int hotspot_unwind_step(struct unwinder *unwinder, struct raw_stack *stack)
{
	return 0;
}
