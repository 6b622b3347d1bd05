/* A task iterator that reports each thread of the followed processes. */
#pragma once

#include "bpf/core/blocking_syscall.bpf.h"
#include "bpf/core/off_cpu.bpf.h"
#include "bpf/core/ring_buffer.bpf.h"

/* Too large for the BPF stack. One thread of looplat reads the iterator. */
struct task_snapshot snapshot;

/* Runs in looplat's context, for every thread in its PID namespace. */
SEC("iter/task")
int snapshot_task(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	set_pid_namespace(bpf_get_current_task_btf());
	struct process_state *process = lookup_by_id(&processes, get_local_pid(task));

	if (!process)
		return 0;
	struct pt_regs *regs = get_user_regs(task);

	add_to_pid_filter(process, task->tgid);
	fill_thread_record(&snapshot.thread, RECORD_THREAD_START, task);
	snapshot.pc = PT_REGS_IP(regs);
	snapshot.fp = PT_REGS_FP(regs);
	snapshot.off_cpu_reason = get_off_cpu_reason(task);
	snapshot.syscall_arguments[0] = SYSCALL_PARM1(regs);
	snapshot.syscall_arguments[1] = PT_REGS_PARM2_SYSCALL(regs);
	snapshot.syscall_arguments[3] = PT_REGS_PARM4_SYSCALL(regs);
	snapshot.futex_wait = get_futex_wait(regs);
	snapshot.path_address = read_blocking_syscall(&snapshot.syscall, task);
	bpf_seq_write(ctx->meta->seq, &snapshot, sizeof(snapshot));
	return 0;
}
