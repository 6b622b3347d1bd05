#include "runtime/cpython/cpython_pool.h"

#include "bpf/runtime/cpython_unwinder.h"

/* The same in every supported version. */
enum { CODE_LOCAL_NAMES = 96, WEAKREF_OBJECT = 16, SMALL_INT_BYTES = 32 };
/* _queue.SimpleQueue has a list and a read position until 3.12, and a ring buffer from 3.13. */
enum { QUEUE_LIST = 32, QUEUE_POSITION = 40, QUEUE_RING_LENGTH = 56 };

/* A tracer can wrap Thread.run(), so the worker function is not always at the same depth. */
enum { MAX_ROOT_FRAMES = 16, MAX_FRAMES = 1024 };
enum { MAX_LOOPS = 16, MAX_RUN_VARIABLES = 16 };
/* The frames of a running thread can change during a walk. */
enum { MAX_WALK_ATTEMPTS = 4 };

static uint64_t read_code(const struct cpython_heap *heap, uint64_t frame)
{
	return cpython_read_slot(heap, frame + heap->layout->unwind.frame_code);
}

/* `name` is a qualified name, or NULL for any function of the file. */
static bool is_frame_of(const struct cpython_heap *heap, uint64_t frame, const char *file_suffix,
			const char *name)
{
	uint64_t code = read_code(heap, frame);

	if (name &&
	    !cpython_string_equals(heap, cpython_read_slot(heap, code + CPYTHON_CODE_NAME), name))
		return false;
	g_autofree char *file =
		cpython_read_string(heap, cpython_read_slot(heap, code + CPYTHON_CODE_FILE));

	return file && g_str_has_suffix(file, file_suffix);
}

/* Returns the slot of a local variable, or 0. */
static uint64_t find_local(const struct cpython_heap *heap, uint64_t frame, const char *name)
{
	uint64_t names = cpython_read_slot(heap, read_code(heap, frame) + CODE_LOCAL_NAMES);
	int index = cpython_find_in_tuple(heap, names, name);

	return index < 0 ? 0 : frame + heap->layout->unwind.frame_locals + 8 * (uint64_t)index;
}

static uint64_t read_local(const struct cpython_heap *heap, uint64_t frame, const char *name)
{
	return cpython_read_slot(heap, find_local(heap, frame, name));
}

/* _worker() deletes `work_item` after each task. */
static void describe_executor(const struct cpython_heap *heap, uint64_t frame,
			      struct runtime_thread_state *state, struct runtime_pool *pool)
{
	uint64_t executor = cpython_read_slot(heap, read_local(heap, frame, "executor_reference") +
							    WEAKREF_OBJECT);
	uint64_t prefix = cpython_read_attribute(heap, executor, "_thread_name_prefix");

	pool->id = pool->queue_address = read_local(heap, frame, "work_queue");
	pool->name = cpython_string_equals(heap, prefix, "asyncio") ? POOL_NAME_ASYNCIO
								    : POOL_NAME_EXECUTOR;
	pool->queue.max_threads =
		cpython_read_int(heap, cpython_read_attribute(heap, executor, "_max_workers"));
	state->task_slot = state->idle_slot = find_local(heap, frame, "work_item");
}

/* Older versions never delete `item`. But each thread has a queue.Queue of its own, whose
 * unfinished_tasks is 0 between tasks. CPython keeps the small ints in one array. */
static void describe_anyio(const struct cpython_heap *heap, uint64_t frame,
			   struct runtime_thread_state *state, struct runtime_pool *pool)
{
	uint64_t worker = read_local(heap, frame, "self");
	uint64_t slot = cpython_find_attribute(heap, cpython_read_attribute(heap, worker, "queue"),
					       "unfinished_tasks");
	uint64_t count = cpython_read_slot(heap, slot);

	pool->id = cpython_read_attribute(heap, worker, "workers");
	pool->name = POOL_NAME_ANYIO;
	state->task_slot = find_local(heap, frame, "item");
	state->idle_slot = slot;
	state->idle_value = count - (uint64_t)cpython_read_int(heap, count) * SMALL_INT_BYTES;
}

static const struct {
	const char *file_suffix, *function;
	void (*describe)(const struct cpython_heap *heap, uint64_t frame,
			 struct runtime_thread_state *state, struct runtime_pool *pool);
} workers[] = {
	{"concurrent/futures/thread.py", "_worker", describe_executor},
	{"anyio/_backends/_asyncio.py", "WorkerThread.run", describe_anyio},
};

/* Returns the addresses of the thread's outermost frames, root first. */
static GArray *read_root_frames(const struct cpython_heap *heap, uint64_t thread_state)
{
	const struct cpython_unwind_layout *layout = &heap->layout->unwind;
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t frame = cpython_read_current_frame(heap->memory_fd, layout, thread_state);

	for (int remaining = MAX_FRAMES; frame && remaining; remaining--) {
		if (!cpython_is_shim_frame(heap->memory_fd, layout, frame))
			g_array_prepend_val(frames, frame);
		g_array_set_size(frames, MIN(frames->len, MAX_ROOT_FRAMES));
		frame = cpython_read_slot(heap, frame + layout->frame_previous);
	}
	return frames;
}

