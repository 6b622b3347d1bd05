#include "capture/task_snapshot.h"

#include "bpf/abi/syscalls.h"
#include "bpf/runtime/futex_wait.h"
#include "capture/lifecycle.h"
#include "capture/managed_pool.h"
#include "capture/record_handler.h"
#include "capture/target_selection.h"
#include "symbols/remote_memory.h"
#include "util/error.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>

static const struct task_snapshot *get_snapshot(const GArray *snapshots, guint index)
{
	return &g_array_index(snapshots, struct task_snapshot, index);
}

static bool is_in_readiness_wait(const struct tracked_process *process,
				 const struct task_snapshot *snapshot)
{
	int number = snapshot->syscall.number;
	uint64_t read_set = 0;

	if (syscall_is_epoll_wait(number))
		return true;
	if (!process->lacks_epoll)
		return false;
	if (syscall_is_select(number))
		read_set = remote_memory_read_word(process->target->space.memory_fd,
						   snapshot->syscall_arguments[1]);
	return syscall_is_multiplexing(number, snapshot->syscall_arguments, read_set);
}

/* Returns the thread if it is unreported, and may be a loop or a pool thread. */
static struct tracked_thread *classify_thread(struct process_table *table,
					      const struct task_snapshot *snapshot)
{
	const struct record_header *header = &snapshot->thread.header;
	struct tracked_thread *thread = tracked_thread_find_or_add(table, header);

	if (!thread || thread->id || !thread->process->target)
		return NULL;
	struct target_process *target = thread->process->target;

	tracked_thread_update(thread, &snapshot->thread);
	if (thread->pool.id) {
		thread->role = ROLE_POOL;
		return thread;
	}
	if (syscall_is_epoll_wait(snapshot->syscall.number))
		tracked_thread_set_loop(table, thread, (int32_t)snapshot->syscall_arguments[0]);
	else if (is_in_readiness_wait(thread->process, snapshot))
		tracked_thread_set_loop(table, thread, 0);
	else if (tracked_thread_get_flags(thread) & THREAD_IS_MAIN_LOOP)
		thread->role = ROLE_LOOP;
	else if (target_process_is_libuv_thread(target, thread->tls) ||
		 managed_pool_identify_thread(table, thread, header->at_ns) == MEMBERSHIP_FOUND)
		thread->role = ROLE_POOL;
	tracked_thread_find_runtime_state(table, thread, header->at_ns);
	if (thread->role == ROLE_UNKNOWN &&
	    target_process_is_in_callback(target, &thread->runtime_state))
		thread->role = ROLE_LOOP;
	if (g_str_has_prefix(thread->name, "iou-sqp-"))
		symbolizer_emit_note(&table->symbolizer, header->pid,
				     "This libuv sends file operations through io_uring, so the "
				     "pool's figures leave them out.");
	if (thread->role != ROLE_UNKNOWN || tracked_thread_get_flags(thread) & THREAD_IS_WORKER ||
	    thread->process->exec_ns || thread->next_pool_search_ns)
		return thread;
	tracked_thread_remove(table, thread);
	return NULL;
}

/* Fails only for an explicitly selected process. A descendant may be unreadable. */
static bool register_target(struct process_table *table, const struct selected_process *selected,
			    GError **error)
{
	struct tracked_process *process =
		process_table_find_or_add(table, selected->pid, selected->parent_pid);

	if (bpf_map_update_elem(table->loader.maps.processes, &selected->pid,
				&(struct process_state){0}, BPF_NOEXIST) &&
	    errno != EEXIST)
		process_table_report_error(table, "add a process to the BPF map");
	if (!selected->parent_pid)
		return process_table_open_target(table, process, error);
	process_table_open_target(table, process, NULL);
	return true;
}

/* The hooks need each thread's runtime state from the start, to recognize a nested wait. */
static bool classify_all_threads(struct process_table *table, GError **error)
{
	g_autoptr(GArray) snapshots = bpf_loader_snapshot_tasks(&table->loader);

	if (!snapshots)
		return fail(error, "cannot read the task iterator: %s", g_strerror(errno));
	for (guint i = 0; i < snapshots->len; i++)
		classify_thread(table, get_snapshot(snapshots, i));
	return true;
}

int task_snapshot_register_targets(struct process_table *table, const GArray *targets,
				   GError **error)
{
	int count = 0;

	for (guint i = 0; i < targets->len; i++) {
		const struct selected_process *selected =
			&g_array_index(targets, struct selected_process, i);

		if (process_table_find(table, selected->pid))
			continue;
		if (!register_target(table, selected, error))
			return -1;
		count++;
	}
	if (count && !classify_all_threads(table, error))
		return -1;
	return count;
}

static bool is_in_known_wait(const struct tracked_process *process,
			     const struct task_snapshot *snapshot, enum known_wait kind)
{
	return snapshot->syscall.number == __NR_futex &&
	       futex_wait_is_in_range(&snapshot->futex_wait,
				      &process->published_config.known_waits[kind],
				      process->target->space.memory_fd);
}

