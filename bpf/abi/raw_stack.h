/* A stack as the unwinder reads it from the target, before symbolization. */
#pragma once

#include "bpf/abi/types.h"

enum {
	/* A stack deeper than STACK_MAX_FRAMES keeps its leaf and root ends. */
	STACK_LEAF_FRAMES = 192,
	STACK_ROOT_FRAMES = 64,
	STACK_MAX_FRAMES = STACK_LEAF_FRAMES + STACK_ROOT_FRAMES,
	STACK_TOP_WORDS = 8,
	STACK_COPY_BYTES = 16384,
	STACK_PATTERN_BYTES = 128,
};

enum frame_kind {
	FRAME_NATIVE,
	FRAME_MANAGED,
	FRAME_WASM,
	FRAME_TASK_ENTRY, /* no function: the running task's async callers belong here */
};

struct raw_frame {
	__u64 pc;
	/* The next three fields are 0 unless `kind` is FRAME_MANAGED. */
	__u64 function_address; /* of the runtime's object that describes the function */
	/* Identifies the function if that object is moved or freed before symbolization. The
	 * runtime's ABI header defines both words. */
	__u32 function_id[2];
	__u32 bytecode_offset; /* as the interpreter stores it, or 0 */
	__u32 kind;	       /* enum frame_kind */
};
_Static_assert(sizeof(struct raw_frame) == 32, "no padding");

enum stack_flag {
	STACK_IN_GC = 1 << 0,
	STACK_IN_REGEX = 1 << 1,
	STACK_WIDE_PATTERN = 1 << 2, /* `pattern` is UTF-16, not Latin-1 */
	STACK_TRUNCATED = 1 << 3,    /* the unwinder reached its step limit before the root */
	STACK_NEEDS_CFI = 1 << 4,    /* the frame pointer chain from the leaf is incomplete */
};

struct raw_stack {
	/* The frames visited. Past STACK_MAX_FRAMES, the root slots are used as a ring buffer. */
	__u32 depth;
	__u32 flags;	      /* enum stack_flag */
	__u32 pattern_length; /* in characters, before truncation */
	__u16 native_depth;   /* the leaf frames that CFI unwinding of the copy can replace */
	__u16 copied_bytes;
	__u64 sp, fp;
	__u64 root_arguments;		  /* a hash, to distinguish calls of the root function */
	__u64 top_words[STACK_TOP_WORDS]; /* a frameless leaf's return address is among these */
	__u8 pattern[STACK_PATTERN_BYTES];
	/* The copy of the stack memory at `sp` follows the last frame in use. */
	struct raw_frame frames[STACK_MAX_FRAMES + STACK_COPY_BYTES / sizeof(struct raw_frame)];
};
_Static_assert(sizeof(struct raw_stack) == 232 + 32 * STACK_MAX_FRAMES + STACK_COPY_BYTES,
	       "no padding");

static inline __u32 raw_stack_get_frame_count(const struct raw_stack *stack)
{
	return stack->depth < STACK_MAX_FRAMES ? stack->depth : STACK_MAX_FRAMES;
}