static enum pool_membership search_root_frames(const struct cpython_heap *heap,
					       struct runtime_thread_state *state,
					       struct runtime_pool *pool)
{
	g_autoptr(GArray) frames = read_root_frames(heap, state->state);
	const uint64_t *frame = (const uint64_t *)frames->data;
	bool is_started = false;

	if (!frames->len || !is_frame_of(heap, frame[0], "threading.py", "Thread._bootstrap"))
		return MEMBERSHIP_UNKNOWN;
	for (guint i = 1; i < frames->len; i++) {
		for (size_t row = 0; row < G_N_ELEMENTS(workers); row++) {
			if (!is_frame_of(heap, frame[i], workers[row].file_suffix,
					 workers[row].function))
				continue;
			workers[row].describe(heap, frame[i], state, pool);
			return pool->id && state->task_slot && state->idle_slot
				       ? MEMBERSHIP_FOUND
				       : MEMBERSHIP_UNKNOWN;
		}
		is_started |= !is_frame_of(heap, frame[i], "threading.py", NULL);
	}
	return is_started ? MEMBERSHIP_NONE : MEMBERSHIP_UNKNOWN;
}

enum pool_membership cpython_find_pool(const struct cpython_heap *heap,
				       struct runtime_thread_state *state,
				       struct runtime_pool *pool)
{
	enum pool_membership membership = MEMBERSHIP_UNKNOWN;

	for (int attempt = 0; membership == MEMBERSHIP_UNKNOWN && attempt < MAX_WALK_ATTEMPTS;
	     attempt++)
		membership = search_root_frames(heap, state, pool);
	return membership;
}

/* Returns the value of one of a loop's AnyIO RunVars. The key is the RunVar or, in older versions,
 * its name. */
static uint64_t read_run_variable(const struct cpython_heap *heap, uint64_t variables,
				  const char *name)
{
	g_autoptr(GArray) entries = cpython_read_dict(heap, variables, MAX_RUN_VARIABLES);

	for (guint i = 0; i < entries->len; i++) {
		struct cpython_dict_entry entry = g_array_index(entries, typeof(entry), i);
		uint64_t key = cpython_has_type(heap, entry.key, "str")
				       ? entry.key
				       : cpython_read_attribute(heap, entry.key, "_name");

		if (cpython_string_equals(heap, key, name))
			return cpython_read_slot(heap, entry.value_slot);
	}
	return 0;
}

/* Returns the default CapacityLimiter of the loop that owns `worker_set`, or 0. */
static uint64_t find_limiter(const struct cpython_heap *heap, uint64_t worker_set)
{
	uint64_t by_loop = cpython_read_global(heap, "anyio.lowlevel", "_run_vars");
	g_autoptr(GArray) entries =
		cpython_read_dict(heap, cpython_read_attribute(heap, by_loop, "data"), MAX_LOOPS);

	for (guint i = 0; i < entries->len; i++) {
		uint64_t variables = cpython_read_slot(
			heap, g_array_index(entries, struct cpython_dict_entry, i).value_slot);

		if (read_run_variable(heap, variables, "_threadpool_workers") == worker_set)
			return read_run_variable(heap, variables, "_default_thread_limiter");
	}
	return 0;
}

static uint32_t read_count(const struct cpython_heap *heap, uint64_t address)
{
	return (uint32_t)remote_memory_read_word(heap->memory_fd, address);
}

/* AnyIO's tasks wait for a token of the limiter, and only then get a thread. */
static bool read_limiter(const struct cpython_heap *heap, struct runtime_pool *pool)
{
	pool->queue_address = pool->queue_address ?: find_limiter(heap, pool->id);
	uint64_t waiters = cpython_read_attribute(heap, pool->queue_address, "_wait_queue");
	uint64_t tokens = cpython_read_attribute(heap, pool->queue_address, "_total_tokens");

	pool->queue = (struct pool_queue){cpython_read_int(heap, tokens),
					  read_count(heap, waiters + CPYTHON_OBJECT_LENGTH)};
	return waiters;
}

static bool read_simple_queue(const struct cpython_heap *heap, struct runtime_pool *pool)
{
	uint64_t queue = pool->queue_address;

	if (!cpython_has_type(heap, queue, "_queue.SimpleQueue"))
		return false;
	if (heap->layout->minor >= 13) {
		pool->queue.depth = read_count(heap, queue + QUEUE_RING_LENGTH);
		return true;
	}
	uint64_t list = cpython_read_slot(heap, queue + QUEUE_LIST);
	uint32_t length = read_count(heap, list + CPYTHON_OBJECT_LENGTH);
	uint32_t position = read_count(heap, queue + QUEUE_POSITION);

	pool->queue.depth = length - MIN(position, length);
	return true;
}

bool cpython_read_pool_queue(const struct cpython_heap *heap, struct runtime_pool *pool)
{
	return g_str_equal(pool->name, POOL_NAME_ANYIO) ? read_limiter(heap, pool)
							: read_simple_queue(heap, pool);
}
