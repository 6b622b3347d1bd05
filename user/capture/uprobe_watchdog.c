#include "capture/uprobe_watchdog.h"

#include "capture/capabilities.h"
#include "capture/hit_limiter.h"
#include "util/clock.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_NS (500 * NS_PER_MS)
#define CHECK_INTERVAL_NS (100 * NS_PER_MS)
#define DISARM_TIMEOUT_NS (10 * NS_PER_S)
enum { MAX_ENTRIES = 8192, MAX_ENTRY_FDS = 64 };

/* The child owns an entry's other fields in ENTRY_CHECKING, and the parent in all other states. */
enum entry_state { ENTRY_FREE, ENTRY_DISARMED, ENTRY_ARMED, ENTRY_CHECKING, ENTRY_DETACHED };

struct watchdog_entry {
	atomic_int state;
	struct uprobe_watchdog *watchdog;
	uint32_t pid;
	struct hit_limiter limiter;
	guint fd_count;
	int fds[MAX_ENTRY_FDS];
};

/* In memory that both processes share. */
struct uprobe_watchdog {
	pid_t child_pid; /* 0 once it has been reaped */
	int timer_fd;
	atomic_int processes_fd, process_configs_fd;
	atomic_uint entry_count;
	struct watchdog_entry entries[MAX_ENTRIES];
};

static bool change_state(struct watchdog_entry *entry, int expected_state, int new_state)
{
	return atomic_compare_exchange_strong(&entry->state, &expected_state, new_state);
}

/* With PROCESS_POOL_PROBED, only a uprobe can end a task, so the flag is cleared first. */
static void detach_uprobes(const struct uprobe_watchdog *watchdog,
			   const struct watchdog_entry *entry)
{
	struct process_config config;

	if (!bpf_map_lookup_elem(watchdog->process_configs_fd, &entry->pid, &config)) {
		config.flags &= ~PROCESS_POOL_PROBED;
		bpf_map_update_elem(watchdog->process_configs_fd, &entry->pid, &config, BPF_EXIST);
	}
	for (guint i = 0; i < entry->fd_count; i++)
		dup3(watchdog->timer_fd, entry->fds[i], O_CLOEXEC);
}

static void check_entry(const struct uprobe_watchdog *watchdog, struct watchdog_entry *entry)
{
	struct process_state process;

	if (!change_state(entry, ENTRY_ARMED, ENTRY_CHECKING))
		return;
	bool is_over_limit =
		!bpf_map_lookup_elem(watchdog->processes_fd, &entry->pid, &process) &&
		!hit_limiter_update(&entry->limiter, process.probe_hits, get_monotonic_ns());

	if (is_over_limit)
		detach_uprobes(watchdog, entry);
	entry->state = is_over_limit ? ENTRY_DETACHED : ENTRY_ARMED;
}

/* Keeps CAP_BPF, which map access can need. capabilities_restrict() would call malloc(). */
static bool drop_capabilities(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct current[_LINUX_CAPABILITY_U32S_3];
	struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {0};
	const int index = CAP_TO_INDEX(CAP_BPF);

	if (syscall(SYS_capget, &header, current))
		return false;
	kept[index].effective = kept[index].permitted =
		current[index].effective & CAP_TO_MASK(CAP_BPF);
	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !syscall(SYS_capset, &header, kept);
}

/* clone() runs no fork handlers, so the child makes system calls only. Its own session keeps it out
 * of a stop signal to the process group. */
static _Noreturn void run_child(struct uprobe_watchdog *watchdog, pid_t parent_pid)
{
	setsid();
	prctl(PR_SET_NAME, "uprobe-watchdog");
	if (!drop_capabilities() || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent_pid)
		_exit(EXIT_FAILURE);
	for (uint64_t count; read(watchdog->timer_fd, &count, sizeof(count)) > 0 || errno == EINTR;)
		for (guint i = 0; i < watchdog->entry_count; i++)
			check_entry(watchdog, &watchdog->entries[i]);
	_exit(EXIT_FAILURE);
}

