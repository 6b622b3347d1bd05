/* Attributes one pool task to its submitter or, in a managed pool, to its own stacks, and adds it
 * to the aggregates. */
#pragma once

#include "analysis/pool_summary.h"
#include "analysis/turn_context.h"

struct pool_task_info {
	const char *kind; /* interned; NULL if only the task's own samples can tell */
	const struct frame_info *submitter;
	uint64_t submit_ns; /* 0 if unknown */
	uint64_t start_ns;
	bool is_dns;
	bool is_divisible;
	bool is_span; /* no probe saw it start, so it may be several tasks */
};

/* While the probes are suspended, a task can be attributed only if a single function has ever
 * queued tasks of its kind. */
struct submitter_history {
	GHashTable *by_kind; /* the stack of that function; NULL if there are several */
	bool is_incomplete;
};

struct task_output {
	struct turn_context *context;
	struct stack_table *stacks;
	const struct submitter_history *history;
	struct run_aggregator *aggregator;
	struct pool_summary *summary;
};

/* For an EVENT_SUBMIT or EVENT_TASK_START. `submitter` is the frame of its stack. */
struct pool_task_info pool_task_describe(struct stack_table *stacks, const struct task_event *event,
					 const struct frame_info *submitter);
void submitter_history_add(struct submitter_history *history, struct stack_table *stacks,
			   const struct pool_task_info *task);

/* Adds the time from the task's submission to `until_ns`, if the former is known. */
void pool_task_add_wait(const struct task_output *output, const struct pool_task_info *task,
			const char *kind, uint64_t until_ns);
/* Returns the task's length if that is over the budget, and otherwise 0. */
uint64_t pool_task_add(const struct task_output *output, const struct pool_task_info *task,
		       const struct thread_state *thread, const struct event *turn,
		       uint64_t excess_ns);
