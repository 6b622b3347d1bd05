/* Finds the async callers of V8's running microtask, and the objects that may be its request.
 *
 * Those are arguments, which callers push and generators save even in optimized code. Spill slots
 * and the frames below the microtask's entry are never read: they often hold another request. */
#pragma once

#include "bpf/runtime/v8_objects.h"

enum {
	/* These two are in words. */
	V8_PROMISE_REACTIONS = 3,
	V8_PROMISE_FLAGS = 4,

	V8_PROMISE_STATUS_MASK = 3,
	V8_CAPABILITY_PROMISE = 8,
	V8_GENERATOR_REQUEST_PROMISE = 32,
	V8_GENERATOR_EXECUTING = -2,
	V8_CELL_VALUE = 8,
	V8_OBJECT_FIELDS = 24,

	/* Context types, relative to the first, which is AwaitContext. */
	V8_BLOCK_CONTEXT = 1,
	V8_FUNCTION_CONTEXT = 5,
	V8_NATIVE_CONTEXT = 7,
	V8_SCRIPT_CONTEXT = 8,

	/* A larger context is a bundle's top level, whose variables outlive a request. */
	V8_MAX_CLOSURE_SLOTS = 14,
	V8_CLOSURE_DEPTH = 3,
	V8_MAX_CONTEXT_FRAMES = 192,
	V8_MAX_PROMISE_HOPS = 64,
};

struct v8_generator_words {
	__u64 function, context, receiver, bytecode_offset, resume_mode, continuation;
	__u64 parameters; /* an array, which continues with the registers */
	__u64 promise;	  /* for an async generator, its first request */
};

struct v8_reaction {
	__u64 next, reject_handler, fulfill_handler, promise;
};

struct v8_context_header {
	__u64 map, length, scope, parent;
};

static UNWIND_INLINE int v8_has_type(struct context_reader *reader, __u64 object, __u32 type)
{
	return (__u32)v8_unwind_read_type(&reader->unwinder, object) == type;
}

/* Reads the start of an object into `reader->head`. Returns its type, or -1. One read costs much
 * less than two. */
static UNWIND_INLINE __u32 v8_read_head(struct context_reader *reader, __u64 object)
{
	if (!v8_context_read(reader, object, 0, reader->head, sizeof(reader->head)))
		return -1;
	return v8_unwind_get_map_type(&reader->unwinder, reader->head[0]);
}

static UNWIND_INLINE __u32 v8_read_context_type(struct context_reader *reader, __u64 context)
{
	return v8_unwind_read_type(&reader->unwinder, context) -
	       reader->unwinder.layout.v8.type_first_context;
}

static UNWIND_INLINE void v8_add_candidate(struct context_reader *reader, __u64 value)
{
	if (v8_is_heap_object(value))
		context_add_candidate(reader, value);
}

static UNWIND_INLINE void v8_add_closure(struct context_reader *reader, __u64 context)
{
	if (reader->closure_count < MAX_CLOSURES && context_visit(reader, context))
		reader->closures[reader->closure_count++ % MAX_CLOSURES] = context;
}

/* Adds the receiver and the arguments of the frame at `unwinder.fp`. Returns 0 after the last. */
UNWIND_FUNCTION int v8_collect_frame(struct context_reader *reader)
{
	if (!reader || !v8_load_frame(&reader->unwinder))
		return 0;
	struct unwinder *unwinder = &reader->unwinder;
	struct v8_unwind_state *state = v8_get_unwind_state(unwinder);
	const struct v8_frame_words *words = &state->words;
	int is_task_entry = v8_is_microtask_entry(unwinder);

	v8_move_to_caller(unwinder);
	if (v8_is_entry_frame(words)) {
		unwinder->fp = v8_get_outer_exit_fp(words);
		return !is_task_entry;
	}
	/* The outer calls of a recursive function rarely have more to offer. */
	if (!v8_is_heap_object(words->marker) || !context_visit(reader, words->function))
		return 1;
	for (unsigned i = 0; i < V8_FRAME_ARGUMENT_COUNT; i++)
		if (i < words->argument_count)
			v8_add_candidate(reader, words->arguments[i]);
	v8_add_closure(reader, words->marker);
	return 1;
}

