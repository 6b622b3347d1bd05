/* The processes that a capture follows, and their configuration in the BPF maps. */
#pragma once

#include "capture/bpf_loader.h"
#include "capture/uprobe_manager.h"
#include "runtime/submit_stack_cache.h"
#include "runtime/target_process.h"

struct tracked_process {
	uint32_t pid, parent_pid;
	struct target_process *target; /* NULL before process_table_open_target(), or on failure */
	uint64_t image_id;	       /* process_state.image_id when `target` was opened */
	uint64_t exec_ns;	       /* 0 once the program has been identified */
	uint64_t exit_ns;	       /* or 0 */
	bool requires_runtime;	       /* an ancestor has RUNTIME_IGNORES_NATIVE_CHILDREN */
	bool is_ignored;
	bool lacks_epoll;
	bool shares_loop;
	bool has_unreadable_queue;
	struct process_config published_config;
	GPtrArray *threads; /* struct tracked_thread */
	struct uprobe_manager uprobes;
	struct submit_stack_cache submit_stacks;
};

struct process_table {
	struct bpf_loader loader;
	struct uprobe_watchdog *watchdog; /* or NULL */
	struct symbolizer symbolizer;
	GHashTable *processes; /* by pid */
	GHashTable *threads;   /* by global_tid */
	uint32_t reported_thread_count, reported_loop_count;
	const char *no_loop_reason; /* of the latest process that cannot have a loop */
	uint64_t begin_ns;
	uint64_t next_pool_search_ns; /* of the earliest candidate in managed_pool.c */
	bool times_callbacks, uses_pool_probes;
	bool has_reported_error;
};

void process_table_init(struct process_table *table, struct stack_table *stacks,
			const struct event_sink *sink, const char *app_globs);
void process_table_clear(struct process_table *table);
/* Closes the files that no process maps any more, as after a deployment. */
void process_table_close_unused_modules(struct process_table *table);

static inline void process_table_emit(const struct process_table *table, const struct event *event)
{
	emit(table->symbolizer.sink, event);
}

/* Emits a note with errno, for the first failed BPF operation of a capture only. */
void process_table_report_error(struct process_table *table, const char *operation);
/* Deletes a key that may be absent from a BPF map. */
void process_table_delete_map_entry(struct process_table *table, int map_fd, uint32_t key);

struct tracked_process *process_table_find(const struct process_table *table, uint32_t pid);
struct tracked_process *process_table_find_or_add(struct process_table *table, uint32_t pid,
						  uint32_t parent_pid);
void process_table_remove(struct process_table *table, struct tracked_process *process);

/* Returns process->target, which it opens on first use. NULL if the memory cannot be read. */
struct target_process *process_table_open_target(struct process_table *table,
						 struct tracked_process *process, GError **error);
/* Discards all that depends on the executable image. */
void process_table_close_target(struct tracked_process *process);
/* Detects the runtime. Once that is conclusive, or if is_final, decides whether to measure it. */
void process_table_identify(struct process_table *table, struct tracked_process *process,
			    bool is_final);
/* Writes the process's entry in the process_configs map, if it has changed. */
void process_table_publish_config(struct process_table *table, struct tracked_process *process);
/* Returns false, and zeroes `state`, if the BPF programs no longer follow `pid`. */
bool process_table_read_state(const struct process_table *table, uint32_t pid,
			      struct process_state *state);
