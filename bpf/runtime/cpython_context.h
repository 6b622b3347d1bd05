/* Finds the asyncio tasks that wait for the running one, and the objects that may be its request:
 * the arguments of its frames and of theirs. */
#pragma once

#include "bpf/runtime/cpython_unwinder.h"
#include "bpf/runtime/object_access.h"

/* The same in every supported version. */
enum {
	CPYTHON_FUTURE_CALLBACK = 24,  /* the first that was added */
	CPYTHON_FUTURE_CALLBACKS = 40, /* a list of the others, each in a tuple */
	CPYTHON_LIST_ITEMS = 24,
	CPYTHON_METHOD_SELF = 24,
	CPYTHON_PARTIAL_ARGUMENTS = 24,
	CPYTHON_FUNCTION_CLOSURE = 72,
	CPYTHON_CELL_VALUE = 16,
	CPYTHON_FRAME_STACK_TOP = 64,
	CPYTHON_GENERATOR_OWNER = 1,
};

enum {
	CPYTHON_MAX_CONTEXT_FRAMES = 192,
	CPYTHON_MAX_ARGUMENTS = 3,
	CPYTHON_MAX_RUNNING_TASKS = 32,
	CPYTHON_MAX_CELLS = 8,
	CPYTHON_MAX_CALLBACKS = 3,
	CPYTHON_MAX_FUTURE_HOPS = 16,
};

enum cpython_class {
	CPYTHON_OTHER,
	CPYTHON_COROUTINE,
	CPYTHON_TASK,
	CPYTHON_FUTURE,
	CPYTHON_BUILTIN_METHOD,
	CPYTHON_METHOD,
	CPYTHON_FUNCTION,
	CPYTHON_PARTIAL,
};

/* Returns the enum cpython_class of `object`, by the name of its type. */
UNWIND_FUNCTION int cpython_classify(struct context_reader *reader, __u64 object)
{
	if (!reader || !object)
		return CPYTHON_OTHER;
	struct key_text *name = &reader->key;

	if (unwind_read(reader->unwinder.memory_fd,
			context_read_word(reader,
					  cpython_read_type(reader, object) + CPYTHON_TYPE_NAME),
			name->words, sizeof(name->words)))
		return CPYTHON_OTHER;
	if (KEY_STARTS_WITH(name, "coroutine\0"))
		return CPYTHON_COROUTINE;
	if (KEY_STARTS_WITH(name, "_asyncio.Task\0"))
		return CPYTHON_TASK;
	if (KEY_STARTS_WITH(name, "_asyncio.Future\0") || KEY_STARTS_WITH(name, "_GatheringFuture"))
		return CPYTHON_FUTURE;
	if (KEY_STARTS_WITH(name, "builtin_"))
		return CPYTHON_BUILTIN_METHOD;
	if (KEY_STARTS_WITH(name, "method\0"))
		return CPYTHON_METHOD;
	if (KEY_STARTS_WITH(name, "function\0"))
		return CPYTHON_FUNCTION;
	return KEY_STARTS_WITH(name, "functools.partia") ? CPYTHON_PARTIAL : CPYTHON_OTHER;
}

UNWIND_FUNCTION int cpython_collect_arguments(struct context_reader *reader, __u64 frame)
{
	if (!reader || !reader->collects_arguments)
		return 0;
	const struct cpython_unwind_layout *layout = &reader->unwinder.layout.cpython;
	__u64 code = cpython_read_frame_code(&reader->unwinder, frame);

	/* The outer calls of a recursive function rarely have more to offer. */
	if (!context_visit(reader, code))
		return 0;
	__u32 count = (__u32)context_read_word(reader, code + layout->code_argument_count);

	for (__u64 i = 0; i < CPYTHON_MAX_ARGUMENTS && i < count; i++)
		context_add_candidate(
			reader, context_read_word(reader, frame + layout->frame_locals + 8 * i) &
					~REFERENCE_FLAGS);
	return 0;
}

/* Visits the frame at `unwinder.fp`, and leaves the cursor at the outermost coroutine's frame so
 * far. Returns 0 after the last frame. */
