/* Unwinds V8's stack by frame pointers.
 *
 * JavaScript frames always keep the frame pointer, but libc, zlib and OpenSSL may not. When V8
 * calls native code, it saves the last JavaScript frame's address in the Isolate: the anchor. The
 * unwinder follows native frames towards the anchor, and resumes there even if their chain is
 * broken. */
#pragma once

#include "bpf/abi/arch.h"
#include "bpf/runtime/unwinder_state.h"

enum { V8_FRAME_ARGUMENT_COUNT = 5 }; /* with the receiver */

/* The words around a frame pointer, which points at `caller_fp`. */
struct v8_frame_words {
	__u64 outer_exit_fp; /* in an entry frame; arm64 has it in `argument_count` */
	__u64 unused[2];
	__u64 bytecode_offset;
	__u64 bytecode;
	__u64 argument_count;
	__u64 function;
	__u64 marker; /* a frame type, or the context of a JavaScript frame */
	__u64 caller_fp;
	__u64 caller_pc;
	__u64 arguments[V8_FRAME_ARGUMENT_COUNT];
} __attribute__((may_alias));

enum { V8_ENTRY_FRAME = 1, V8_CONSTRUCT_ENTRY_FRAME = 2, V8_EXIT_FRAME = 3 };

enum {
	V8_MAP_CACHE_SIZE = 16,
	/* A running regular expression is within this many frames of the leaf. */
	V8_MAX_REGEX_DEPTH = 6,
	/* Node.js has at least this many frames between a thread's start and a callback. */
	V8_MIN_LOOP_DEPTH = 5,
};

struct v8_unwind_state {
	__u64 anchor_fp, anchor_pc; /* 0 unless the unwinder is in native frames */
	__u64 first_js_fp;   /* 0 if there is no JavaScript frame above the microtask's entry */
	__u64 callee_marker; /* of the frame that the current one called */
	__u16 step_count;
	__u16 is_below_microtask;
	__u16 has_js_frame;
	__u16 is_native_only;
	struct v8_frame_words words; /* of the current frame */
	__u64 cached_maps[V8_MAP_CACHE_SIZE];
	__u16 cached_types[V8_MAP_CACHE_SIZE];
} __attribute__((may_alias));
_Static_assert(sizeof(struct v8_unwind_state) <= sizeof(((struct unwinder *)0)->runtime_state),
	       "runtime_state is too small");

/* Isolate::js_entry_sp is nonzero from the outermost call into JavaScript until its return. */
static inline int v8_is_js_on_stack(int memory_fd, const struct v8_unwind_layout *layout,
				    __u64 isolate)
{
	return unwind_read_word(memory_fd, isolate + layout->isolate_entry_sp) != 0;
}

static inline struct v8_unwind_state *v8_get_unwind_state(struct unwinder *unwinder)
{
	return (struct v8_unwind_state *)unwinder->runtime_state;
}

static inline __u64 v8_unwind_read_field(const struct unwinder *unwinder, __u64 object,
					 __u32 offset)
{
	return unwind_read_word(unwinder->memory_fd, object - V8_HEAP_TAG + offset);
}

/* The garbage collector replaces a moved object's map with a forwarding address. The other fields
 * of the old copy remain valid until the collection ends. */
static UNWIND_INLINE __u64 v8_resolve_map(const struct unwinder *unwinder, __u64 map)
{
	return map && !(map & 7) ? unwind_read_word(unwinder->memory_fd, map) : map;
}

/* Returns the instance type of an object whose first word is `map`, or -1. */
static UNWIND_INLINE int v8_unwind_get_map_type(struct unwinder *unwinder, __u64 map)
{
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);

	map = v8_resolve_map(unwinder, map);
	if (!v8_is_heap_object(map))
		return -1;
	__u64 index = (map >> 3) % V8_MAP_CACHE_SIZE;

	if (state->cached_maps[index] != map) {
		state->cached_maps[index] = map;
		state->cached_types[index] =
			(__u16)v8_unwind_read_field(unwinder, map, V8_MAP_TYPE);
	}
	return state->cached_types[index];
}

/* Returns the instance type of `object`, or -1. */
UNWIND_FUNCTION int v8_unwind_read_type(struct unwinder *unwinder, __u64 object)
{
	if (!unwinder || !v8_is_heap_object(object))
		return -1;
	return v8_unwind_get_map_type(unwinder, v8_unwind_read_field(unwinder, object, 0));
}

