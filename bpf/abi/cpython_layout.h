/* The parts of CPython's object layout that the unwinder needs. */
#pragma once

#include "bpf/abi/types.h"

/* Byte offsets in one CPython version. */
struct cpython_unwind_layout {
	__u32 thread_frame;
	__u32 cframe_frame_plus_one; /* 0 if `thread_frame` points at the frame, not a _PyCFrame */
	__u32 frame_code, frame_previous, frame_owner;
	__u32 code_first_line;

	/* For async callers and requests. */
	__u32 ascii_text, tuple_items;
	__u32 code_argument_count;
	__u32 frame_locals;
	__u32 coroutine_frame;
	__u32 task_coroutine;
	__u32 thread_task; /* 0 where the running tasks are in a dict */
	__u32 type_shared_keys;
	__u32 values_header;
	__u16 has_managed_values; /* a pointer to its values precedes an instance */
	__u16 has_stack_pointer;  /* a frame has the address of its stack's top, not the index */
};
_Static_assert(sizeof(struct cpython_unwind_layout) == 64, "no padding");

/* Indices into raw_frame.function_id: co_firstlineno, and the low half of the address of co_name.
 * `function_address` is the code object, and `pc` is the address of the current instruction. */
enum { CPYTHON_ID_FIRST_LINE, CPYTHON_ID_NAME };

/* The same in every supported version. */
enum { CPYTHON_FRAME_INSTRUCTION = 56, CPYTHON_CODE_NAME = 128, CPYTHON_FIRST_SHIM_OWNER = 3 };
enum { CPYTHON_GIL_HOLDER = 8, CPYTHON_GIL_LOCKED = 16 };
