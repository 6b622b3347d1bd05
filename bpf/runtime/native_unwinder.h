/* Native code is often built without frame pointers. So record only the leaf and a copy of the
 * stack memory, which user space unwinds with the call frame information (CFI) in .eh_frame. */
#pragma once

#include "bpf/runtime/unwinder_state.h"

enum { UNWIND_PAGE_BYTES = 4096 };

static inline void native_unwind_begin(struct unwinder *unwinder, struct raw_stack *stack)
{
	unwind_push_frame(stack, unwinder->pc);
	stack->native_depth = 1;
	stack->flags |= STACK_NEEDS_CFI;
}

/* Copies from `stack->sp` to `copy_end`, page by page, up to the last readable page. An earlier one
 * can be absent, if it holds only the untouched part of a large local array. */
UNWIND_FUNCTION int native_copy_stack(struct unwinder *unwinder, struct raw_stack *stack)
{
	if (!unwinder || !stack)
		return 0;
	__u64 offset = stack->copied_bytes;

	for (int page = 0; page <= STACK_COPY_BYTES / UNWIND_PAGE_BYTES; page++) {
		__u64 address = stack->sp + offset;
		__u64 size = UNWIND_PAGE_BYTES - address % UNWIND_PAGE_BYTES;
		__u64 frame_count = stack->depth;

		if (address >= unwinder->copy_end)
			break;
		if (size > unwinder->copy_end - address)
			size = unwinder->copy_end - address;
		UNWIND_BARRIER(size);
		UNWIND_BARRIER(frame_count);
		UNWIND_BARRIER(offset);
		if (frame_count > STACK_MAX_FRAMES)
			frame_count = STACK_MAX_FRAMES;
		if (offset > STACK_COPY_BYTES - UNWIND_PAGE_BYTES || size > UNWIND_PAGE_BYTES)
			break;
		if (!unwind_read(unwinder->memory_fd, address,
				 (__u8 *)&stack->frames[frame_count] + offset, size))
			stack->copied_bytes = offset + size;
		offset += size;
	}
	return 0;
}
