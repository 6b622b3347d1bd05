/* Reads what a sleeping thread waits on: its system call, and the file, pipe or socket. */
#pragma once

#include "bpf/abi/records.h"
#include "bpf/abi/syscalls.h"
#include "bpf/core/common.bpf.h"

enum { MAX_PATH_DEPTH = 32 };

struct path_cursor {
	__u64 dentry, mount;
	__u64 root_dentry; /* the target's root, so that paths are relative to its container */
};

/* Appends one path component, or crosses one mount point. Returns 0 at the root. */
__noinline int append_path_component(struct path_cursor *cursor, struct blocking_syscall *call)
{
	if (!cursor || !call)
		return 0;
	struct dentry *dentry = (struct dentry *)cursor->dentry;
	struct mount *mount = (struct mount *)cursor->mount;
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
	__u64 offset = call->path_size;

	if (cursor->dentry != cursor->root_dentry && dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		cursor->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		cursor->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		call->is_truncated = cursor->mount != (__u64)mount;
		return call->is_truncated;
	}
	call->is_truncated = cursor->dentry != cursor->root_dentry && dentry != parent;
	if (!call->is_truncated || offset >= MAX_WAIT_PATH_BYTES)
		return 0;
	long length = bpf_probe_read_kernel_str(&call->path[offset], MAX_PATH_COMPONENT_BYTES,
						BPF_CORE_READ(dentry, d_name.name));

	if (length <= 0)
		return 0;
	call->path_size = offset + length;
	cursor->dentry = (__u64)parent;
	return 1;
}

__noinline int read_descriptor_path(struct blocking_syscall *call, __u64 task_address, __u32 fd)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct file *file = find_open_file(task, fd);

	if (!call || !file)
		return 0;
	__u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;
	struct path_cursor cursor = {
		.dentry = (__u64)BPF_CORE_READ(file, f_path.dentry),
		.mount = (__u64)BPF_CORE_READ(file, f_path.mnt) -
			 bpf_core_field_offset(struct mount, mnt),
		.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry),
	};

	call->fd = fd;
	call->object = WAIT_OBJECT_FILE;
	if (type == S_IFSOCK)
		call->object = WAIT_OBJECT_SOCKET;
	else if (type == S_IFIFO)
		call->object = WAIT_OBJECT_PIPE;
	for (int step = 0; step < MAX_PATH_DEPTH; step++)
		if (!append_path_component(&cursor, call))
			break;
	return 0;
}

__noinline int get_syscall_operand(long syscall)
{
	switch (syscall) {
#define X(number, name, operand) \
	case number:             \
		return operand;
		BLOCKING_SYSCALLS(X) /* NOLINT(bugprone-branch-clone) */
#undef X
	default:
		return OPERAND_NONE;
	}
}

static __always_inline enum sleep_kind get_sleep_kind(struct task_struct *task)
{
	if (!(task->__state & TASK_UNINTERRUPTIBLE))
		return SLEEP_INTERRUPTIBLE;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return SLEEP_IO_WAIT;
	/* expand_fdtable() waits out an RCU grace period if the table is shared by threads. */
	return BPF_CORE_READ(task, files, resize_in_progress) ? SLEEP_FD_TABLE_RESIZE
							      : SLEEP_UNINTERRUPTIBLE;
}

/* Returns the address of a path argument, which only the thread's own context can read; or 0. */
static __u64 read_blocking_syscall(struct blocking_syscall *call, struct task_struct *task)
{
	struct pt_regs *regs = get_user_regs(task);
	__u64 first = SYSCALL_PARM1(regs), second = PT_REGS_PARM2_SYSCALL(regs);

	call->number = (__s32)get_syscall_number(task);
	call->fd = -1;
	call->object = WAIT_OBJECT_UNKNOWN;
	call->sleep_kind = get_sleep_kind(task);
	call->is_truncated = call->path_size = 0;

	__u64 task_address = 0;

	/* Converts the BTF pointer to a scalar, which a global function accepts. */
	bpf_probe_read_kernel(&task_address, sizeof(task_address), &task);
	switch (get_syscall_operand(call->number)) {
	case OPERAND_FD:
		read_descriptor_path(call, task_address, first);
		return 0;
	case OPERAND_POLLFD:
		if (second && task->pid == (int)get_current_global_tid())
			read_descriptor_path(call, task_address, read_user_word(first));
		return 0;
	case OPERAND_PATH_1:
		return first;
	case OPERAND_PATH_2:
		return second;
	default:
		return 0;
	}
}

static __always_inline void read_path_argument(struct blocking_syscall *call, __u64 address)
{
	long length = bpf_probe_read_user_str(call->path, MAX_WAIT_PATH_BYTES, (void *)address);

	if (length > 1) {
		call->object = WAIT_OBJECT_PATH_ARGUMENT;
		call->path_size = length;
		call->is_truncated = length == MAX_WAIT_PATH_BYTES;
	}
}
