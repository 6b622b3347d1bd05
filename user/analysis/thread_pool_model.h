/* One worker pool: which tasks wait for a thread, and which hold the threads meanwhile.
 *
 * A clock runs while the pool is starved. Each running task is charged for as much of that clock as
 * it overlaps, so the holders are blamed and a waiter is not. */
#pragma once

#include "analysis/pool_task.h"

struct pool_model;

struct pool_model *pool_model_new(struct pool_key key, struct stack_table *stacks,
				  struct frame_table *frames, struct turn_context *context,
				  struct run_aggregator *aggregator);
void pool_model_free(struct pool_model *pool);
/* `thread` is the event's pool thread, or NULL. Its sample buffer must be up to date. */
void pool_model_handle_event(struct pool_model *pool, const struct thread_state *thread,
			     const struct event *event);
/* Adds the unfinished tasks to `open_tasks`. Returns false if the pool has no threads. */
bool pool_model_summarize(const struct pool_model *pool, uint64_t begin_ns, uint64_t now_ns,
			  struct turn_context *context, struct run_aggregator *open_tasks,
			  struct pool_summary *summary);
/* Discards the finished tasks and the exited threads. Returns whether a thread remains. */
bool pool_model_restart(struct pool_model *pool, uint64_t now_ns);
