#include "capture/record_queue.h"

#include "util/units.h"

#include <assert.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define READ_INTERVAL_NS (5 * NS_PER_MS)
enum { CHUNK_BYTES = 128 << 10, MAX_CHUNKS = (32 << 20) / CHUNK_BYTES };

/* Consecutive records, each after a word that holds its number of words. */
struct chunk {
	size_t word_count;
	uint64_t words[CHUNK_BYTES / sizeof(uint64_t) - 1];
};

struct record_queue {
	int timer_fd; /* armed while the caller is busy */
	pthread_t thread;
	bool is_started;
	GMutex lock; /* for the fields below */
	struct ring_buffer *ring;
	GQueue chunks;
	guint chunk_count;   /* includes those that are being handled */
	struct chunk *spare; /* or NULL */
	bool is_busy, is_stopping;
};

static int append_record(void *context, void *record, size_t size)
{
	struct record_queue *queue = context;
	struct chunk *chunk = g_queue_peek_tail(&queue->chunks);
	size_t word_count = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);

	assert(word_count < G_N_ELEMENTS(chunk->words));
	if (!chunk || chunk->word_count + word_count >= G_N_ELEMENTS(chunk->words)) {
		chunk = g_steal_pointer(&queue->spare) ?: g_new(struct chunk, 1);
		chunk->word_count = 0;
		g_queue_push_tail(&queue->chunks, chunk);
		queue->chunk_count++;
	}
	chunk->words[chunk->word_count] = word_count;
	memcpy(&chunk->words[chunk->word_count + 1], record, size);
	chunk->word_count += 1 + word_count;
	/* An error ends ring_buffer__consume(), which a fast producer could keep running. */
	return queue->chunk_count < MAX_CHUNKS ? 0 : -ENOBUFS;
}

/* The caller holds `lock`. Returns false if MAX_CHUNKS left records in the ring buffer. */
static bool read_ring_buffer(struct record_queue *queue)
{
	return queue->chunk_count < MAX_CHUNKS && ring_buffer__consume(queue->ring) != -ENOBUFS;
}

void record_queue_set_busy(struct record_queue *queue, bool is_busy)
{
	long interval_ns = is_busy ? READ_INTERVAL_NS : 0;

	g_mutex_lock(&queue->lock);
	queue->is_busy = is_busy;
	g_mutex_unlock(&queue->lock);
	timerfd_settime(queue->timer_fd, 0,
			&(struct itimerspec){{0, interval_ns}, {0, interval_ns}}, NULL);
}

static void *read_periodically(void *context)
{
	struct record_queue *queue = context;
	bool is_stopping = false;

	for (uint64_t count; !is_stopping && (read(queue->timer_fd, &count, sizeof(count)) > 0 ||
					      errno == EINTR);) {
		g_mutex_lock(&queue->lock);
		is_stopping = queue->is_stopping;
		if (queue->is_busy)
			read_ring_buffer(queue);
		g_mutex_unlock(&queue->lock);
	}
	return NULL;
}

struct record_queue *record_queue_new(int ring_map_fd)
{
	struct record_queue *queue = g_new0(struct record_queue, 1);

	g_mutex_init(&queue->lock);
	queue->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (queue->timer_fd >= 0)
		queue->ring = ring_buffer__new(ring_map_fd, append_record, queue, NULL);
	if (!queue->ring)
		g_clear_pointer(&queue, record_queue_free);
	return queue;
}

bool record_queue_start(struct record_queue *queue)
{
	errno = pthread_create(&queue->thread, NULL, read_periodically, queue);
	queue->is_started = !errno;
	return queue->is_started;
}

void record_queue_free(struct record_queue *queue)
{
	if (queue->is_started) {
		g_mutex_lock(&queue->lock);
		queue->is_stopping = true;
		g_mutex_unlock(&queue->lock);
		/* Expires at once. */
		timerfd_settime(queue->timer_fd, 0, &(struct itimerspec){.it_value.tv_nsec = 1},
				NULL);
		pthread_join(queue->thread, NULL);
	}
	if (queue->timer_fd >= 0)
		close(queue->timer_fd);
	ring_buffer__free(queue->ring);
	g_queue_clear_full(&queue->chunks, g_free);
	g_free(queue->spare);
	g_mutex_clear(&queue->lock);
	g_free(queue);
}

int record_queue_get_fd(const struct record_queue *queue)
{
	return ring_buffer__epoll_fd(queue->ring);
}

bool record_queue_has_records(struct record_queue *queue)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);

	return queue->chunks.length;
}

static void release_chunk(struct record_queue *queue, struct chunk *chunk)
{
	g_mutex_lock(&queue->lock);
	queue->chunk_count--;
	g_free(queue->spare);
	queue->spare = chunk;
	g_mutex_unlock(&queue->lock);
}

/* Returns the result of read_ring_buffer(). */
static bool handle_batch(struct record_queue *queue,
			 void (*handle)(void *context, const void *record), void *context)
{
	g_mutex_lock(&queue->lock);
	bool is_complete = read_ring_buffer(queue);
	GQueue batch = queue->chunks;

	g_queue_init(&queue->chunks);
	g_mutex_unlock(&queue->lock);
	for (struct chunk *chunk; (chunk = g_queue_pop_head(&batch)); release_chunk(queue, chunk))
		for (size_t i = 0; i < chunk->word_count; i += 1 + chunk->words[i])
			handle(context, &chunk->words[i + 1]);
	return is_complete;
}

/* The ring buffer is smaller than the queue, so a second batch has all that the first left. */
void record_queue_drain(struct record_queue *queue,
			void (*handle)(void *context, const void *record), void *context)
{
	if (!handle_batch(queue, handle, context))
		handle_batch(queue, handle, context);
}
