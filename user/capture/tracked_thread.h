/* User space's state for each thread that is, or may become, a loop or a pool thread. */
#pragma once

#include "capture/process_table.h"

/* Estimates whether a thread's counter, of I/O calls or of callbacks, reveals its callbacks. */
struct io_visibility {
	uint64_t count, ready_total; /* at the latest sample that followed new events */
	bool reveals_callbacks;
};

struct tracked_thread {
	struct tracked_process *process;
	uint32_t global_tid, tid;
	uint32_t id; /* in events; 0 until the thread has been reported */
	enum thread_role role;
	char name[16];
	uint64_t tls, sp;
	uint64_t start_ns, start_up_ns;
	int32_t loop_fd; /* not positive if unknown */

	struct runtime_thread_state runtime_state;
	uint64_t next_search_ns, search_count; /* for runtime_state */
	bool has_runtime_state;		       /* no further search is needed */
	struct runtime_pool pool;     /* all zero unless it is a worker of a managed pool */
	uint64_t next_pool_search_ns; /* 0 unless it is a candidate for that */
	struct symbol_cache symbol_cache;
	struct io_visibility io_visibility;
	struct step_context context;
	uint32_t context_serial; /* the step that `context` describes */
	uint64_t root_arguments; /* of the previous sample */

	uint64_t closed_turn_ns; /* turns that started at or before this time have ended */
	bool has_open_turn;
	bool has_reported_child;
	bool was_pool_candidate; /* it has been watched since it started */
	bool has_read_queue;
	struct measured_thread *previous_stats; /* at the previous EVENT_TOTALS, or NULL */
	struct callback_totals *previous_callback_totals;
};

struct tracked_thread *tracked_thread_find(const struct process_table *table, uint32_t global_tid);
/* Returns NULL for a thread of a process that is not measured. */
struct tracked_thread *tracked_thread_find_or_add(struct process_table *table,
						  const struct record_header *header);
void tracked_thread_remove(struct process_table *table, struct tracked_thread *thread);

/* Returns a set of enum thread_flag. The process's target must be open. */
uint32_t tracked_thread_get_flags(const struct tracked_thread *thread);
void tracked_thread_update(struct tracked_thread *thread, const struct thread_record *record);
/* Makes `thread` a loop on `fd`, and detects whether other threads share that loop. */
void tracked_thread_set_loop(struct process_table *table, struct tracked_thread *thread,
			     int32_t fd);
/* Searches for the runtime's per-thread addresses, with backoff, and publishes them. */
void tracked_thread_find_runtime_state(struct process_table *table, struct tracked_thread *thread,
				       uint64_t now_ns);
void tracked_thread_publish_runtime_state(struct process_table *table,
					  const struct tracked_thread *thread);

/* Emits the first EVENT_THREAD once the thread is known to matter. Returns whether it has an id. */
bool tracked_thread_ensure_reported(struct process_table *table, struct tracked_thread *thread,
				    uint64_t now_ns);
void tracked_thread_emit_identity(const struct process_table *table,
				  const struct tracked_thread *thread, uint64_t now_ns,
				  bool has_exited);
/* Completes `state` and inserts it into the threads map. Returns false if it was not inserted, as
 * when a hook has already done so. */
bool tracked_thread_insert_state(struct process_table *table, const struct tracked_thread *thread,
				 struct measured_thread *state);
/* Returns false if the threads map has no such entry. */
bool tracked_thread_read_state(const struct process_table *table, uint32_t global_tid,
			       struct measured_thread *state);

static inline struct event tracked_thread_make_event(const struct tracked_thread *thread,
						     enum event_kind kind, uint64_t at_ns)
{
	return (struct event){
		.kind = kind, .pid = thread->process->pid, .thread = thread->id, .at_ns = at_ns};
}