static UNWIND_INLINE int v8_is_function(struct unwinder *unwinder, __u64 object)
{
	return (__u32)v8_unwind_read_type(unwinder, object) - unwinder->layout.v8.type_function <
	       V8_FUNCTION_TYPE_COUNT;
}

/* Makes `frame` a JavaScript frame and returns 1 if `function` is a JSFunction. The types must be
 * checked, because a C++ frame can have any value in the marker slot. */
UNWIND_FUNCTION int v8_record_function(struct unwinder *unwinder, struct raw_frame *frame,
				       __u64 function)
{
	if (!unwinder || !frame)
		return 0;
	const struct v8_unwind_layout *layout = &unwinder->layout.v8;

	if (!v8_is_function(unwinder, function))
		return 0;
	__u64 shared = v8_unwind_read_field(unwinder, function, layout->function_shared);

	if ((__u32)v8_unwind_read_type(unwinder, shared) != layout->type_shared)
		return 0;
	__u64 script = v8_unwind_read_field(unwinder, shared, layout->shared_script);

	frame->kind = FRAME_MANAGED;
	frame->function_address = shared;
	frame->function_id[V8_ID_LITERAL] =
		(__u32)v8_unwind_read_field(unwinder, shared, layout->shared_literal_id);
	if ((__u32)v8_unwind_read_type(unwinder, script) == layout->type_script)
		frame->function_id[V8_ID_SCRIPT] =
			v8_unwind_read_field(unwinder, script, V8_SCRIPT_ID) >> 32;
	v8_get_unwind_state(unwinder)->has_js_frame = 1;
	return 1;
}

static inline void v8_copy_pattern(struct unwinder *unwinder, struct raw_stack *stack, __u64 string)
{
	__u32 type = v8_unwind_read_type(unwinder, string);
	__u32 representation = type & V8_STRING_REPRESENTATION_MASK;

	if (representation == V8_CONS || representation == V8_THIN) {
		string = v8_unwind_read_field(unwinder, string, V8_STRING_DATA);
		type = v8_unwind_read_type(unwinder, string);
	}
	if (type >= V8_FIRST_NONSTRING_TYPE ||
	    (type & V8_STRING_REPRESENTATION_MASK) != V8_SEQUENTIAL)
		return;
	__u32 length = (__u32)v8_unwind_read_field(unwinder, string, V8_STRING_LENGTH);
	__u64 size = type & V8_STRING_ONE_BYTE ? length : 2ULL * length;

	UNWIND_BARRIER(size);
	if (size > STACK_PATTERN_BYTES)
		size = STACK_PATTERN_BYTES;
	if (unwind_read(unwinder->memory_fd, string - V8_HEAP_TAG + V8_STRING_DATA, stack->pattern,
			size))
		return;
	stack->pattern_length = length;
	if (!(type & V8_STRING_ONE_BYTE))
		stack->flags |= STACK_WIDE_PATTERN;
}

/* If `word` is a regular expression, copies its pattern, which can move before symbolization. */
UNWIND_FUNCTION int v8_record_regex(struct unwinder *unwinder, struct raw_stack *stack, __u64 word)
{
	if (!unwinder || !stack || v8_get_unwind_state(unwinder)->has_js_frame ||
	    stack->flags & (STACK_IN_REGEX | STACK_IN_GC))
		return 0;
	const struct v8_unwind_layout *layout = &unwinder->layout.v8;
	__u32 type = v8_unwind_read_type(unwinder, word);
	__u32 source_offset;

	if (type == layout->type_regexp)
		source_offset = layout->regexp_source;
	else if (type && type == layout->type_regexp_data)
		source_offset = layout->regexp_data_source;
	else
		return 0;
	stack->flags |= STACK_IN_REGEX;
	v8_copy_pattern(unwinder, stack, v8_unwind_read_field(unwinder, word, source_offset));
	return 0;
}

/* Reads the words of the frame at `fp`. Returns 0 if `fp` is not a valid frame pointer. */
static inline int v8_load_frame(struct unwinder *unwinder)
{
	struct v8_frame_words *words = &v8_get_unwind_state(unwinder)->words;
	__u64 start = unwinder->fp - __builtin_offsetof(struct v8_frame_words, caller_fp);

	return unwinder->fp >= unwinder->min_frame_address && !(unwinder->fp & 7) &&
	       !unwind_read(unwinder->memory_fd, start, words, sizeof(*words));
}

