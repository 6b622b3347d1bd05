/* The kernel types that looplat reads. CO-RE finds each field by name in the running kernel, so
 * only the fields in use are declared, and their order here is irrelevant. */
#pragma once

/* Makes bpf_tracing.h use the kernel's names for the fields of struct pt_regs. */
#define __VMLINUX_H__

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;
enum { false, true };

/* From the kernel's stable user interface. */
enum { BPF_MAP_TYPE_HASH = 1, BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_PERCPU_ARRAY = 6 };
enum { BPF_MAP_TYPE_RINGBUF = 27 };
enum { BPF_ANY, BPF_NOEXIST };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };
enum { BPF_RB_AVAIL_DATA, BPF_RB_RING_SIZE };
enum { BPF_F_MMAPABLE = 1 << 10 };
enum { S_IFMT = 0170000, S_IFIFO = 0010000, S_IFSOCK = 0140000 };
enum { TCP_LISTEN = 10 };

/* From include/linux/sched.h and sched/jobctl.h. */
enum { TASK_UNINTERRUPTIBLE = 0x2, TASK_STOPPED = 0x4, TASK_TRACED = 0x8, TASK_FROZEN = 0x8000 };
enum { JOBCTL_TRAP_FREEZE = 1 << 23 };
enum { PF_FROZEN = 0x10000 }; /* before Linux 6.1 */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef __TARGET_ARCH_arm64
#include "arm64.h"
#else
#include "x86_64.h"
#endif

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct qstr {
	const unsigned char *name;
};

struct inode {
	unsigned short i_mode;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	const void *f_op;
	void *private_data;
};

struct list_head {
	struct list_head *next;
};

struct eventpoll {
	struct list_head rdllist;
	struct file *file;
};

struct epoll_filefd {
	struct file *file;
};

struct epitem {
	struct list_head rdllink;
	struct epoll_filefd ffd;
};

struct sock_common {
	volatile unsigned char skc_state;
};

struct sk_buff_head {
	__u32 qlen;
};

struct sock {
	struct sock_common __sk_common;
	struct sk_buff_head sk_receive_queue;
	__u32 sk_ack_backlog;
};

struct socket {
	struct sock *sk;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
	bool resize_in_progress;
};

struct fs_struct {
	struct path root;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
	__u64 throttled_time;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct sched_info {
	unsigned long long run_delay;
};

struct task_io_accounting {
	__u64 wchar;
	__u64 syscr;
	__u64 syscw;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
};

struct restart_block {
	struct {
		void *ufds;
		int nfds;
	} poll;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	int pid;
	int tgid;
	unsigned long jobctl;
	unsigned int in_iowait : 1;
	__u64 start_time;
	char comm[16];
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct files_struct *files;
	struct fs_struct *fs;
	struct task_group *sched_task_group;
	struct restart_block restart_block;
	struct sched_info sched_info;
	struct task_io_accounting ioac;
	struct thread_struct thread;
};

struct timerqueue_node {
	__s64 expires;
};

struct hrtimer {
	struct timerqueue_node node;
};

struct seq_file;

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

/* What a classic syscall tracepoint passes: the arguments on entry, the result on exit. */
struct syscall_event {
	__u64 common;
	__s64 number;
	__s64 values[1];
};
