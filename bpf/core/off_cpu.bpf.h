/* Accounts for a thread's off-CPU time.
 *
 * The scheduler updates sched_info only after sched_switch has fired. So a switch only stores the
 * time, and the next hook that finds the thread running classifies the interval. */
#pragma once

#include "bpf/abi/off_cpu.h"
#include "bpf/core/cpu_holder.bpf.h"

enum { MAX_CGROUP_DEPTH = 8 };

/* A shorter run-queue delay does not justify a walk up the cgroup hierarchy. */
#define MIN_THROTTLE_CHECK_NS (NS_PER_MS / 4)
#define RUNTIME_INF (~0ULL)

extern __u32 LINUX_KERNEL_VERSION __kconfig;

/* The cgroup v1 freezer sets a flag until Linux 6.1 (commit f5d39b020809), and a state since. */
static __always_inline bool is_frozen(struct task_struct *task)
{
	return task->__state & TASK_FROZEN || task->jobctl & JOBCTL_TRAP_FREEZE ||
	       (LINUX_KERNEL_VERSION < KERNEL_VERSION(6, 1, 0) && task->flags & PF_FROZEN);
}

static __always_inline enum off_cpu_reason get_off_cpu_reason(struct task_struct *task)
{
	if (!task->__state)
		return OFF_CPU_RUNNABLE;
	if (task->__state & (TASK_STOPPED | TASK_TRACED) || is_frozen(task))
		return OFF_CPU_STOPPED;
	return OFF_CPU_ASLEEP;
}

/* Stores the total throttled time of the current thread's cgroups, and the lowest of their quotas.
 * Cgroups v1 and v2 share these fields. */
__noinline int read_throttle_clock(struct measured_thread *thread)
{
	if (!thread || !bpf_core_field_exists(struct cfs_bandwidth, throttled_time))
		return 0;
	struct task_group *group = BPF_CORE_READ(bpf_get_current_task_btf(), sched_task_group);
	struct quota lowest = {};
	__u64 clock_ns = 0;

	thread->off_cpu.throttle_group = (__u64)group;
	for (int depth = 0; group && depth < MAX_CGROUP_DEPTH; depth++) {
		__u64 quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);

		/* Also without a quota, so that setting one does not make the clock jump. */
		clock_ns += BPF_CORE_READ(group, cfs_bandwidth.throttled_time);
		if (quota_ns != RUNTIME_INF) {
			__u64 quota_us = quota_ns / 1000;
			__u64 period_us = (__u64)BPF_CORE_READ(group, cfs_bandwidth.period) / 1000;

			if (quota_us * lowest.period_us <= lowest.quota_us * period_us)
				lowest = (struct quota){quota_us, period_us};
		}
		group = BPF_CORE_READ(group, parent);
	}
	thread->off_cpu.quota = lowest;
	thread->off_cpu.throttle_clock_ns = clock_ns;
	return 0;
}

/* Whether throttle_clock_ns was read from the cgroup that `task` is in now. */
static __always_inline bool is_throttle_clock_valid(const struct measured_thread *thread,
						    struct task_struct *task)
{
	return !bpf_core_field_exists(task->sched_task_group) ||
	       thread->off_cpu.throttle_group == (__u64)task->sched_task_group;
}

static __always_inline void start_off_cpu_interval(struct measured_thread *thread,
						   struct task_struct *task,
						   enum off_cpu_reason reason, __u64 now)
{
	thread->turn.off_since_ns = now;
	thread->off_cpu.reason = reason;
	thread->off_cpu.run_delay_ns = get_run_delay_ns(task);
	if (thread->off_cpu.quota.quota_us || !is_throttle_clock_valid(thread, task))
		read_throttle_clock(thread);
}

/* Between turns, only the time spent waiting for a CPU counts. */
static __always_inline void add_waits(struct measured_thread *thread, const struct waits *waits)
{
	struct off_cpu_state *state = &thread->off_cpu;

	if (thread->turn.start_ns) {
		off_cpu_add_waits(&state->turn_waits, waits);
	} else {
		state->wakeup_waits.queued_ns += waits->queued_ns;
		state->wakeup_waits.throttled_ns += waits->throttled_ns;
	}
	state->total_waits.queued_ns += waits->queued_ns;
	state->total_waits.throttled_ns += waits->throttled_ns;
	thread->turn.flags |= TURN_WAITED;
}

/* Returns the part of queued_ns during which a cgroup of the current thread was throttled. */
static __always_inline __u64 measure_throttled_ns(struct measured_thread *thread, __u64 queued_ns)
{
	__u64 previous_ns = thread->off_cpu.throttle_clock_ns;

	if (queued_ns <= MIN_THROTTLE_CHECK_NS ||
	    !is_throttle_clock_valid(thread, bpf_get_current_task_btf()))
		return 0;
	read_throttle_clock(thread);
	if (thread->off_cpu.throttle_clock_ns <= previous_ns)
		return 0;
	return MIN(queued_ns, thread->off_cpu.throttle_clock_ns - previous_ns);
}

__noinline int end_off_cpu_interval(struct measured_thread *thread, __u64 now)
{
	if (!thread)
		return 0;
	__u64 duration_ns = off_cpu_get_duration_ns(thread, now);
	__u64 end_ns = thread->turn.off_since_ns + duration_ns;

	thread->turn.off_since_ns = 0;
	__u64 run_delay_ns =
		get_run_delay_ns(bpf_get_current_task_btf()) - thread->off_cpu.run_delay_ns;
	struct waits waits = off_cpu_classify(thread->off_cpu.reason, duration_ns, run_delay_ns);

	waits.throttled_ns = measure_throttled_ns(thread, waits.queued_ns);
	waits.queued_ns -= waits.throttled_ns;
	add_waits(thread, &waits);
	if (waits.queued_ns)
		charge_cpu_holder(thread, waits.queued_ns, now);
	if (!thread->turn.start_ns)
		return 0;
	/* The run cannot change while the thread is off the CPU. */
	thread->run.observed_ns += waits.blocked_ns;
	thread->run.accounted_until_ns = end_ns;
	return 0;
}

static __always_inline void flush_off_cpu_time(struct measured_thread *thread, __u64 now)
{
	if (thread->turn.off_since_ns)
		end_off_cpu_interval(thread, now);
}

/* The time for which the current turn has been running or blocked. */
static __always_inline __u64 get_turn_active_ns(const struct measured_thread *thread, __u64 now)
{
	const struct waits *waits = &thread->off_cpu.turn_waits;

	return now - thread->turn.start_ns - waits->queued_ns - waits->throttled_ns -
	       waits->stopped_ns - waits->gil_ns;
}
