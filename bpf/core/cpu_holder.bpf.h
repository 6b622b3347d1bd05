/* Samples which process has the CPU while a loop waits for it. Each wait is charged to the task
 * that ran last before the loop did, which is right in proportion to the tasks' time. */
#pragma once

#include "bpf/core/ring_buffer.bpf.h"

/* One record stands for at least this much waiting. */
#define CPU_HOLDER_PERIOD_NS (4 * NS_PER_MS)

/* Called as `next`, the loop's task, replaces `previous`. */
static __always_inline void note_cpu_holder(struct cpu_holder *holder, struct task_struct *previous,
					    struct task_struct *next)
{
	holder->name[0] = '\0';
	if (!previous->pid) /* the idle task */
		return;
	bool is_own_thread = previous->tgid == next->tgid;
	struct task_struct *named = is_own_thread ? previous : previous->group_leader;

	BPF_CORE_READ_INTO(&holder->name, named, comm);
	/* A sibling PID namespace has the same level as looplat's. */
	holder->pid = is_own_thread || !pid_namespace_level ? get_local_pid(previous) : 0;
}

/* `thread` must be the current thread. */
__noinline int charge_cpu_holder(struct measured_thread *thread, __u64 queued_ns, __u64 now)
{
	if (!thread || !thread->off_cpu.holder.name[0])
		return 0;
	struct cpu_holder *holder = &thread->off_cpu.holder;

	holder->wait_ns += queued_ns;
	if (holder->wait_ns < CPU_HOLDER_PERIOD_NS)
		return 0;
	struct cpu_holder_record record = {make_thread_header(RECORD_CPU_HOLDER, thread, now),
					   *holder};

	emit_record(&record, sizeof(record), WAKEUP_NONE);
	holder->wait_ns = 0;
	return 0;
}