/* Adds the receiver, the parameters and the context of a generator. */
static UNWIND_INLINE void v8_collect_generator(struct context_reader *reader,
					       const struct v8_generator_words *generator,
					       __u64 shared)
{
	const struct v8_unwind_layout *layout = &reader->unwinder.layout.v8;

	/* The count includes the receiver. */
	__u16 count = v8_context_read_field(reader, shared, layout->shared_parameter_count);

	v8_add_candidate(reader, generator->receiver);
	for (unsigned i = 1; i < V8_FRAME_ARGUMENT_COUNT; i++)
		if (i < count)
			v8_add_candidate(reader,
					 v8_context_read_field(reader, generator->parameters,
							       V8_FIXED_ARRAY_DATA + 8 * (i - 1)));
	v8_add_closure(reader, generator->context);
}

/* Adds a generator that is suspended at an `await`, and moves the cursor to its own promise. */
UNWIND_FUNCTION int v8_follow_await(struct context_reader *reader, struct raw_context *context,
				    __u64 address)
{
	struct v8_generator_words generator;

	if (!reader || !context ||
	    !v8_context_read(reader, address, V8_OBJECT_FIELDS, &generator, sizeof(generator)))
		return 0;
	const struct v8_unwind_layout *layout = &reader->unwinder.layout.v8;
	struct raw_frame *frame = context_get_next_frame(context);

	/* The running generator is on the stack already, and so are its arguments. */
	if ((__s32)(generator.continuation >> 32) != V8_GENERATOR_EXECUTING) {
		if (!v8_record_function(&reader->unwinder, frame, generator.function))
			return 0;
		frame->bytecode_offset = generator.bytecode_offset >> 32;
		context->frame_count++;
		if (reader->collects_arguments)
			v8_collect_generator(reader, &generator, frame->function_address);
	}
	reader->cursor = generator.promise;
	if (v8_has_type(reader, generator.promise, layout->type_generator_request))
		reader->cursor = v8_context_read_field(reader, generator.promise,
						       V8_GENERATOR_REQUEST_PROMISE);
	return context->frame_count < CONTEXT_MAX_FRAMES;
}

/* Moves the cursor from a PromiseCapability to its promise. Returns 1. */
static UNWIND_INLINE int v8_unwrap_capability(struct context_reader *reader)
{
	if (v8_has_type(reader, reader->cursor, reader->unwinder.layout.v8.type_capability))
		reader->cursor =
			v8_context_read_field(reader, reader->cursor, V8_CAPABILITY_PROMISE);
	return 1;
}

/* Moves the cursor to the promise that `handler` settles, which for most is `chained`. The
 * handler's context tells which of V8's own closures it is. Returns 0 at the end of the chain. */
UNWIND_FUNCTION int v8_follow_handler(struct context_reader *reader, struct raw_context *context,
				      __u64 handler, __u64 chained)
{
	if (!reader)
		return 0;
	const struct v8_unwind_layout *layout = &reader->unwinder.layout.v8;
	const __u64 *words = reader->head;

	reader->cursor = chained;
	if (v8_read_head(reader, handler) - layout->type_function >= V8_FUNCTION_TYPE_COUNT)
		return v8_unwrap_capability(reader);
	__u64 closure = layout->function_context == 4 * sizeof(*words) ? words[4] : words[5];
	__u32 type = v8_read_head(reader, closure) - layout->type_first_context;

	/* The context's own slots are the last two words. */
	if (!type)
		return v8_follow_await(reader, context, words[4]);
	__u64 shared = v8_context_read_field(reader, handler, layout->function_shared);

	if (v8_has_type(reader, v8_context_read_field(reader, shared, layout->shared_script),
			layout->type_script))
		v8_add_closure(reader, closure);
	else if (type == V8_FUNCTION_CONTEXT &&
		 v8_has_type(reader, words[5], layout->type_capability))
		reader->cursor = words[5]; /* Promise.all or allSettled */
	else if (type == V8_FUNCTION_CONTEXT && v8_has_type(reader, words[4], layout->type_promise))
		reader->cursor = words[4]; /* a promise's resolve function, as in any and race */
	return v8_unwrap_capability(reader);
}

/* `words` is the start of a reaction, or of the job that it becomes in place. */
static UNWIND_INLINE struct v8_reaction v8_get_reaction(const struct v8_unwind_layout *layout,
							const __u64 *words)
{
	if (layout->microtask_header == sizeof(*words))
		return (struct v8_reaction){words[1], words[2], words[3], words[4]};
	return (struct v8_reaction){words[2], words[3], words[4], words[5]};
}