static uint64_t read_reference(const struct tracked_thread *thread, uint64_t slot)
{
	return remote_memory_read_word(thread->process->target->space.memory_fd, slot) &
	       ~REFERENCE_FLAGS;
}

static bool has_managed_task(const struct tracked_thread *thread)
{
	const struct runtime_thread_state *state = &thread->runtime_state;

	return thread->pool.id && read_reference(thread, state->idle_slot) != state->idle_value;
}

static bool is_blocked_in_turn(const struct tracked_thread *thread,
			       const struct task_snapshot *snapshot)
{
	struct target_process *target = thread->process->target;

	if (snapshot->off_cpu_reason != OFF_CPU_ASLEEP)
		return false;
	if (thread->role == ROLE_LOOP)
		return !is_in_readiness_wait(thread->process, snapshot) ||
		       target_process_is_in_callback(target, &thread->runtime_state);
	if (thread->pool.id)
		return has_managed_task(thread);
	return !is_in_known_wait(thread->process, snapshot, KNOWN_WAIT_POOL_IDLE);
}

static void read_path_argument(struct blocking_syscall *call, int memory_fd, uint64_t address)
{
	size_t size =
		remote_memory_read_partial(memory_fd, address, call->path, MAX_WAIT_PATH_BYTES);

	assert(size < sizeof(call->path));
	call->path[size] = '\0';
	call->is_truncated = strlen(call->path) == MAX_WAIT_PATH_BYTES;
	call->object = size ? WAIT_OBJECT_PATH_ARGUMENT : WAIT_OBJECT_UNKNOWN;
}

/* Builds the RECORD_SLEEP that on_switch() would have emitted when the thread blocked. */
static void sample_blocked_thread(struct process_table *table, const struct tracked_thread *thread,
				  const struct task_snapshot *snapshot, uint64_t start_ns)
{
	const struct target_process *target = thread->process->target;
	g_autofree struct sample_record *sample = g_new0(struct sample_record, 1);
	struct context_record context = {snapshot->thread.header};

	sample->header = snapshot->thread.header;
	sample->header.kind = RECORD_SLEEP;
	sample->turn_start_ns = sample->run_start.at_ns = sample->header.at_ns = start_ns;
	sample->tls = thread->tls;
	sample->role = thread->role;
	sample->syscall = snapshot->syscall;
	if (snapshot->path_address)
		read_path_argument(&sample->syscall, target->space.memory_fd,
				   snapshot->path_address);
	target_process_unwind(target, &thread->runtime_state, snapshot->pc, thread->sp,
			      snapshot->fp, &sample->stack, &context.context);
	context.header.kind = RECORD_CONTEXT;
	if (thread->role == ROLE_LOOP)
		record_handler_dispatch(table, &context);
	record_handler_dispatch(table, sample);
}

static const struct thread_record *find_newest_child(const struct process_table *table,
						     const GArray *snapshots, uint32_t parent_pid)
{
	const struct thread_record *newest = NULL;

	for (guint i = 0; i < snapshots->len; i++) {
		const struct thread_record *candidate = &get_snapshot(snapshots, i)->thread;
		const struct tracked_process *process =
			process_table_find(table, candidate->header.tid);

		if (process && process->parent_pid == parent_pid &&
		    (!newest || candidate->start_ns > newest->start_ns))
			newest = candidate;
	}
	return newest;
}

/* A loop that waits for a child cannot have started another since, so that child is the newest. */
static void report_awaited_child(struct process_table *table, struct tracked_thread *thread,
				 const GArray *snapshots, uint64_t at_ns)
{
	uint32_t parent_pid = thread->process->pid;

	while (!thread->has_reported_child) {
		const struct thread_record *child = find_newest_child(table, snapshots, parent_pid);

		if (!child)
			return;
		lifecycle_report_child(table, thread, child->name, at_ns);
		parent_pid = child->header.pid;
	}
}

/* Does what poll_task_slot() and discard_spurious_wakeup() would have done before now. */
static void init_task_state(const struct tracked_thread *thread, struct measured_thread *state)
{
	const struct runtime_thread_state *runtime = &thread->runtime_state;
	uint64_t task_address = read_reference(thread, runtime->task_slot);

	state->pool.idle_context_switches = remote_memory_read_word(
		thread->process->target->space.memory_fd, runtime->context_switches);
	if (state->turn.start_ns) {
		state->turn.flags |= TURN_HAS_TASK;
		state->pool.task_address = task_address;
	} else {
		state->pool.stale_task_address = task_address;
	}
}

/* A thread that is already blocked or stopped, or has a task, starts with a partial turn. But a
 * managed pool starts each thread for a task, so a new thread's turn began with the thread. */
