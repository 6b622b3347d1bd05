/* Follows the targets' threads and children through fork, exec and exit. */
#pragma once

#include "bpf/core/ring_buffer.bpf.h"
#include "bpf/core/turn_timer.bpf.h"

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	const struct process_state *process = find_process(parent);

	if (!process)
		return 0;
	__u32 parent_pid = get_local_pid(parent);

	if (child->tgid == parent->tgid) {
		if (!(get_config(process, parent_pid)->flags & PROCESS_IGNORED))
			emit_thread_record(RECORD_THREAD_START, child, NULL, WAKEUP_IMMEDIATE);
		return 0;
	}
	const struct measured_thread *thread = find_thread(parent);
	/* The start time differs from the image_id of any previous owner of the pid. */
	struct process_state child_state = {.image_id = child->start_time,
					    .spawner_global_tid = process->spawner_global_tid};
	__u32 pid = get_local_pid(child);

	if (thread && thread->turn.wait_id != WAIT_ID_NONE)
		child_state.spawner_global_tid = parent->pid;
	add_to_pid_filter(&child_state, child->tgid);
	if (bpf_map_update_elem(&processes, &pid, &child_state, BPF_ANY)) {
		__sync_fetch_and_add(get_pid_filter_slot(child->tgid), -1);
		loss_counters.dropped_threads = 1;
		return 0;
	}
	emit_thread_record(RECORD_FORK, child, &(struct thread_details){.parent_pid = parent_pid},
			   WAKEUP_NONE);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct process_state *process = find_process(task);
	__u32 global_tid = task->pid;

	if (!process)
		return 0;
	process->image_id++;
	process->probe_hits = 0;
	bpf_map_delete_elem(&runtime_threads, &global_tid);

	struct measured_thread *thread = find_thread(task) ?: add_current_thread(ROLE_LOOP);
	struct thread_details details = {.spawner_global_tid = process->spawner_global_tid};
	__u64 now = bpf_ktime_get_ns();

	if (thread)
		end_turn_slow_path(thread, now);
	emit_thread_record(RECORD_EXEC, task, &details, WAKEUP_BATCHED);
	if (!thread)
		return 0;
	thread->identity.wait_sp = 0;
	thread->identity.exit_ns = 0;
	thread->turn.wait_id = WAIT_ID_NONE;
	thread->turn.off_since_ns = 0;
	thread->turn.ready = 0;
	thread->turn.flags = TURN_STARTUP;
	thread->turn.start_ns = now;
	return 0;
}

static __always_inline void remove_process(struct task_struct *task)
{
	__u32 pid = get_local_pid(task);
	const struct process_state *process = lookup_by_id(&processes, pid);

	if (!process)
		return;
	bool is_in_pid_filter = process->is_in_pid_filter;

	if (bpf_map_delete_elem(&processes, &pid))
		return;
	if (is_in_pid_filter)
		__sync_fetch_and_add(get_pid_filter_slot(task->tgid), -1);
	emit_thread_record(RECORD_PROCESS_EXIT, task, NULL, WAKEUP_BATCHED);
}

/* User space deletes the thread's entry after it has read the final histogram. The filter is not
 * consulted, because the last thread to exit can reach this hook before the others. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct measured_thread *thread = lookup_by_id(&threads, task->pid);

	if (thread && !thread->identity.exit_ns) {
		__u64 now = bpf_ktime_get_ns();

		thread->identity.exit_ns = now;
		/* A pool wakes its threads to end them. */
		if (thread->identity.role == ROLE_POOL &&
		    !(thread->turn.flags & (TURN_TASK | TURN_HAS_TASK | TURN_SAMPLED)))
			thread->turn.start_ns = 0;
		thread->turn.flags |= TURN_LAST;
		end_turn_slow_path(thread, now);
		emit_thread_record(RECORD_THREAD_EXIT, task, NULL, WAKEUP_BATCHED);
	}
	if (!BPF_CORE_READ(task, signal, live.counter))
		remove_process(task);
	return 0;
}
