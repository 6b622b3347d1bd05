/* The entry point of stack unwinding, which dispatches on the process's runtime.
 *
 * A runtime provides <name>_unwind_begin(), whose `thread` can be NULL, and <name>_unwind_step(),
 * which records at most one frame and returns 0 at the root. */
#pragma once

#include "bpf/runtime/cpython_unwinder.h"
#include "bpf/runtime/hotspot_unwinder.h"
#include "bpf/runtime/native_unwinder.h"
#include "bpf/runtime/v8_unwinder.h"

/* The verifier follows every iteration, so two nested short loops load faster than a long one. */
enum { UNWIND_STEPS_PER_BATCH = 24, UNWIND_MAX_BATCHES = 32 };

static inline void unwind_begin(struct unwinder *unwinder, struct raw_stack *stack,
				const struct runtime_thread_state *thread)
{
	switch (unwinder->layout.kind) {
#define RUNTIME(id, name)                                     \
	case RUNTIME_##id:                                    \
		name##_unwind_begin(unwinder, stack, thread); \
		break;
#include "bpf/abi/runtimes.def"
#undef RUNTIME
	default:
		native_unwind_begin(unwinder, stack);
	}
}

UNWIND_FUNCTION int unwind_step(struct unwinder *unwinder, struct raw_stack *stack)
{
	if (!unwinder || !stack)
		return 0;
	switch (unwinder->layout.kind) {
#define RUNTIME(id, name)  \
	case RUNTIME_##id: \
		return name##_unwind_step(unwinder, stack);
#include "bpf/abi/runtimes.def"
#undef RUNTIME
	default:
		return 0;
	}
}

/* Returns 0 at the root. */
UNWIND_FUNCTION int unwind_batch(struct unwinder *unwinder, struct raw_stack *stack)
{
	for (int step = 0; step < UNWIND_STEPS_PER_BATCH; step++)
		if (!unwind_step(unwinder, stack))
			return 0;
	return 1;
}

/* Fills `stack`. `thread` can be NULL. */
UNWIND_FUNCTION int unwind_stack(struct unwinder *unwinder, struct raw_stack *stack,
				 const struct runtime_thread_state *thread)
{
	int batch_count = 0;

	if (!unwinder || !stack)
		return 0;
	stack->depth = stack->flags = stack->pattern_length = 0;
	stack->root_arguments = stack->native_depth = stack->copied_bytes = 0;
	stack->sp = unwinder->min_frame_address;
	stack->fp = unwinder->fp;
	if (unwind_read(unwinder->memory_fd, stack->sp, stack->top_words, sizeof(stack->top_words)))
		__builtin_memset(stack->top_words, 0, sizeof(stack->top_words));
	if (unwinder->link_register)
		stack->top_words[0] = unwinder->link_register;

	unwind_begin(unwinder, stack, thread);
	while (batch_count < UNWIND_MAX_BATCHES && unwind_batch(unwinder, stack))
		batch_count++;
	if (batch_count == UNWIND_MAX_BATCHES)
		stack->flags |= STACK_TRUNCATED;
	return native_copy_stack(unwinder, stack);
}
