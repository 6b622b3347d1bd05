#include "capture/tracked_thread.h"

#include "util/string_util.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>

/* A search can fail because the thread is still starting, or is between two contexts. */
#define SEARCH_BACKOFF_NS NS_PER_MS

struct tracked_thread *tracked_thread_find(const struct process_table *table, uint32_t global_tid)
{
	return g_hash_table_lookup(table->threads, GUINT_TO_POINTER(global_tid));
}

struct tracked_thread *tracked_thread_find_or_add(struct process_table *table,
						  const struct record_header *header)
{
	struct tracked_thread *thread = tracked_thread_find(table, header->global_tid);

	if (thread)
		return thread;
	struct tracked_process *process = process_table_find(table, header->pid);

	if (!process || process->is_ignored)
		return NULL;
	thread = g_new0(struct tracked_thread, 1);
	thread->process = process;
	thread->global_tid = header->global_tid;
	thread->tid = header->tid;
	g_ptr_array_add(process->threads, thread);
	g_hash_table_insert(table->threads, GUINT_TO_POINTER(thread->global_tid), thread);
	return thread;
}

void tracked_thread_remove(struct process_table *table, struct tracked_thread *thread)
{
	const struct bpf_map_fds *maps = &table->loader.maps;

	process_table_delete_map_entry(table, maps->threads, thread->global_tid);
	process_table_delete_map_entry(table, maps->runtime_threads, thread->global_tid);
	process_table_delete_map_entry(table, maps->callback_totals, thread->global_tid);
	g_hash_table_remove(table->threads, GUINT_TO_POINTER(thread->global_tid));
	g_ptr_array_remove_fast(thread->process->threads, thread);
	symbol_cache_clear(&thread->symbol_cache);
	step_context_clear(&thread->context);
	g_free(thread->previous_stats);
	g_free(thread->previous_callback_totals);
	g_free(thread);
}

uint32_t tracked_thread_get_flags(const struct tracked_thread *thread)
{
	struct thread_info info = {.name = thread->name,
				   .is_main = thread->tid == thread->process->pid,
				   .state = &thread->runtime_state};

	assert(thread->process->target);
	return target_process_classify_thread(thread->process->target, &info);
}

void tracked_thread_update(struct tracked_thread *thread, const struct thread_record *record)
{
	memcpy(thread->name, record->name, sizeof(thread->name) - 1);
	thread->tls = record->tls;
	thread->sp = record->sp;
	thread->start_ns = MAX(thread->start_ns, record->start_ns);
}

static bool is_loop_shared(const struct tracked_thread *thread)
{
	const struct tracked_process *process = thread->process;

	if (tracked_thread_get_flags(thread) & THREAD_SHARES_LOOP)
		return true;
	if (thread->loop_fd <= 0 ||
	    target_process_has_flag(process->target, RUNTIME_HAS_PRIVATE_EPOLL_LOOPS))
		return false;
	for (guint i = 0; i < process->threads->len; i++) {
		const struct tracked_thread *other = process->threads->pdata[i];

		if (other != thread && other->loop_fd == thread->loop_fd)
			return true;
	}
	return false;
}

void tracked_thread_set_loop(struct process_table *table, struct tracked_thread *thread, int32_t fd)
{
	struct tracked_process *process = thread->process;

	thread->role = ROLE_LOOP;
	thread->loop_fd = fd;
	if (process->target && !process->shares_loop && is_loop_shared(thread)) {
		process->shares_loop = true;
		process_table_publish_config(table, process);
	}
}

void tracked_thread_find_runtime_state(struct process_table *table, struct tracked_thread *thread,
				       uint64_t now_ns)
{
	struct runtime_thread_state *state = &thread->runtime_state, previous = *state;

	if (!thread->process->target || thread->role == ROLE_POOL || thread->has_runtime_state ||
	    now_ns < thread->next_search_ns)
		return;
	target_process_find_thread_state(thread->process->target, thread->tls, thread->sp, state);
	thread->has_runtime_state =
		state->async_ids || state->context_switches || state->task_counter.root;
	thread->search_count++;
	thread->next_search_ns = now_ns + MIN(thread->search_count * SEARCH_BACKOFF_NS, NS_PER_S);
	if (memcmp(&previous, state, sizeof(previous)) != 0)
		tracked_thread_publish_runtime_state(table, thread);
}

void tracked_thread_publish_runtime_state(struct process_table *table,
					  const struct tracked_thread *thread)
{
	if (bpf_map_update_elem(table->loader.maps.runtime_threads, &thread->global_tid,
				&thread->runtime_state, BPF_ANY))
		process_table_report_error(table, "write a thread's runtime addresses");
}

void tracked_thread_emit_identity(const struct process_table *table,
				  const struct tracked_thread *thread, uint64_t now_ns,
				  bool has_exited)
{
	const struct target_process *target = thread->process->target;
	g_autofree char *name = sanitize_text(thread->name);
	struct event event = tracked_thread_make_event(thread, EVENT_THREAD, now_ns);
	bool is_worker = tracked_thread_get_flags(thread) & THREAD_IS_WORKER;

	assert(thread->id);
	event.identity = (struct thread_event){.tid = thread->tid,
					       .parent_pid = thread->process->parent_pid,
					       .name = name,
					       .runtime = target->runtime_name,
					       .version = target->version,
					       .directory = target->directory,
					       .labels = target->labels,
					       .is_pool = thread->role == ROLE_POOL,
					       .is_worker = is_worker,
					       .is_new = thread->start_ns > table->begin_ns,
					       .has_exited = has_exited,
					       .start_up_ns = is_worker ? thread->start_up_ns : 0,
					       .pool_id = thread->pool.id,
					       .pool_name = thread->pool.name};
	process_table_emit(table, &event);
}

static bool should_report_thread(const struct tracked_thread *thread)
{
	if (!thread->process->target)
		return false;
	uint32_t flags = tracked_thread_get_flags(thread);

	if (thread->role == ROLE_POOL || flags & (THREAD_IS_MAIN_LOOP | THREAD_IS_WORKER))
		return true;
	return thread->role == ROLE_LOOP && !(flags & THREAD_IS_INTERNAL);
}

bool tracked_thread_ensure_reported(struct process_table *table, struct tracked_thread *thread,
				    uint64_t now_ns)
{
	if (thread->id)
		return true;
	if (!should_report_thread(thread))
		return false;
	thread->id = ++table->reported_thread_count;
	if (thread->role != ROLE_POOL) {
		thread->role = ROLE_LOOP;
		table->reported_loop_count++;
	}
	tracked_thread_emit_identity(table, thread, now_ns, false);
	return true;
}

bool tracked_thread_insert_state(struct process_table *table, const struct tracked_thread *thread,
				 struct measured_thread *state)
{
	assert(thread->role != ROLE_UNKNOWN);
	state->identity = (struct thread_identity){
		.pid = thread->process->pid, .tid = thread->tid, .role = thread->role};
	state->turn.wait_id = WAIT_ID_NONE;
	state->off_cpu.is_parked = thread->role == ROLE_POOL && !state->turn.start_ns;
	if (!bpf_map_update_elem(table->loader.maps.threads, &thread->global_tid, state,
				 BPF_NOEXIST))
		return true;
	if (errno != EEXIST)
		process_table_report_error(table, "add a thread to the BPF map");
	return false;
}

bool tracked_thread_read_state(const struct process_table *table, uint32_t global_tid,
			       struct measured_thread *state)
{
	return !bpf_map_lookup_elem(table->loader.maps.threads, &global_tid, state);
}
