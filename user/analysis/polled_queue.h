/* Estimates a queue's waits from its depth at intervals, by Little's law: the mean wait is the mean
 * depth divided by the rate of tasks. */
#pragma once

#include "model/event.h"

/* Zero to initialize. */
struct polled_queue {
	struct pool_queue latest;
	uint64_t latest_ns;
	uint64_t ended_task_count; /* since `latest_ns`; incremented by the caller */
	uint64_t expected_wait_ns; /* of the last task in the queue at `latest_ns` */

	uint32_t first_depth, max_depth;
	double total_wait_ns;
};

void polled_queue_add(struct polled_queue *queue, struct pool_queue state, uint64_t at_ns);
/* `task_count` tasks have had a thread since the first poll. */
uint64_t polled_queue_get_mean_wait_ns(const struct polled_queue *queue, uint64_t task_count);
/* Discards the totals. */
void polled_queue_restart(struct polled_queue *queue);
