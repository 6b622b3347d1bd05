#include "cli/stderr_queue.h"

#include "cli/unprivileged_thread.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_QUEUED_BYTES = 64 << 10, WRITE_TIMEOUT_US = 100000 };

struct stderr_queue {
	GMutex lock;
	GCond changed;
	GString *text; /* includes the part that is being written */
	uint64_t dropped_count;
};

static bool wait_until_writable(int timeout_ms)
{
	return poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, timeout_ms) > 0;
}

static void write_queued_text(void *context)
{
	struct stderr_queue *queue = context;
	char chunk[PIPE_BUF];

	g_mutex_lock(&queue->lock);
	for (;;) {
		while (!queue->text->len)
			g_cond_wait(&queue->changed, &queue->lock);
		size_t size = MIN(queue->text->len, sizeof(chunk));

		memcpy(chunk, queue->text->str, size);
		g_mutex_unlock(&queue->lock);
		ssize_t written = write(STDERR_FILENO, chunk, size);

		/* Another process may have set O_NONBLOCK. Any other error discards the chunk. */
		if (written < 0 && errno == EAGAIN && wait_until_writable(-1))
			written = 0;
		g_mutex_lock(&queue->lock);
		g_string_erase(queue->text, 0, written < 0 ? (ssize_t)size : written);
		if (!queue->text->len && queue->dropped_count) {
			g_string_printf(queue->text,
					"looplat: standard error was blocked, so %" G_GUINT64_FORMAT
					" messages were dropped\n",
					queue->dropped_count);
			queue->dropped_count = 0;
		}
		g_cond_broadcast(&queue->changed);
	}
}

/* Waiting keeps the order with standard output, and the last message before an exit or abort. */
static ssize_t queue_text(void *context, const char *text, size_t size)
{
	struct stderr_queue *queue = context;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
	bool is_blocked = queue->text->len && !wait_until_writable(0);

	if (queue->dropped_count || queue->text->len + size > MAX_QUEUED_BYTES)
		queue->dropped_count++;
	else
		g_string_append_len(queue->text, text, (gssize)size);
	g_cond_broadcast(&queue->changed);
	while (queue->text->len && !is_blocked)
		if (!g_cond_wait_until(&queue->changed, &queue->lock,
				       g_get_monotonic_time() + WRITE_TIMEOUT_US))
			is_blocked = !wait_until_writable(0);
	return (ssize_t)size;
}

bool stderr_queue_start(GError **error)
{
	struct stderr_queue *queue = g_new0(struct stderr_queue, 1);

	queue->text = g_string_new(NULL);
	GThread *thread = unprivileged_thread_start("stderr", write_queued_text, queue, error);

	if (!thread) {
		g_string_free(queue->text, TRUE);
		g_free(queue);
		return false;
	}
	g_thread_unref(thread);
	stderr = fopencookie(queue, "w", (cookie_io_functions_t){.write = queue_text});
	setbuf(stderr, NULL);
	return true;
}
