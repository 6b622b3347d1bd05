/* The kernel's types, libbpf's helpers, and accessors for a task. */
#pragma once

#include "vmlinux.h"

#include "bpf/abi/futex.h"
#include "bpf/abi/syscalls.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NS_PER_MS 1000000ULL

/* For a field that an interrupt on the same CPU reads or writes. */
#define WRITE_ONCE(field, value) (*(volatile typeof(field) *)&(field) = (value))

/* looplat's PID namespace and its level. The task iterator sets them before any hook is attached.
 */
__u64 pid_namespace_address;
__u32 pid_namespace_level;

static __always_inline __u32 get_current_global_tid(void)
{
	return (__u32)bpf_get_current_pid_tgid();
}

static __always_inline struct pt_regs *get_user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* After a stop signal, poll resumes as restart_syscall, with its arguments still in the registers.
 * Returns poll's number in that case, and otherwise `number`. */
static __always_inline long resolve_restarted_syscall(struct task_struct *task, long number)
{
#ifdef __NR_poll
	if (number != __NR_restart_syscall)
		return number;
	struct pt_regs *regs = get_user_regs(task);

	if ((__u64)BPF_CORE_READ(task, restart_block.poll.ufds) == SYSCALL_PARM1(regs) &&
	    BPF_CORE_READ(task, restart_block.poll.nfds) == (int)PT_REGS_PARM2_SYSCALL(regs))
		return __NR_poll;
#endif
	return number;
}

static __always_inline long get_syscall_number(struct task_struct *task)
{
	return resolve_restarted_syscall(task, SYSCALL_NUMBER(get_user_regs(task)));
}

static __always_inline struct futex_wait get_futex_wait(struct pt_regs *regs)
{
	return (struct futex_wait){SYSCALL_PARM1(regs), PT_REGS_PARM2_SYSCALL(regs),
				   PT_REGS_PARM3_SYSCALL(regs), PT_REGS_SP(regs),
				   CALLEE_SAVED_REGISTERS(regs)};
}

/* Returns NULL if `fd` is not open. */
static __always_inline struct file *find_open_file(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

/* `pid` must have a level of at least pid_namespace_level. */
static __always_inline struct upid *get_local_upid(struct pid *pid)
{
	return (struct upid *)((__u64)pid + bpf_core_field_offset(struct pid, numbers) +
			       (__u64)pid_namespace_level * bpf_core_type_size(struct upid));
}

static __always_inline void set_pid_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	pid_namespace_level = BPF_CORE_READ(pid, level);
	struct upid *upid = get_local_upid(pid);

	pid_namespace_address = (__u64)BPF_CORE_READ(upid, ns);
}

/* Returns 0 for a task outside looplat's PID namespace, such as one in a sibling container.
 * bpf_get_ns_current_pid_tgid() would also fail for a task in a namespace nested below it. */
static __u32 get_local_tid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = get_local_upid(pid);

	if (BPF_CORE_READ(pid, level) < pid_namespace_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != pid_namespace_address)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __u32 get_local_pid(struct task_struct *task)
{
	return get_local_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u64 get_run_delay_ns(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

/* Returns 0 if the read fails. */
static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}
