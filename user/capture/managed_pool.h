/* Pools that a runtime implements in managed code. A new thread can be recognized as a worker only
 * once it has entered the worker function, so it is a candidate until then. */
#pragma once

#include "capture/tracked_thread.h"

/* Sets `thread->pool` and publishes the thread's task slots, if it is a worker. */
enum pool_membership managed_pool_identify_thread(struct process_table *table,
						  struct tracked_thread *thread, uint64_t now_ns);
void managed_pool_add_candidate(struct process_table *table, struct tracked_thread *thread,
				uint64_t now_ns);
/* Examines the candidates that are due. Returns whether one of them is a worker. */
bool managed_pool_search_candidates(struct process_table *table, uint64_t now_ns);
/* Emits an EVENT_POOL_QUEUE for each pool. */
void managed_pool_emit_queues(struct process_table *table);