static void start_measuring(struct process_table *table, struct tracked_thread *thread,
			    const struct task_snapshot *snapshot, const GArray *snapshots)
{
	bool is_first_task = thread->pool.id && thread->was_pool_candidate;
	uint64_t at_ns = is_first_task ? thread->start_ns : snapshot->thread.header.at_ns;
	bool is_stopped = snapshot->off_cpu_reason == OFF_CPU_STOPPED && thread->role == ROLE_LOOP;
	bool is_blocked = is_blocked_in_turn(thread, snapshot);
	bool waits_for_lock =
		is_blocked && is_in_known_wait(thread->process, snapshot, KNOWN_WAIT_RUNTIME_LOCK);
	bool needs_sample = is_blocked && !waits_for_lock;
	struct measured_thread state = {0};

	if (is_stopped || is_blocked || has_managed_task(thread)) {
		state.turn.start_ns = state.run.accounted_until_ns = at_ns;
		state.turn.flags = is_first_task ? 0 : TURN_PARTIAL;
	}
	if (is_stopped || is_blocked) {
		state.turn.off_since_ns = at_ns;
		state.off_cpu.reason =
			waits_for_lock ? OFF_CPU_RUNTIME_LOCK : snapshot->off_cpu_reason;
		state.off_cpu.run_delay_ns = snapshot->thread.run_delay_ns;
	}
	if (needs_sample) {
		state.run.start.at_ns = at_ns;
		state.turn.flags |=
			TURN_SAMPLED | TURN_RUN_STARTED | TURN_RUN_POLLED | TURN_RUN_SAMPLED;
	}
	if (thread->pool.id)
		init_task_state(thread, &state);
	if (!tracked_thread_insert_state(table, thread, &state) || !state.turn.start_ns)
		return;
	thread->has_open_turn = true;
	if (!needs_sample)
		return;
	sample_blocked_thread(table, thread, snapshot, at_ns);
	if (thread->role == ROLE_LOOP)
		report_awaited_child(table, thread, snapshots, at_ns);
}

static bool has_only_pool_threads(const struct tracked_process *process)
{
	for (guint i = 0; i < process->threads->len; i++)
		if (((const struct tracked_thread *)process->threads->pdata[i])->role != ROLE_POOL)
			return false;
	return true;
}

/* A native server in an endless computation never reaches its wait. If it has an epoll descriptor
 * and no known loop, assume that its main thread is the loop. */
static void add_busy_main_thread(struct process_table *table, const struct task_snapshot *snapshot,
				 const GArray *snapshots)
{
	const struct record_header *header = &snapshot->thread.header;
	const struct tracked_process *process = process_table_find(table, header->tid);

	if (!process || !process->target || process->target->runtime_module)
		return;
	if (!has_only_pool_threads(process) || process->exec_ns || process->is_ignored ||
	    process->lacks_epoll || snapshot->off_cpu_reason == OFF_CPU_ASLEEP)
		return;
	struct tracked_thread *thread = tracked_thread_find_or_add(table, header);

	assert(thread);
	tracked_thread_update(thread, &snapshot->thread);
	thread->role = ROLE_LOOP;
	tracked_thread_ensure_reported(table, thread, header->at_ns);
	start_measuring(table, thread, snapshot, snapshots);
}

static GArray *take_snapshots(struct process_table *table)
{
	GArray *snapshots = bpf_loader_snapshot_tasks(&table->loader);

	if (!snapshots)
		process_table_report_error(table, "read the task iterator");
	return snapshots;
}

static void discover_thread(struct process_table *table, const struct task_snapshot *snapshot,
			    const GArray *snapshots)
{
	struct tracked_thread *thread = classify_thread(table, snapshot);

	if (thread && tracked_thread_ensure_reported(table, thread, snapshot->thread.header.at_ns))
		start_measuring(table, thread, snapshot, snapshots);
}

void task_snapshot_discover_workers(struct process_table *table)
{
	g_autoptr(GArray) snapshots = take_snapshots(table);

	for (guint i = 0; snapshots && i < snapshots->len; i++) {
		const struct task_snapshot *snapshot = get_snapshot(snapshots, i);
		const struct tracked_thread *thread =
			tracked_thread_find(table, snapshot->thread.header.global_tid);

		if (thread && thread->pool.id)
			discover_thread(table, snapshot, snapshots);
	}
	managed_pool_emit_queues(table);
}

void task_snapshot_discover_threads(struct process_table *table)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->processes);
	g_autoptr(GHashTable) live_pids = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) snapshots = take_snapshots(table);

	if (!snapshots)
		return;
	for (guint i = 0; i < snapshots->len; i++) {
		const struct task_snapshot *snapshot = get_snapshot(snapshots, i);

		g_hash_table_add(live_pids, GUINT_TO_POINTER(snapshot->thread.header.pid));
		discover_thread(table, snapshot, snapshots);
	}
	for (guint i = 0; i < snapshots->len; i++)
		add_busy_main_thread(table, get_snapshot(snapshots, i), snapshots);
	for (const GList *item = processes; item; item = item->next) {
		struct tracked_process *process = item->data;

		if (g_hash_table_contains(live_pids, GUINT_TO_POINTER(process->pid)) ||
		    process->threads->len)
			continue;
		/* It exited before on_exit() was attached. */
		process_table_delete_map_entry(table, table->loader.maps.processes, process->pid);
		process_table_remove(table, process);
	}
}