UNWIND_FUNCTION int cpython_collect_frame(struct context_reader *reader)
{
	if (!reader || !reader->unwinder.fp)
		return 0;
	struct unwinder *unwinder = &reader->unwinder;
	__u64 frame = unwinder->fp;
	__u32 owner = cpython_move_to_caller(unwinder);

	if (owner == CPYTHON_GENERATOR_OWNER)
		reader->cursor = frame;
	if (owner < CPYTHON_FIRST_SHIM_OWNER)
		cpython_collect_arguments(reader, frame);
	return 1;
}

static UNWIND_INLINE __u64 cpython_read_task_frame(const struct context_reader *reader, __u64 task)
{
	const struct cpython_unwind_layout *layout = &reader->unwinder.layout.cpython;

	return context_read_word(reader, task + layout->task_coroutine) + layout->coroutine_frame;
}

/* Moves the cursor from a coroutine's frame to the running task that owns it. Returns 0 if none. */
UNWIND_FUNCTION int cpython_find_task(struct context_reader *reader, __u64 thread_state,
				      __u64 running_tasks)
{
	if (!reader)
		return 0;
	__u32 thread_task = reader->unwinder.layout.cpython.thread_task;
	__u64 frame = reader->cursor;

	if (thread_task) {
		reader->cursor = context_read_word(reader, thread_state + thread_task);
		return cpython_read_task_frame(reader, reader->cursor) == frame;
	}
	reader->cursor = running_tasks;
	if (!object_load(reader))
		return 0;
	for (__u32 i = 0; i < CPYTHON_MAX_RUNNING_TASKS && i < reader->view.entry_count; i++) {
		reader->cursor = view_get_word(&reader->view, i, reader->view.entry_words - 1);
		if (reader->cursor && cpython_read_task_frame(reader, reader->cursor) == frame)
			return 1;
	}
	return 0;
}

/* Moves the cursor to the first future in a tuple, or in a tuple of cells. Returns 0 if none. */
UNWIND_FUNCTION int cpython_find_future(struct context_reader *reader, __u64 tuple, int has_cells)
{
	if (!reader || !tuple)
		return 0;
	__u64 count = context_read_word(reader, tuple + CPYTHON_OBJECT_SIZE);
	__u64 items = tuple + reader->unwinder.layout.cpython.tuple_items;

	for (__u64 i = 0; i < CPYTHON_MAX_CELLS && i < count; i++) {
		reader->cursor = context_read_word(reader, items + 8 * i);
		if (has_cells)
			reader->cursor =
				context_read_word(reader, reader->cursor + CPYTHON_CELL_VALUE);
		if (cpython_classify(reader, reader->cursor) == CPYTHON_FUTURE)
			return 1;
	}
	return 0;
}

/* Moves the cursor to the future or the task that a done callback resumes. Returns 0 if none. */
UNWIND_FUNCTION int cpython_follow_callback(struct context_reader *reader, __u64 callback)
{
	if (!reader)
		return 0;
	switch (cpython_classify(reader, callback)) {
	case CPYTHON_BUILTIN_METHOD: /* a task's wakeup */
		reader->cursor = context_read_word(reader, callback + CPYTHON_METHOD_SELF);
		return cpython_classify(reader, reader->cursor) == CPYTHON_TASK;
	case CPYTHON_METHOD: /* of a TaskGroup */
		reader->cursor = context_read_word(reader, callback + CPYTHON_METHOD_SELF);
		return object_load(reader) && object_get_property(reader, KEY__parent_task);
	case CPYTHON_FUNCTION: /* of gather(), shield() or wait() */
		return cpython_find_future(
			reader, context_read_word(reader, callback + CPYTHON_FUNCTION_CLOSURE), 1);
	case CPYTHON_PARTIAL: /* of wait_for(), in 3.11 */
		return cpython_find_future(
			reader, context_read_word(reader, callback + CPYTHON_PARTIAL_ARGUMENTS), 0);
	default:
		return 0;
	}
}

