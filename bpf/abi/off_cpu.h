/* Classifies an off-CPU interval. The BPF programs do so when the thread runs again, and user space
 * when it reports a turn that is still open. */
#pragma once

#include "bpf/abi/thread.h"

/* The length of the interval that began at turn.off_since_ns. That field is read once: a timer
 * interrupt can end the interval and reset it, and the result is then 0. */
static inline __u64 off_cpu_get_duration_ns(const struct measured_thread *thread, __u64 now_ns)
{
	__u64 start_ns = *(const volatile __u64 *)&thread->turn.off_since_ns;

	if (!start_ns)
		return 0;
	if (thread->off_cpu.switch_in_ns > start_ns)
		return thread->off_cpu.switch_in_ns - start_ns;
	return now_ns > start_ns ? now_ns - start_ns : 0;
}

/* run_delay_ns is the time on a run queue within the interval, or 0 if unknown. Throttled time is
 * included in queued_ns. */
static inline struct waits off_cpu_classify(enum off_cpu_reason reason, __u64 duration_ns,
					    __u64 run_delay_ns)
{
	__u64 queued_ns = run_delay_ns < duration_ns ? run_delay_ns : duration_ns;

	if (reason == OFF_CPU_RUNNABLE)
		return (struct waits){.queued_ns = duration_ns};
	if (reason == OFF_CPU_RUNTIME_LOCK)
		return (struct waits){.gil_ns = duration_ns};
	if (reason == OFF_CPU_STOPPED)
		return (struct waits){.queued_ns = queued_ns,
				      .stopped_ns = duration_ns - queued_ns};
	return (struct waits){.queued_ns = queued_ns, .blocked_ns = duration_ns - queued_ns};
}

static inline void off_cpu_add_waits(struct waits *sum, const struct waits *waits)
{
	sum->blocked_ns += waits->blocked_ns;
	sum->queued_ns += waits->queued_ns;
	sum->throttled_ns += waits->throttled_ns;
	sum->stopped_ns += waits->stopped_ns;
	sum->gil_ns += waits->gil_ns;
}
