/* Classifies system calls by number. */
#pragma once

#include "bpf/abi/types.h"

#include <asm/unistd.h>

/* The kernel's syscall number outside a system call, as in a page fault. */
enum { SYSCALL_NONE = -1 };
enum { IO_URING_ENTER_GETEVENTS = 1 };

/* arm64 has only the generic table, which lacks epoll_wait, poll, select and other legacy calls. */
#ifdef __NR_poll
#define IS_LEGACY_SYSCALL(number, name) ((number) == __NR_##name)
#else
#define IS_LEGACY_SYSCALL(number, name) false
#endif

static inline bool syscall_is_epoll_wait(long number)
{
	return number == __NR_epoll_pwait || IS_LEGACY_SYSCALL(number, epoll_wait) ||
	       number == __NR_epoll_pwait2;
}

static inline bool syscall_is_select(long number)
{
	return IS_LEGACY_SYSCALL(number, select) || number == __NR_pselect6;
}

static inline bool syscall_is_non_epoll_wait(long number)
{
	return IS_LEGACY_SYSCALL(number, poll) || number == __NR_ppoll ||
	       syscall_is_select(number) || number == __NR_io_uring_enter;
}

/* Whether a non-epoll wait covers several descriptors. A wait for one is a read with a timeout, not
 * a loop. read_set is the first word of select's readfds. */
static inline bool syscall_is_multiplexing(long number, const __u64 *arguments, __u64 read_set)
{
	if (number == __NR_io_uring_enter)
		return arguments[3] & IO_URING_ENTER_GETEVENTS;
	if (!syscall_is_select(number))
		return syscall_is_non_epoll_wait(number) && (__u32)arguments[1] > 1;
	return (read_set & (read_set - 1)) || (read_set && (__u32)arguments[0] > 64);
}

/* The argument that identifies what a system call waits on. */
enum syscall_operand { OPERAND_NONE, OPERAND_FD, OPERAND_POLLFD, OPERAND_PATH_1, OPERAND_PATH_2 };

/* The system calls in which a thread commonly sleeps: X(number, name in reports, operand). */
#define BLOCKING_SYSCALLS(X) GENERIC_BLOCKING_SYSCALLS(X) LEGACY_BLOCKING_SYSCALLS(X)

