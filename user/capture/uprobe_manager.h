/* The uprobes of one process. Each hit costs the target microseconds, so the pool's uprobes are
 * suspended when hits are frequent, and then reattached for short windows. The uv_queue_work uprobe
 * stays attached while CPU tasks are infrequent. */
#pragma once

#include "capture/hit_limiter.h"
#include "model/event.h"

struct process_table;
struct tracked_process;

/* Zero to initialize. */
struct uprobe_manager {
	enum pool_probes state;
	GPtrArray *pool_attachments, *queue_attachments, *callback_attachments;
	struct watchdog_entry *watchdog_entry; /* or NULL */
	struct hit_limiter hit_limiter;
	uint64_t suspended_until_ns;
	struct token_bucket cpu_task_bucket;
	bool has_frequent_cpu_tasks;
};

void uprobe_manager_start(struct process_table *table, struct tracked_process *process);
/* Suspends or resumes the pool's uprobes, according to the rate of hits. */
void uprobe_manager_limit_rate(struct process_table *table, struct tracked_process *process,
			       uint64_t now_ns);
void uprobe_manager_count_cpu_task(struct uprobe_manager *manager);
/* Moves all attachments to `attachments`, so that many processes can be detached in parallel. */
void uprobe_manager_move_attachments(struct uprobe_manager *manager, GPtrArray *attachments);
/* Like uprobe_manager_move_attachments(), but uprobe_manager_resume() undoes it. */
void uprobe_manager_suspend(struct process_table *table, struct tracked_process *process,
			    GPtrArray *attachments);
void uprobe_manager_resume(struct process_table *table, struct tracked_process *process);
void uprobe_manager_clear(struct uprobe_manager *manager);
