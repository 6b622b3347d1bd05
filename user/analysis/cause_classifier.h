/* Gives each interval a cause. The budget plays no part. */
#pragma once

#include "analysis/run_segmentation.h"

/* By the thread's activity and one lookup in the rules. */
void classify_intervals(struct timeline *timeline);
/* Refines the causes of a run's intervals by their context, and marks its pauses, whose time it
 * removes from the run's bounds. */
void classify_run(struct timeline *timeline, struct run *run, uint64_t budget_ns);
