#include "runtime/v8/v8_isolate.h"

#include "symbols/remote_memory.h"
#include "runtime/pthread_layout.h"

#include <math.h>

enum {
	/* Thread-local variables and glibc's pthread keys lie on either side of the thread pointer.
	 */
	TLS_WORDS = 512,
	TLS_WINDOW_BYTES = 8 * (TLS_WORDS + PTHREAD_WORDS),
	ISOLATE_HEAD_WORDS = 8,
	ENVIRONMENT_WORDS = 1024,
	PAGE_BYTES = 4096,
	MAX_STACK_BYTES = 1 << 30,

	MAP_NATIVE_CONTEXT = 32,
	CONTEXT_LENGTH = 8,
	CONTEXT_SLOTS = 16,
	CONTEXT_EMBEDDER_DATA = 48,
	NODE_ENVIRONMENT_INDEX = 32,
	ASYNC_ID_FIELDS = 4,
};

struct microtask_queue {
	uint64_t vtable, size, capacity, start, ring, finished;
};

/* Returns the size of the stack below `sp`. A thread's descriptor is at the top of its stack
 * mapping, and glibc and musl store that mapping's start and size in it. The main thread has no
 * such mapping. */
static uint64_t get_free_stack_bytes(const uint64_t *descriptor, uint64_t tls, uint64_t sp)
{
	for (size_t i = 0; i + 1 < PTHREAD_WORDS; i++) {
		uint64_t start = descriptor[i], end = start + descriptor[i + 1];

		if (start && !((start | end) % PAGE_BYTES) && start < sp && sp < tls &&
		    end - tls < 16ULL * PAGE_BYTES)
			return sp - start;
	}
	return sp > tls ? MAX_STACK_BYTES : 0;
}

/* An Isolate starts with its StackGuard: a pointer to the Isolate, then the stack limit. Helper
 * threads refer to an Isolate too, but its limit is not in their stack. */
static bool is_isolate(int memory_fd, uint64_t address, uint64_t sp, uint64_t stack_bytes)
{
	uint64_t head[ISOLATE_HEAD_WORDS];

	if (!address || address % 8 || !remote_memory_read(memory_fd, address, head, sizeof(head)))
		return false;
	for (size_t i = 0; i + 1 < ISOLATE_HEAD_WORDS; i++) {
		uint64_t limit = head[i + 1];

		if (head[i] == address && limit < sp && sp - limit < stack_bytes &&
		    (limit < address || limit - address > (1 << 16)))
			return true;
	}
	return false;
}

static uint64_t find_isolate(int memory_fd, uint64_t tls, uint64_t sp)
{
	uint64_t words[TLS_WORDS + PTHREAD_WORDS + MUSL_KEY_COUNT] = {0};
	uint64_t first = tls - TLS_WORDS * 8ULL, in_page = tls % PAGE_BYTES;

	/* The page below may not exist. */
	if (!remote_memory_read_partial(memory_fd, first, words, TLS_WINDOW_BYTES))
		remote_memory_read_partial(memory_fd, tls - in_page,
					   words + TLS_WORDS - in_page / 8,
					   in_page + PTHREAD_WORDS * 8ULL);
	musl_read_key_values(memory_fd, tls, words + TLS_WORDS + PTHREAD_WORDS);
	uint64_t stack_bytes =
		get_free_stack_bytes(words + TLS_WORDS + PTHREAD_OFFSET / 8, tls, sp);
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		bool is_inside_tls = words[i] - first < TLS_WINDOW_BYTES;
		/* Stale data on the stack can resemble an Isolate. */
		bool is_on_stack = words[i] >= sp - stack_bytes && words[i] < tls && sp < tls;

		if (words[i] >= 1 << 16 && !is_inside_tls && !is_on_stack &&
		    is_isolate(memory_fd, words[i], sp, stack_bytes))
			return words[i];
	}
	return 0;
}

static bool are_async_ids(int memory_fd, uint64_t address)
{
	double ids[ASYNC_ID_FIELDS];

	if (!remote_memory_read(memory_fd, address, ids, sizeof(ids)))
		return false;
	for (size_t i = 0; i < ASYNC_ID_FIELDS; i++)
		if (ids[i] != floor(ids[i]) || ids[i] < -1 || ids[i] > ids[2])
			return false;
	return ids[2] >= 1;
}

/* Node shares the ids with JavaScript through a member of its Environment that begins with the
 * Isolate, a count, an offset and the array's address. */
static uint64_t find_async_ids(const struct v8_heap *heap, uint64_t isolate, uint64_t context)
{
	uint64_t embedder_data = v8_read_field(heap, context, CONTEXT_EMBEDDER_DATA);
	uint64_t environment = v8_read_element(heap, embedder_data, NODE_ENVIRONMENT_INDEX);
	uint64_t words[ENVIRONMENT_WORDS];
	size_t count =
		remote_memory_read_partial(heap->memory_fd, environment, words, sizeof(words)) / 8;

	for (size_t i = 0; i + 3 < count; i++)
		if (words[i] == isolate && words[i + 1] == ASYNC_ID_FIELDS && !words[i + 2] &&
		    are_async_ids(heap->memory_fd, words[i + 3]))
			return words[i + 3];
	return 0;
}

/* The queue's address follows the native context's slots. */
static uint64_t find_microtask_count(const struct v8_heap *heap, uint64_t context)
{
	uint32_t slots = (uint32_t)v8_decode_smi(v8_read_field(heap, context, CONTEXT_LENGTH));
	uint64_t address = v8_read_field(heap, context, CONTEXT_SLOTS + slots * 8);
	struct microtask_queue queue;

	if (address % 8 || !remote_memory_read(heap->memory_fd, address, &queue, sizeof(queue)) ||
	    queue.size > queue.capacity || queue.capacity & (queue.capacity - 1))
		return 0;
	return address + offsetof(struct microtask_queue, finished);
}

void v8_find_thread_state(const struct v8_heap *heap, uint64_t tls, uint64_t sp,
			  struct runtime_thread_state *thread)
{
	/* `tls` is untrusted, and can be misaligned. */
	if (!thread->state && tls && tls % 8 == 0)
		thread->state = find_isolate(heap->memory_fd, tls, sp);
	if (!thread->state || thread->async_ids)
		return;
	uint64_t current = remote_memory_read_word(heap->memory_fd,
						   thread->state + heap->layout->isolate_context);
	uint64_t context = v8_read_field(heap, v8_read_field(heap, current, 0), MAP_NATIVE_CONTEXT);

	thread->async_ids = find_async_ids(heap, thread->state, context);
	if (thread->async_ids)
		thread->microtask_count = find_microtask_count(heap, context);
}
