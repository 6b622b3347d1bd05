/* Times turns: from the return of a loop's wait to its next entry. */
#pragma once

#include "bpf/abi/syscalls.h"
#include "bpf/core/callback_boundary.bpf.h"
#include "bpf/core/callback_timer.bpf.h"
#include "bpf/core/off_cpu.bpf.h"
#include "bpf/core/ring_buffer.bpf.h"
#include "bpf/core/waiting_connections.bpf.h"

#define PEAK_READY_WINDOW_NS (250 * NS_PER_MS)

static __always_inline void count_turn(struct measured_thread *thread, __u64 duration_ns)
{
	thread->histogram[histogram_bucket(duration_ns)]++;
	thread->turn.busy_ns += duration_ns;
	if (duration_ns > thread->turn.max_duration_ns)
		thread->turn.max_duration_ns = duration_ns;
}

/* Ends a turn that was over the budget, left the CPU or was polled. */
__noinline int end_turn_slow_path(struct measured_thread *thread, __u64 now)
{
	if (!thread || !thread->turn.start_ns)
		return 0;
	flush_off_cpu_time(thread, now);
	struct off_cpu_state *off_cpu = &thread->off_cpu;
	__u64 start_ns = thread->turn.start_ns;

	/* From here, a timer interrupt does not poll this turn. */
	WRITE_ONCE(thread->turn.start_ns, 0);
	now = MAX(now, thread->run.accounted_until_ns);
	__u64 duration_ns = now - start_ns - off_cpu->turn_waits.stopped_ns;
	__u64 wakeup_ns = off_cpu->wakeup_waits.queued_ns + off_cpu->wakeup_waits.throttled_ns;
	bool is_stall = duration_ns + wakeup_ns > settings.budget_ns;

	if (!(thread->turn.flags & TURN_STARTUP))
		count_turn(thread, duration_ns);
	if (is_stall || off_cpu->turn_waits.stopped_ns ||
	    thread->turn.flags & (TURN_SAMPLED | TURN_TASK | TURN_STARTUP)) {
		struct turn_record record;

		end_run(thread, now);
		record.header = make_thread_header(RECORD_TURN, thread, now);
		turn_record_fill(&record, thread, start_ns);
		if (is_stall)
			record.waiting_count = count_waiting_connections(thread->turn.wait_id);
		emit_record(&record, sizeof(record), WAKEUP_NONE);
		thread->run.sampled_end = (struct run_end){};
	}
	off_cpu->turn_waits = off_cpu->wakeup_waits = (struct waits){};
	thread->turn.flags = 0;
	return 0;
}

static __always_inline void end_turn(struct measured_thread *thread, __u64 now)
{
	__u64 duration_ns = now - thread->turn.start_ns;

	if (thread->turn.flags || thread->turn.off_since_ns || duration_ns > settings.budget_ns) {
		end_turn_slow_path(thread, now);
		return;
	}
	WRITE_ONCE(thread->turn.start_ns, 0);
	count_turn(thread, duration_ns);
	/* An interrupt may have set flags since the test above. The next turn must not get them. */
	WRITE_ONCE(thread->turn.flags, 0);
}

static __always_inline void start_partial_turn(struct measured_thread *thread, __u64 now)
{
	thread->turn.start_ns = now;
	thread->turn.flags |= TURN_PARTIAL;
}

/* Returns whether the current thread is in a turn, and starts one if its start was missed: fexit
 * does not fire for a wait that began before the attach. */
static bool ensure_turn_started(struct measured_thread *thread, __u64 now)
{
	if (thread->turn.start_ns)
		return true;
	long number = get_syscall_number(bpf_get_current_task_btf());

	if (thread->identity.exit_ns || syscall_is_epoll_wait(number) ||
	    (thread->identity.role == ROLE_LOOP && syscall_is_non_epoll_wait(number)))
		return false;
	start_partial_turn(thread, now);
	return true;
}

/* Identifies the kind of file that a wait is on. 0 for poll, select or a closed descriptor. */
static __always_inline __u64 get_wait_file_type(struct task_struct *task, __s32 wait_id)
{
	struct file *file = find_open_file(task, wait_id);

	return (__u64)BPF_CORE_READ(file, f_op);
}

/* Whether the thread has left its loop, so that a wait deeper in the stack is another loop's. */
static __always_inline bool has_left_loop(const struct measured_thread *thread,
					  struct task_struct *task)
{
	return get_wait_file_type(task, thread->turn.wait_id) != thread->identity.wait_file_type ||
	       runtime_has_left_callbacks(thread->identity.wait_context_switches);
}

/* Makes wait_id the loop's wait. Returns false instead if the wait is nested in a callback. */
__noinline int set_loop_wait(struct measured_thread *thread, __s32 wait_id)
{
	if (!thread || thread->identity.role != ROLE_LOOP)
		return false;
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 sp = PT_REGS_SP(get_user_regs(task));

	if ((sp < thread->identity.wait_sp && !has_left_loop(thread, task)) ||
	    runtime_is_in_callback(thread)) {
		if (!thread->turn.start_ns)
			start_partial_turn(thread, bpf_ktime_get_ns());
		return false;
	}
	if (thread->turn.wait_id == WAIT_ID_NONE)
		emit_thread_record(RECORD_LOOP_FOUND, task,
				   &(struct thread_details){.wait_id = wait_id}, WAKEUP_IMMEDIATE);
	thread->turn.wait_id = wait_id;
	thread->identity.wait_sp = sp;
	thread->identity.wait_file_type = get_wait_file_type(task, wait_id);
	thread->identity.wait_context_switches = runtime_read_context_switches();
	return true;
}

static __always_inline struct measured_thread *find_or_add_current_loop(void)
{
	__u64 pid_tgid = bpf_get_current_pid_tgid();

	if (!*get_pid_filter_slot(pid_tgid >> 32))
		return NULL;
	struct measured_thread *thread = lookup_by_id(&threads, pid_tgid);

	return thread ?: add_current_thread(ROLE_LOOP);
}

static __always_inline int handle_wait_entry(__s32 wait_id)
{
	struct measured_thread *thread = find_or_add_current_loop();

	if (!thread || (wait_id != thread->turn.wait_id && !set_loop_wait(thread, wait_id)))
		return 0;
	if (!thread->turn.start_ns)
		return 0;
	__u64 now = bpf_ktime_get_ns();

	end_turn(thread, now);
	if (settings.times_callbacks)
		enter_phase(PHASE_BETWEEN_TURNS, now);
	return 0;
}

static __always_inline int handle_wait_exit(long result)
{
	struct measured_thread *thread = find_or_add_current_loop();

	/* If a turn is open, the wait was nested in one of its callbacks. */
	if (!thread || thread->turn.start_ns)
		return 0;
	struct turn_timer *turn = &thread->turn;
	__u64 now = bpf_ktime_get_ns();

	flush_off_cpu_time(thread, now);
	turn->previous_ready = turn->ready;
	turn->ready = result > 0 ? result : 0;
	turn->ready_total += turn->ready;
	if (turn->ready >= turn->peak_ready ||
	    now - turn->peak_ready_at_ns > PEAK_READY_WINDOW_NS) {
		turn->peak_ready = turn->ready;
		turn->peak_ready_at_ns = now;
	}
	WRITE_ONCE(turn->start_ns, now);
	if (settings.times_callbacks)
		enter_phase(PHASE_POLL, now);
	return 0;
}
