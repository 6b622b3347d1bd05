/* Adds processes that predate the capture. A blocked thread reaches no hook, so its state is read
 * with the task iterator. */
#pragma once

#include "capture/process_table.h"

/* Starts to follow the entries of `targets` (struct selected_process) that are not in `table`.
 * Returns their count, or -1 on failure. */
int task_snapshot_register_targets(struct process_table *table, const GArray *targets,
				   GError **error);
/* Finds their loops and pool threads. The hooks must be attached. */
void task_snapshot_discover_threads(struct process_table *table);
/* Starts to measure the threads that managed_pool_search_candidates() has found. */
void task_snapshot_discover_workers(struct process_table *table);