#define GENERIC_BLOCKING_SYSCALLS(X)                           \
	X(__NR_read, read, OPERAND_FD)                         \
	X(__NR_write, write, OPERAND_FD)                       \
	X(__NR_close, close, OPERAND_FD)                       \
	X(__NR_fstat, fstat, OPERAND_FD)                       \
	X(__NR_mmap, mmap, OPERAND_NONE)                       \
	X(__NR_mprotect, mprotect, OPERAND_NONE)               \
	X(__NR_munmap, munmap, OPERAND_NONE)                   \
	X(__NR_brk, brk, OPERAND_NONE)                         \
	X(__NR_ioctl, ioctl, OPERAND_FD)                       \
	X(__NR_pread64, pread, OPERAND_FD)                     \
	X(__NR_pwrite64, pwrite, OPERAND_FD)                   \
	X(__NR_readv, readv, OPERAND_FD)                       \
	X(__NR_writev, writev, OPERAND_FD)                     \
	X(__NR_mremap, mremap, OPERAND_NONE)                   \
	X(__NR_msync, msync, OPERAND_NONE)                     \
	X(__NR_madvise, madvise, OPERAND_NONE)                 \
	X(__NR_nanosleep, nanosleep, OPERAND_NONE)             \
	X(__NR_sendfile, sendfile, OPERAND_FD)                 \
	X(__NR_socket, socket, OPERAND_NONE)                   \
	X(__NR_connect, connect, OPERAND_FD)                   \
	X(__NR_accept, accept, OPERAND_FD)                     \
	X(__NR_sendto, sendto, OPERAND_FD)                     \
	X(__NR_recvfrom, recvfrom, OPERAND_FD)                 \
	X(__NR_sendmsg, sendmsg, OPERAND_FD)                   \
	X(__NR_recvmsg, recvmsg, OPERAND_FD)                   \
	X(__NR_shutdown, shutdown, OPERAND_FD)                 \
	X(__NR_setsockopt, setsockopt, OPERAND_FD)             \
	X(__NR_clone, clone, OPERAND_NONE)                     \
	X(__NR_wait4, wait4, OPERAND_NONE)                     \
	X(__NR_semop, semop, OPERAND_NONE)                     \
	X(__NR_fcntl, fcntl, OPERAND_FD)                       \
	X(__NR_flock, flock, OPERAND_FD)                       \
	X(__NR_fsync, fsync, OPERAND_FD)                       \
	X(__NR_fdatasync, fdatasync, OPERAND_FD)               \
	X(__NR_truncate, truncate, OPERAND_PATH_1)             \
	X(__NR_ftruncate, ftruncate, OPERAND_FD)               \
	X(__NR_sync, sync, OPERAND_NONE)                       \
	X(__NR_futex, futex, OPERAND_NONE)                     \
	X(__NR_getdents64, getdents64, OPERAND_FD)             \
	X(__NR_semtimedop, semtimedop, OPERAND_NONE)           \
	X(__NR_clock_nanosleep, clock_nanosleep, OPERAND_NONE) \
	X(__NR_epoll_ctl, epoll_ctl, OPERAND_NONE)             \
	X(__NR_waitid, waitid, OPERAND_NONE)                   \
	X(__NR_openat, openat, OPERAND_PATH_2)                 \
	X(__NR_mkdirat, mkdirat, OPERAND_PATH_2)               \
	X(__NR_newfstatat, fstatat, OPERAND_PATH_2)            \
	X(__NR_unlinkat, unlinkat, OPERAND_PATH_2)             \
	X(__NR_renameat, renameat, OPERAND_PATH_2)             \
	X(__NR_faccessat, faccessat, OPERAND_PATH_2)           \
	X(__NR_pselect6, pselect, OPERAND_NONE)                \
	X(__NR_ppoll, ppoll, OPERAND_POLLFD)                   \
	X(__NR_epoll_pwait, epoll_pwait, OPERAND_NONE)         \
	X(__NR_fallocate, fallocate, OPERAND_FD)               \
	X(__NR_accept4, accept4, OPERAND_FD)                   \
	X(__NR_preadv, preadv, OPERAND_FD)                     \
	X(__NR_pwritev, pwritev, OPERAND_FD)                   \
	X(__NR_copy_file_range, copy_file_range, OPERAND_FD)   \
	X(__NR_statx, statx, OPERAND_PATH_2)                   \
	X(__NR_clone3, clone3, OPERAND_NONE)                   \
	X(__NR_openat2, openat2, OPERAND_PATH_2)               \
	X(__NR_epoll_pwait2, epoll_pwait2, OPERAND_NONE)

#ifdef __NR_poll
#define LEGACY_BLOCKING_SYSCALLS(X)                \
	X(__NR_open, open, OPERAND_PATH_1)         \
	X(__NR_stat, stat, OPERAND_PATH_1)         \
	X(__NR_lstat, lstat, OPERAND_PATH_1)       \
	X(__NR_poll, poll, OPERAND_POLLFD)         \
	X(__NR_access, access, OPERAND_PATH_1)     \
	X(__NR_select, select, OPERAND_NONE)       \
	X(__NR_pause, pause, OPERAND_NONE)         \
	X(__NR_vfork, vfork, OPERAND_NONE)         \
	X(__NR_rename, rename, OPERAND_PATH_1)     \
	X(__NR_mkdir, mkdir, OPERAND_PATH_1)       \
	X(__NR_rmdir, rmdir, OPERAND_PATH_1)       \
	X(__NR_unlink, unlink, OPERAND_PATH_1)     \
	X(__NR_readlink, readlink, OPERAND_PATH_1) \
	X(__NR_epoll_wait, epoll_wait, OPERAND_NONE)
#else
#define LEGACY_BLOCKING_SYSCALLS(X)
#endif