static inline void v8_move_to_caller(struct unwinder *unwinder)
{
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);

	state->callee_marker = state->words.marker;
	unwinder->min_frame_address = unwinder->fp + 16;
	unwinder->fp = state->words.caller_fp;
	unwinder->pc = state->words.caller_pc;
}

static inline int v8_is_entry_frame(const struct v8_frame_words *words)
{
	return words->marker == V8_ENTRY_FRAME << 1 || words->marker == V8_CONSTRUCT_ENTRY_FRAME
										<< 1;
}

/* RunMicrotasks is a stub, whereas an ordinary call from C++ goes through an internal frame. */
static inline int v8_is_microtask_entry(struct unwinder *unwinder)
{
	const struct v8_unwind_state *state = v8_get_unwind_state(unwinder);

	return v8_is_entry_frame(&state->words) &&
	       state->callee_marker == (__u64)unwinder->layout.v8.frame_stub << 1;
}

/* Returns the anchor at the time when C++ called the entry frame, or 0. */
static inline __u64 v8_get_outer_exit_fp(const struct v8_frame_words *words)
{
	return BY_ARCH(words->outer_exit_fp, words->argument_count);
}

/* A step of a thread that has no JavaScript on its stack. */
static inline int v8_step_native_only(struct unwinder *unwinder, struct raw_stack *stack)
{
	unwind_push_frame(stack, unwinder->pc);
	stack->native_depth = stack->depth;
	if (v8_load_frame(unwinder)) {
		v8_move_to_caller(unwinder);
		if (unwinder->pc)
			return 1;
	}
	if (stack->depth < V8_MIN_LOOP_DEPTH)
		stack->flags |= STACK_NEEDS_CFI;
	return 0;
}

static inline void v8_step_towards_anchor(struct unwinder *unwinder, struct raw_stack *stack)
{
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);

	if (unwinder->fp < state->anchor_fp && v8_load_frame(unwinder)) {
		/* Compiled and interpreted regular expressions get the object as 9th argument. */
		if (state->step_count < V8_MAX_REGEX_DEPTH)
			v8_record_regex(unwinder, stack, state->words.arguments[2]);
		v8_move_to_caller(unwinder);
		if (unwinder->fp != state->anchor_fp)
			unwind_push_frame(stack, unwinder->pc);
		return;
	}
	if (unwinder->fp != state->anchor_fp) {
		/* The chain is broken, so discard its frames. That is impossible once the ring
		 * buffer has wrapped, but user space validates each address too. */
		if (stack->depth <= STACK_MAX_FRAMES && stack->depth > unwinder->trusted_depth)
			stack->depth = unwinder->trusted_depth;
		if (!state->has_js_frame)
			stack->flags |= STACK_NEEDS_CFI;
	}
	if (!stack->native_depth && !state->has_js_frame)
		stack->native_depth = stack->depth;
	unwinder->fp = unwinder->min_frame_address = state->anchor_fp;
	unwinder->pc = state->anchor_pc;
	state->anchor_fp = state->anchor_pc = 0;
}

static inline void v8_record_js_frame(struct unwinder *unwinder, struct raw_stack *stack,
				      struct raw_frame *frame)
{
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);
	const struct v8_frame_words *words = &state->words;

	if (!v8_record_function(unwinder, frame, words->function))
		return;
	if (!state->first_js_fp && !state->is_below_microtask)
		state->first_js_fp = unwinder->fp;
	stack->root_arguments = words->arguments[0] + 31 * words->arguments[1];
	if (!(__u32)words->bytecode_offset &&
	    (__u32)v8_unwind_read_type(unwinder, words->bytecode) ==
		    unwinder->layout.v8.type_bytecode)
		frame->bytecode_offset = words->bytecode_offset >> 32;
}

