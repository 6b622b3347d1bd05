/* Reads the ring buffer through a queue of up to 32 MB. One record can take seconds to handle, as
 * when it needs a large source map or a debug file. Meanwhile a thread keeps emptying the ring
 * buffer. Records are copied, because one that is handled in place would pin the consumer position.
 */
#pragma once

#include <stdbool.h>

struct record_queue;

/* Returns NULL and sets errno on failure. */
struct record_queue *record_queue_new(int ring_map_fd);
/* Starts the thread, which inherits the caller's capabilities. Sets errno on failure. */
bool record_queue_start(struct record_queue *queue);
void record_queue_free(struct record_queue *queue);

/* Returns a descriptor that is readable when the kernel side requests a drain. */
int record_queue_get_fd(const struct record_queue *queue);
/* The thread reads only while the caller is busy, that is, not waiting for that descriptor. */
void record_queue_set_busy(struct record_queue *queue, bool is_busy);
/* Whether the thread has read records since the last drain. They do not make the descriptor
 * readable. */
bool record_queue_has_records(struct record_queue *queue);
/* Calls `handle` for each record that was submitted before this call, in order. */
void record_queue_drain(struct record_queue *queue,
			void (*handle)(void *context, const void *record), void *context);
