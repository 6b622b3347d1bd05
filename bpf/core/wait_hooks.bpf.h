/* Four alternative pairs of hooks on a loop's wait. User space attaches the cheapest pair that the
 * kernel allows. */
#pragma once

#include "bpf/abi/arch.h"
#include "bpf/abi/syscalls.h"
#include "bpf/core/turn_timer.bpf.h"

/* User space sets these before it attaches the programs that read them. */
bool uses_raw_epoll_hook;
__u64 calibration_events_address;

__u64 wait_return_site;

/* do_epoll_wait() implements all three epoll waits, and hooking it slows no other system call. */
SEC("fentry/do_epoll_wait")
int BPF_PROG(fentry_enter, int fd)
{
	return handle_wait_entry(fd);
}

SEC("fexit/do_epoll_wait")
int BPF_PROG(fentry_leave, int fd, void *events, int max_events, void *timeout, int result)
{
	return handle_wait_exit(result);
}

SEC("kprobe")
int BPF_KPROBE(kprobe_enter, int fd)
{
	return handle_wait_entry(fd);
}

/* Attached at the addresses that do_epoll_wait() returns to. */
SEC("kprobe")
int kprobe_leave(struct pt_regs *ctx)
{
	return handle_wait_exit((int)PT_REGS_RC(ctx));
}

/* Finds those addresses from looplat's own calls, which `events` identifies. */
SEC("kprobe")
int BPF_KPROBE(kprobe_find_return_site, int fd, __u64 events)
{
	if (events != calibration_events_address)
		return 0;
	wait_return_site = LINK_REGISTER(ctx);
	if (BY_ARCH(true, false))
		bpf_probe_read_kernel(&wait_return_site, 8, (void *)PT_REGS_SP(ctx));
	return 0;
}

SEC("tracepoint")
int tracepoint_enter(struct syscall_event *event)
{
	return handle_wait_entry((__s32)event->values[0]);
}

SEC("tracepoint")
int tracepoint_leave(struct syscall_event *event)
{
	return handle_wait_exit(event->values[0]);
}

/* poll and select have no descriptor of their own, so the stack pointer identifies the wait. */
static __always_inline __s32 get_non_epoll_wait_id(struct pt_regs *regs, long number)
{
	if (number == __NR_io_uring_enter)
		return (__s32)SYSCALL_PARM1(regs);
	return WAIT_ID_NONE - 1 - (__s32)(PT_REGS_SP(regs) & 0xffffff);
}

static __always_inline int handle_non_epoll_wait_entry(struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!may_be_followed(task))
		return 0;
	__u64 arguments[] = {SYSCALL_PARM1(regs), PT_REGS_PARM2_SYSCALL(regs), 0,
			     PT_REGS_PARM4_SYSCALL(regs)};
	__s32 wait_id = get_non_epoll_wait_id(regs, number);
	struct measured_thread *thread = find_thread(task);

	if (number == __NR_io_uring_enter && !syscall_is_multiplexing(number, arguments, 0))
		return 0;
	if (!thread || thread->turn.wait_id != wait_id) {
		const struct process_config *config = find_config(get_local_pid(task));

		if (!config || !(config->flags & PROCESS_NON_EPOLL_WAITS))
			return 0;
		__u64 read_set = syscall_is_select(number) ? read_user_word(arguments[1]) : 0;

		if (!syscall_is_multiplexing(number, arguments, read_set))
			return 0;
	}
	return handle_wait_entry(wait_id);
}

/* This pair also serves poll, select and io_uring_enter, and is attached for them on demand. */
SEC("tp_btf/sys_enter")
int BPF_PROG(raw_enter, struct pt_regs *regs, long number)
{
	if (syscall_is_epoll_wait(number))
		return uses_raw_epoll_hook ? handle_wait_entry((__s32)SYSCALL_PARM1(regs)) : 0;
	/* Every system call of the host gets here, so most must not call a helper. */
	if (number == __NR_restart_syscall)
		number = resolve_restarted_syscall(bpf_get_current_task_btf(), number);
	return syscall_is_non_epoll_wait(number) ? handle_non_epoll_wait_entry(regs, number) : 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(raw_leave, struct pt_regs *regs, long result)
{
	long number = SYSCALL_NUMBER(regs);

	if (syscall_is_epoll_wait(number))
		return uses_raw_epoll_hook ? handle_wait_exit(result) : 0;
	if (!syscall_is_non_epoll_wait(number) && number != __NR_restart_syscall)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct measured_thread *thread = find_thread(task);

	if (!thread || thread->identity.role != ROLE_LOOP ||
	    !syscall_is_non_epoll_wait(resolve_restarted_syscall(task, number)))
		return 0;
	return handle_wait_exit(result);
}
