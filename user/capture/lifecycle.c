#include "capture/lifecycle.h"

#include "capture/managed_pool.h"
#include "capture/thread_stats.h"
#include "util/string_util.h"

#include <assert.h>

static const char *const shell_names[] = {"sh", "bash", "dash", "ash", "zsh", "env", NULL};

void lifecycle_handle_thread_start(struct process_table *table, const struct thread_record *record)
{
	struct tracked_process *process = process_table_find(table, record->header.pid);

	if (!process)
		return;
	if (process->exec_ns)
		process_table_identify(table, process, false);
	if (!process->target)
		return;
	bool is_libuv_thread = target_process_is_libuv_thread(process->target, record->tls);

	/* Any other thread is added by RECORD_LOOP_FOUND, if it runs a loop. */
	if (!is_libuv_thread && !target_process_has_managed_pools(process->target))
		return;
	struct tracked_thread *thread = tracked_thread_find_or_add(table, &record->header);

	if (!thread)
		return;
	tracked_thread_update(thread, record);
	if (!is_libuv_thread) {
		managed_pool_add_candidate(table, thread, record->header.at_ns);
		return;
	}
	thread->role = ROLE_POOL;
	tracked_thread_insert_state(table, thread, &(struct measured_thread){0});
	tracked_thread_ensure_reported(table, thread, record->header.at_ns);
}

void lifecycle_handle_loop_found(struct process_table *table, const struct thread_record *record)
{
	const struct record_header *header = &record->header;
	struct tracked_process *process = process_table_find(table, header->pid);

	if (process && (process->exec_ns || !process->target || process->lacks_epoll))
		process_table_identify(table, process, true);
	struct tracked_thread *thread = tracked_thread_find_or_add(table, header);

	if (!thread) {
		process_table_delete_map_entry(table, table->loader.maps.threads,
					       header->global_tid);
		return;
	}
	tracked_thread_update(thread, record);
	tracked_thread_set_loop(table, thread, record->details.wait_id);
	thread->next_search_ns = 0;
	thread->has_runtime_state = false; /* the loop's own objects exist only now */
	if (thread->start_ns > table->begin_ns)
		thread->start_up_ns =
			subtract_saturating(header->at_ns - thread->start_ns, record->run_delay_ns);
	tracked_thread_find_runtime_state(table, thread, header->at_ns);
	if (thread->id)
		tracked_thread_emit_identity(table, thread, header->at_ns, false);
	else
		tracked_thread_ensure_reported(table, thread, header->at_ns);
}

static void emit_thread_exit(struct process_table *table, struct tracked_thread *thread,
			     uint64_t at_ns)
{
	if (!thread->id)
		return;
	thread_stats_emit_totals(table, thread, at_ns);
	tracked_thread_emit_identity(table, thread, at_ns, true);
}

void lifecycle_remove_exited_process(struct process_table *table, struct tracked_process *process)
{
	assert(process->exit_ns);
	for (guint i = 0; i < process->threads->len; i++)
		emit_thread_exit(table, process->threads->pdata[i], process->exit_ns);
	process_table_remove(table, process);
}

/* RECORD_PROCESS_EXIT can precede another thread's last RECORD_TURN and its RECORD_THREAD_EXIT. */
static void remove_process_if_drained(struct process_table *table, struct tracked_process *process)
{
	struct measured_thread state;

	for (guint i = 0; i < process->threads->len; i++) {
		const struct tracked_thread *thread = process->threads->pdata[i];

		if (tracked_thread_read_state(table, thread->global_tid, &state))
			return;
	}
	lifecycle_remove_exited_process(table, process);
}

void lifecycle_handle_thread_exit(struct process_table *table, const struct thread_record *record)
{
	const struct record_header *header = &record->header;
	struct tracked_thread *thread = tracked_thread_find(table, header->global_tid);

	if (!thread) {
		process_table_delete_map_entry(table, table->loader.maps.threads,
					       header->global_tid);
		return;
	}
	struct tracked_process *process = thread->process;

	emit_thread_exit(table, thread, header->at_ns);
	tracked_thread_remove(table, thread);
	if (process->exit_ns)
		remove_process_if_drained(table, process);
}

void lifecycle_handle_process_exit(struct process_table *table, const struct thread_record *record)
{
	struct tracked_process *process = process_table_find(table, record->header.pid);

	if (!process)
		return;
	process->exit_ns = record->header.at_ns;
	remove_process_if_drained(table, process);
}

void lifecycle_handle_fork(struct process_table *table, const struct thread_record *record)
{
	struct tracked_process *previous_pid_owner = process_table_find(table, record->header.pid);

	if (previous_pid_owner && previous_pid_owner->exit_ns)
		lifecycle_remove_exited_process(table, previous_pid_owner);
	process_table_find_or_add(table, record->header.pid, record->details.parent_pid);
	const struct tracked_process *parent =
		process_table_find(table, record->details.parent_pid);

	for (guint i = 0; parent && i < parent->threads->len; i++) {
		struct tracked_thread *thread = parent->threads->pdata[i];

		thread->has_reported_child = false;
	}
}

/* A shell's name is provisional: the program that it starts replaces it. */
void lifecycle_report_child(struct process_table *table, struct tracked_thread *spawner,
			    const char *program_name, uint64_t at_ns)
{
	if (!spawner || !spawner->id || spawner->has_reported_child)
		return;
	struct event event = tracked_thread_make_event(spawner, EVENT_CHILD, at_ns);
	g_autofree char *text = sanitize_text(program_name);

	event.text = text;
	spawner->has_reported_child = !g_strv_contains(shell_names, program_name);
	process_table_emit(table, &event);
}

/* The executing thread keeps its entry in the threads map, but gets a new id in events. */
void lifecycle_handle_exec(struct process_table *table, const struct thread_record *record)
{
	const struct record_header *header = &record->header;
	struct tracked_process *process = process_table_find_or_add(table, header->pid, 0);

	for (guint i = process->threads->len; i--;) {
		struct tracked_thread *thread = process->threads->pdata[i];

		emit_thread_exit(table, thread, header->at_ns);
		if (thread->global_tid != header->global_tid)
			tracked_thread_remove(table, thread);
	}
	process_table_close_target(process);
	struct tracked_thread *thread = tracked_thread_find_or_add(table, header);

	assert(thread);
	symbol_cache_clear(&thread->symbol_cache);
	step_context_clear(&thread->context);
	tracked_thread_update(thread, record);
	/* The previous image's addresses may have been published after on_exec() deleted them. */
	process_table_delete_map_entry(table, table->loader.maps.runtime_threads,
				       thread->global_tid);
	thread->runtime_state = (struct runtime_thread_state){0};
	thread->pool = (struct runtime_pool){0};
	thread->has_runtime_state = false;
	thread->id = 0;
	thread->role = ROLE_UNKNOWN;
	thread->start_ns = process->exec_ns = header->at_ns;
	lifecycle_report_child(table,
			       tracked_thread_find(table, record->details.spawner_global_tid),
			       thread->name, header->at_ns);
}
