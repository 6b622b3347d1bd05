#include "rules/system_rules.h"

#include <glib.h>

/* A sleep in any other system call is CAUSE_SYNC_IO. */
static const struct {
	enum cause cause;
	const char *const *names;
} syscalls[] = {
	{CAUSE_HOUSEKEEPING, (const char *const[]){"mmap", "mprotect", "munmap", "brk", "mremap",
						   "madvise", "socket", "epoll_ctl", NULL}},
	{CAUSE_SLEEP, (const char *const[]){"pause", "nanosleep", "clock_nanosleep", NULL}},
	{CAUSE_CHILD_PROCESS,
	 (const char *const[]){"clone", "vfork", "wait4", "waitid", "clone3", NULL}},
	{CAUSE_LOCK, (const char *const[]){"semop", "fcntl", "flock", "futex", "semtimedop", NULL}},
};

static const char *const divisible_operations[] = {"fs.read",	 "fs.write",	"fs.sendfile",
						   "fs.readdir", "fs.copyFile", NULL};

enum cause system_rules_get_sleep_cause(const struct blocking_call *call)
{
	bool is_channel = call->target == TARGET_PIPE || call->target == TARGET_SOCKET;

	/* A wait for a peer is interruptible, so this one is for a kernel lock or for memory. */
	if (call->reason == WAIT_FD_TABLE || (call->reason == WAIT_UNINTERRUPTIBLE && is_channel))
		return CAUSE_HOUSEKEEPING;
	if (!call->syscall)
		return CAUSE_HOUSEKEEPING;
	for (size_t i = 0; call->reason != WAIT_DISK && i < G_N_ELEMENTS(syscalls); i++)
		if (g_strv_contains(syscalls[i].names, call->syscall))
			return syscalls[i].cause;
	return CAUSE_SYNC_IO;
}

bool system_rules_is_divisible_operation(const char *operation)
{
	return operation && g_strv_contains(divisible_operations, operation);
}