/* As in V8's own async stack trace, the chain ends at a promise that is settled or does not have
 * exactly one reaction. */
UNWIND_FUNCTION int v8_follow_promise(struct context_reader *reader, struct raw_context *context)
{
	if (!reader)
		return 0;
	const struct v8_unwind_layout *layout = &reader->unwinder.layout.v8;
	const __u64 *words = reader->head;

	if (v8_read_head(reader, reader->cursor) != layout->type_promise ||
	    words[V8_PROMISE_FLAGS] >> 32 & V8_PROMISE_STATUS_MASK ||
	    v8_read_head(reader, words[V8_PROMISE_REACTIONS]) != layout->type_reaction)
		return 0;
	struct v8_reaction reaction = v8_get_reaction(layout, words);

	return !v8_is_heap_object(reaction.next) &&
	       v8_follow_handler(reader, context, reaction.fulfill_handler, reaction.promise);
}

/* Moves the cursor to the promise that the running microtask will settle. Returns 0 if none. */
UNWIND_FUNCTION int v8_follow_microtask(struct context_reader *reader, struct raw_context *context,
					__u64 isolate)
{
	if (!reader)
		return 0;
	const struct v8_unwind_layout *layout = &reader->unwinder.layout.v8;
	const __u64 *words = reader->head;
	__u32 type = v8_read_head(reader,
				  context_read_word(reader, isolate + layout->isolate_microtask));
	struct v8_reaction job = v8_get_reaction(layout, words);

	if (type == layout->type_fulfill_job || type == layout->type_reject_job)
		return v8_follow_handler(reader, context, job.fulfill_handler, job.promise);
	/* A thenable's job has the promise to resolve in that field. */
	reader->cursor = job.reject_handler;
	return type == layout->type_thenable_job;
}

/* Adds the variables of the context at the cursor, and moves to its parent. Returns 0 at a module's
 * own context, whose variables are shared by all requests. */
UNWIND_FUNCTION int v8_collect_variables(struct context_reader *reader)
{
	struct v8_context_header header;

	if (!reader || !v8_context_read(reader, reader->cursor, 0, &header, sizeof(header)))
		return 0;
	__u32 type = v8_read_context_type(reader, reader->cursor);
	__u32 parent_type = v8_read_context_type(reader, header.parent);
	__u32 slot_count = (header.length >> 32) - 2;

	if ((type != V8_FUNCTION_CONTEXT && type != V8_BLOCK_CONTEXT) ||
	    parent_type == V8_NATIVE_CONTEXT || parent_type == V8_SCRIPT_CONTEXT ||
	    slot_count > V8_MAX_CLOSURE_SLOTS)
		return 0;
	for (unsigned i = 0; i < V8_MAX_CLOSURE_SLOTS && i < slot_count; i++) {
		__u64 value = v8_context_read_field(reader, reader->cursor, sizeof(header) + 8 * i);

		if (reader->unwinder.layout.v8.type_context_cell &&
		    v8_has_type(reader, value, reader->unwinder.layout.v8.type_context_cell))
			value = v8_context_read_field(reader, value, V8_CELL_VALUE);
		v8_add_candidate(reader, value);
	}
	reader->cursor = header.parent;
	return 1;
}

/* Replaces the candidates with the variables of `closure`. */
static UNWIND_INLINE void v8_collect_closure(struct context_reader *reader, __u64 closure)
{
	reader->candidate_count = 0;
	reader->cursor = closure;
	for (int depth = 0; depth < V8_CLOSURE_DEPTH; depth++)
		if (!v8_collect_variables(reader))
			break;
}

/* Without the count of microtasks, one step could include several, each with its own context. */
static UNWIND_INLINE void v8_read_context(struct context_reader *reader,
					  struct raw_context *context,
					  const struct runtime_thread_state *thread)
{
	struct unwinder *unwinder = &reader->unwinder;

	if (!thread->microtask_count)
		return;
	unwinder->fp = unwinder->min_frame_address = v8_get_unwind_state(unwinder)->first_js_fp;
	for (int i = 0; reader->collects_arguments && i < V8_MAX_CONTEXT_FRAMES; i++)
		if (!v8_collect_frame(reader))
			break;
	if (!v8_follow_microtask(reader, context, thread->state))
		return;
	for (int hop = 0; hop < V8_MAX_PROMISE_HOPS; hop++)
		if (!v8_follow_promise(reader, context))
			break;
}