/* Moves the cursor from a future or a task to the first that waits for it. Returns 0 if none. */
UNWIND_FUNCTION int cpython_follow_future(struct context_reader *reader)
{
	if (!reader)
		return 0;
	__u64 future = reader->cursor;

	if (cpython_follow_callback(reader,
				    context_read_word(reader, future + CPYTHON_FUTURE_CALLBACK)))
		return 1;
	__u64 list = context_read_word(reader, future + CPYTHON_FUTURE_CALLBACKS);
	__u64 count = list ? context_read_word(reader, list + CPYTHON_OBJECT_SIZE) : 0;

	for (__u64 i = 0; i < CPYTHON_MAX_CALLBACKS && i < count; i++) {
		__u64 pair = context_read_word(
			reader, context_read_word(reader, list + CPYTHON_LIST_ITEMS) + 8 * i);

		if (cpython_follow_callback(
			    reader,
			    context_read_word(reader,
					      pair + reader->unwinder.layout.cpython.tuple_items)))
			return 1;
	}
	return 0;
}

/* Moves `unwinder.fp` from a suspended coroutine's frame to that of the coroutine that it awaits,
 * which is on top of its value stack. Returns 0 if it awaits something else. */
UNWIND_FUNCTION int cpython_move_to_awaited(struct context_reader *reader)
{
	if (!reader)
		return 0;
	const struct cpython_unwind_layout *layout = &reader->unwinder.layout.cpython;
	__u64 frame = reader->unwinder.fp;
	__u64 top = context_read_word(reader, frame + CPYTHON_FRAME_STACK_TOP);

	if (!layout->has_stack_pointer)
		top = frame + layout->frame_locals + 8ULL * (__u32)top;
	__u64 awaited = context_read_word(reader, top - 8) & ~REFERENCE_FLAGS;

	reader->unwinder.fp = awaited + layout->coroutine_frame;
	return cpython_classify(reader, awaited) == CPYTHON_COROUTINE;
}

UNWIND_FUNCTION int cpython_add_async_caller(struct context_reader *reader,
					     struct raw_context *context, __u64 frame)
{
	if (!reader || !context || context->frame_count >= CONTEXT_MAX_FRAMES)
		return 0;
	cpython_record_frame(&reader->unwinder, context_get_next_frame(context), frame);
	context->frame_count++;
	return cpython_collect_arguments(reader, frame);
}

/* Fills the view with the frames of the suspended task at the cursor, outermost first. Returns 0 if
 * it does not run a native coroutine. */
UNWIND_FUNCTION int cpython_list_task_frames(struct context_reader *reader)
{
	__u32 depth = 0;

	if (!reader)
		return 0;
	reader->unwinder.fp = cpython_read_task_frame(reader, reader->cursor);
	if (cpython_classify(reader, reader->unwinder.fp -
					     reader->unwinder.layout.cpython.coroutine_frame) !=
	    CPYTHON_COROUTINE)
		return 0;
	reader->view.address = 0;
	do
		reader->view.words[depth++] = reader->unwinder.fp;
	while (depth < CONTEXT_MAX_FRAMES && cpython_move_to_awaited(reader));
	reader->view.entry_count = depth;
	return 1;
}

UNWIND_FUNCTION int cpython_follow_waiter(struct context_reader *reader,
					  struct raw_context *context)
{
	if (!reader || !cpython_follow_future(reader))
		return 0;
	if (cpython_classify(reader, reader->cursor) != CPYTHON_TASK ||
	    !cpython_list_task_frames(reader))
		return 1;
	for (__u32 i = CONTEXT_MAX_FRAMES; i--;)
		if (i < reader->view.entry_count)
			cpython_add_async_caller(reader, context, reader->view.words[i]);
	return 1;
}

static UNWIND_INLINE void cpython_read_context(struct context_reader *reader,
					       struct raw_context *context,
					       const struct runtime_thread_state *thread)
{
	reader->cursor = 0;
	reader->unwinder.fp = cpython_read_current_frame(
		reader->unwinder.memory_fd, &reader->unwinder.layout.cpython, thread->state);
	for (int i = 0; i < CPYTHON_MAX_CONTEXT_FRAMES; i++)
		if (!cpython_collect_frame(reader))
			break;
	if (!reader->cursor || !cpython_find_task(reader, thread->state, thread->running_tasks))
		return;
	for (int hop = 0; hop < CPYTHON_MAX_FUTURE_HOPS; hop++)
		if (!cpython_follow_waiter(reader, context))
			break;
}
