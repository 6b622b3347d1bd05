/* Scratch space for the analysis of one turn or pool task, reused so that each costs no allocation.
 */
#pragma once

#include "analysis/run_aggregator.h"
#include "analysis/run_segmentation.h"

struct turn_context {
	const struct costs *costs;
	struct timeline timeline;
	GArray *runs;
	GArray *durations; /* struct stack_duration, from turn_context_collect() */
	struct function_weight_table functions;
};

void turn_context_init(struct turn_context *context, const struct costs *costs);
void turn_context_clear(struct turn_context *context);
/* Builds, segments and classifies the timeline of a loop's turn. */
void turn_context_load(struct turn_context *context, const struct thread_state *loop,
		       const struct event *turn);
/* Replaces `context->durations` with `owner`'s intervals in [first, end), each multiplied by
 * `scale`, and returns their sums. */
struct cause_durations turn_context_collect(struct turn_context *context, guint first, guint end,
					    enum interval_owner owner, double scale);
/* Returns the culprit of `context->durations`, or NULL. */
const struct function_info *turn_context_find_culprit(struct turn_context *context,
						      const struct thread_state *thread);

static inline struct run *turn_context_get_run(const struct turn_context *context, guint index)
{
	return &g_array_index(context->runs, struct run, index);
}