struct uprobe_watchdog *uprobe_watchdog_start(void)
{
	struct uprobe_watchdog *watchdog = mmap(NULL, sizeof(*watchdog), PROT_READ | PROT_WRITE,
						MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t parent_pid = getpid(), child_pid = -1;

	if (watchdog == MAP_FAILED)
		return NULL;
	malloc_trim(0);
	watchdog->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (watchdog->timer_fd >= 0)
		child_pid =
			(pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, NULL, NULL, NULL, NULL);
	if (!child_pid)
		run_child(watchdog, parent_pid);
	int saved_errno = errno;

	watchdog->child_pid = MAX(child_pid, 0);
	if (child_pid < 0)
		g_clear_pointer(&watchdog, uprobe_watchdog_free);
	errno = saved_errno;
	return watchdog;
}

static void kill_child(struct uprobe_watchdog *watchdog)
{
	if (watchdog->child_pid && !kill(watchdog->child_pid, SIGKILL))
		waitpid(watchdog->child_pid, NULL, 0);
	watchdog->child_pid = 0;
}

void uprobe_watchdog_free(struct uprobe_watchdog *watchdog)
{
	kill_child(watchdog);
	if (watchdog->timer_fd >= 0)
		close(watchdog->timer_fd);
	munmap(watchdog, sizeof(*watchdog));
}

void uprobe_watchdog_reset_timeout(struct uprobe_watchdog *watchdog, const struct bpf_map_fds *maps)
{
	watchdog->processes_fd = maps->processes;
	watchdog->process_configs_fd = maps->process_configs;
	timerfd_settime(watchdog->timer_fd, 0,
			&(struct itimerspec){{0, CHECK_INTERVAL_NS}, {0, TIMEOUT_NS}}, NULL);
}

struct watchdog_entry *uprobe_watchdog_add_entry(struct uprobe_watchdog *watchdog, uint32_t pid)
{
	for (guint i = 0; watchdog && i < MAX_ENTRIES; i++) {
		struct watchdog_entry *entry = &watchdog->entries[i];

		if (!change_state(entry, ENTRY_FREE, ENTRY_DISARMED))
			continue;
		entry->watchdog = watchdog;
		entry->pid = pid;
		watchdog->entry_count = MAX(watchdog->entry_count, i + 1);
		return entry;
	}
	return NULL;
}

void watchdog_entry_remove(struct watchdog_entry *entry)
{
	watchdog_entry_disarm(entry);
	if (entry)
		entry->state = ENTRY_FREE;
}

void watchdog_entry_arm(struct watchdog_entry *entry, const GArray *fds, uint64_t hit_count)
{
	if (!entry || !fds->len || entry->state != ENTRY_DISARMED)
		return;
	assert(fds->len <= MAX_ENTRY_FDS);
	memcpy(entry->fds, fds->data, fds->len * sizeof(int));
	entry->fd_count = fds->len;
	entry->limiter = (struct hit_limiter){.checked_ns = get_monotonic_ns(),
					      .checked_hit_count = hit_count};
	entry->state = ENTRY_ARMED;
}

/* The child can itself be stopped or killed during a check. */
void watchdog_entry_disarm(struct watchdog_entry *entry)
{
	uint64_t deadline_ns = get_monotonic_ns() + DISARM_TIMEOUT_NS;

	for (int state = ENTRY_ARMED;
	     entry && !atomic_compare_exchange_strong(&entry->state, &state, ENTRY_DISARMED) &&
	     state == ENTRY_CHECKING;
	     state = ENTRY_ARMED) {
		g_usleep(NS_PER_MS / NS_PER_US);
		if (get_monotonic_ns() < deadline_ns)
			continue;
		kill_child(entry->watchdog);
		change_state(entry, ENTRY_CHECKING, ENTRY_DETACHED);
	}
}

bool watchdog_entry_acknowledge_detach(struct watchdog_entry *entry)
{
	return entry && change_state(entry, ENTRY_DETACHED, ENTRY_DISARMED);
}
