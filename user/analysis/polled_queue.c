#include "analysis/polled_queue.h"

#include <glib.h>

static uint64_t compute_mean_ns(double total_ns, uint64_t count)
{
	return (uint64_t)MIN(total_ns / (double)MAX(count, 1), 0x1p60);
}

void polled_queue_add(struct polled_queue *queue, struct pool_queue state, uint64_t at_ns)
{
	if (!queue->latest_ns) {
		queue->first_depth = state.depth;
	} else {
		double interval_ns = (double)subtract_saturating(at_ns, queue->latest_ns);

		queue->total_wait_ns +=
			interval_ns * ((double)queue->latest.depth + state.depth) / 2;
		queue->expected_wait_ns =
			compute_mean_ns(interval_ns * state.depth, queue->ended_task_count);
	}
	queue->latest = state;
	queue->latest_ns = at_ns;
	queue->ended_task_count = 0;
	queue->max_depth = MAX(queue->max_depth, state.depth);
}

uint64_t polled_queue_get_mean_wait_ns(const struct polled_queue *queue, uint64_t task_count)
{
	return compute_mean_ns(
		queue->total_wait_ns,
		task_count + subtract_saturating(queue->latest.depth, queue->first_depth));
}

void polled_queue_restart(struct polled_queue *queue)
{
	queue->first_depth = queue->max_depth = queue->latest.depth;
	queue->total_wait_ns = 0;
}
