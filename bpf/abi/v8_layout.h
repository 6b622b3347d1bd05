/* The parts of V8's object layout that the unwinder needs. */
#pragma once

#include "bpf/abi/types.h"

/* Byte offsets, instance types and frame types of one V8 build. */
struct v8_unwind_layout {
	__u32 isolate_exit_fp;
	__u32 isolate_entry_sp;
	__u32 isolate_vm_state;
	__u32 isolate_fast_call_fp;
	__u32 isolate_fast_call_pc;
	__u32 function_shared;
	__u32 shared_script;
	__u32 shared_literal_id;
	__u32 regexp_source;
	__u32 type_function;
	__u32 type_shared;
	__u32 type_script;
	__u32 type_bytecode;
	__u32 type_regexp;
	__u32 type_regexp_data;
	__u32 regexp_data_source;
	__u32 frame_builtin_exit;
	__u32 frame_wasm;
	__u32 frame_js_to_wasm;
	__u32 frame_stub;

	/* For async callers and requests. */
	__u16 isolate_microtask;
	__u16 microtask_header; /* the offset of the first field of a reaction, or of its job */
	__u32 function_context;
	__u32 shared_parameter_count;
	__u32 descriptors_header;
	__u32 dictionary_prefix; /* in elements */
	__u32 type_array;
	__u32 type_promise;
	__u32 type_reaction;
	__u32 type_capability;
	__u32 type_fulfill_job;
	__u32 type_reject_job;
	__u32 type_thenable_job;
	__u32 type_generator_request;
	__u32 type_first_context;
	__u32 type_context_cell; /* 0 where a context holds its values directly */
	__u32 padding;
};
_Static_assert(sizeof(struct v8_unwind_layout) == 144, "no padding");

/* Indices into raw_frame.function_id. `function_address` is the SharedFunctionInfo, and the script
 * id is 0 for a builtin. */
enum { V8_ID_SCRIPT, V8_ID_LITERAL };

/* The same in every supported version. */
enum {
	V8_HEAP_TAG = 1,
	V8_MAP_TYPE = 12,
	V8_SCRIPT_ID = 64,
	V8_FUNCTION_TYPE_COUNT = 17,
	V8_FIRST_NONSTRING_TYPE = 128,
	V8_STRING_LENGTH = 12,
	V8_STRING_DATA = 16,
	V8_STRING_ONE_BYTE = 8,
	V8_STRING_REPRESENTATION_MASK = 7,
	V8_VM_STATE_GC = 1,
};

enum v8_string_representation {
	V8_SEQUENTIAL = 0,
	V8_CONS = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_THIN = 5,
};

static inline int v8_is_heap_object(__u64 word)
{
	return (word & 7) == V8_HEAP_TAG;
}