static inline int v8_step_entry(struct unwinder *unwinder, struct raw_stack *stack,
				struct raw_frame *frame)
{
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);

	if (v8_is_microtask_entry(unwinder) && !state->is_below_microtask) {
		frame->kind = FRAME_TASK_ENTRY;
		state->is_below_microtask = 1;
	}
	if (!state->has_js_frame) {
		v8_move_to_caller(unwinder);
		return unwinder->pc != 0;
	}
	/* Stop at the outermost entry: its callers are the same for every callback. */
	if (v8_get_outer_exit_fp(&state->words) <= unwinder->fp)
		return 0;
	state->anchor_fp = v8_get_outer_exit_fp(&state->words);
	unwinder->trusted_depth = stack->depth;
	return 1;
}

/* A step through the frames that V8 generates. */
static inline int v8_step_generated(struct unwinder *unwinder, struct raw_stack *stack)
{
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);
	const struct v8_frame_words *words = &state->words;
	struct raw_frame *frame = unwind_push_frame(stack, unwinder->pc);
	int is_in_prologue =
		!state->step_count++ && unwinder->fp < unwinder->min_frame_address + 16;

	if (!v8_load_frame(unwinder))
		return 0;
	__u64 type = words->marker >> 1;

	if (is_in_prologue) {
		/* The slots below the frame pointer still hold an earlier call's values. */
	} else if (v8_is_heap_object(words->marker)) {
		v8_record_js_frame(unwinder, stack, frame);
	} else if (type == unwinder->layout.v8.frame_builtin_exit) {
		v8_record_function(unwinder, frame, words->arguments[1]);
	} else if (type == unwinder->layout.v8.frame_wasm) {
		frame->kind = FRAME_WASM;
	} else if (type == unwinder->layout.v8.frame_js_to_wasm) {
		frame->pc = 0; /* a generated wrapper, which has no name */
	} else if (type == V8_EXIT_FRAME) {
		for (unsigned i = 0; i < V8_FRAME_ARGUMENT_COUNT; i++)
			v8_record_regex(unwinder, stack, words->arguments[i]);
	} else if (v8_is_entry_frame(words)) {
		return v8_step_entry(unwinder, stack, frame);
	}
	v8_move_to_caller(unwinder);
	return unwinder->pc != 0;
}

static inline int v8_unwind_step(struct unwinder *unwinder, struct raw_stack *stack)
{
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);

	if (state->is_native_only)
		return v8_step_native_only(unwinder, stack);
	if (!state->anchor_fp)
		return v8_step_generated(unwinder, stack);
	v8_step_towards_anchor(unwinder, stack);
	state->step_count++;
	return 1;
}

/* The anchor is the innermost of the last exit frame and the caller of a fast API call. */
static inline void v8_find_anchor(struct unwinder *unwinder, __u64 isolate)
{
	const struct v8_unwind_layout *layout = &unwinder->layout.v8;
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);
	int memory_fd = unwinder->memory_fd;
	__u64 exit_fp = unwind_read_word(memory_fd, isolate + layout->isolate_exit_fp);
	__u64 fast_call_fp = unwind_read_word(memory_fd, isolate + layout->isolate_fast_call_fp);

	if (exit_fp >= unwinder->min_frame_address)
		state->anchor_fp = exit_fp;
	if (fast_call_fp >= unwinder->min_frame_address &&
	    (!state->anchor_fp || fast_call_fp < state->anchor_fp)) {
		state->anchor_fp = fast_call_fp;
		state->anchor_pc =
			unwind_read_word(memory_fd, isolate + layout->isolate_fast_call_pc);
	}
}

static inline void v8_unwind_begin(struct unwinder *unwinder, struct raw_stack *stack,
				   const struct runtime_thread_state *thread)
{
	const struct v8_unwind_layout *layout = &unwinder->layout.v8;
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);
	__u64 isolate = thread ? thread->state : 0;

	if (!isolate) {
		unwinder->copy_end = 0;
		return;
	}
	if ((__u16)unwind_read_word(unwinder->memory_fd, isolate + layout->isolate_vm_state) ==
	    V8_VM_STATE_GC)
		stack->flags |= STACK_IN_GC;
	if (!v8_is_js_on_stack(unwinder->memory_fd, layout, isolate)) {
		state->is_native_only = 1;
		return;
	}
	v8_find_anchor(unwinder, isolate);
	if (state->anchor_fp) {
		unwind_push_frame(stack, unwinder->pc);
		unwinder->trusted_depth++;
	}
	/* Only the native frames below the anchor can need CFI. */
	if (unwinder->copy_end > state->anchor_fp)
		unwinder->copy_end = state->anchor_fp;
}
