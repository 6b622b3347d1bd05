/* What is reported of one worker pool. */
#pragma once

#include "analysis/run_stats.h"
#include "analysis/thread_state.h"

/* Tasks of one submitter and kind that waited longer than the budget. */
struct delayed_task_stats {
	const struct frame_info *frame; /* the submitter's, or NULL */
	const char *task;
	struct histogram waits;
};

struct task_kind {
	const char *name;
	struct histogram runs, waits;
	struct time_breakdown parts;
};

struct pool_key {
	uint32_t pid;
	uint64_t id; /* thread_event.pool_id */
};

struct pool_summary {
	uint32_t pid, threads;
	uint64_t id;
	const char *name;	 /* thread_event.pool_name */
	enum pool_probes probes; /* POOL_SUSPENDED if they ever were: the figures are estimates */
	uint64_t tasks;
	uint32_t unfinished_tasks, waiting_tasks;
	struct histogram runs, waits;
	struct histogram finished_runs, finished_waits; /* without the tasks that have not ended */
	double utilization, effective_size;
	uint64_t full_ns, starved_ns;
	/* Where the queue is polled, and single waits are unknown. */
	uint32_t max_queue_depth;
	uint64_t mean_wait_ns;
	GArray *kinds, *delayed_tasks; /* worst first */
};

static inline struct pool_key get_pool_key(const struct thread_state *thread)
{
	return (struct pool_key){thread->pid, thread->identity.pool_id};
}

/* Returns the element of `summaries` that is the pool of `thread`, or NULL. */
const struct pool_summary *pool_summary_find(const GArray *summaries,
					     const struct thread_state *thread);

void pool_summary_init(struct pool_summary *summary, struct pool_key key);
void pool_summary_clear(struct pool_summary *summary);
/* Initializes `summary` with a copy of the finished tasks' figures. */
void pool_summary_init_from(struct pool_summary *summary, const struct pool_summary *finished);
void pool_summary_sort(struct pool_summary *summary);

/* These add the element if it is new. Strings are compared by address. */
struct task_kind *pool_summary_get_kind(struct pool_summary *summary, const char *name);
struct delayed_task_stats *pool_summary_get_delayed(struct pool_summary *summary,
						    const struct frame_info *frame,
						    const char *task);
