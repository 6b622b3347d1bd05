#include "capture/wait_hook.h"

#include "bpf/abi/arch.h"
#include "capture/attachment.h"

#include <assert.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WAIT_FUNCTION "do_epoll_wait"

const char *hook_get_name(enum hook hook)
{
	static const char *const names[HOOK_COUNT] = {"best", "fentry", "kprobe", "tracepoint",
						      "raw"};

	assert(hook < HOOK_COUNT);
	return names[hook];
}

static void close_event(void *data)
{
	const struct hook_event *event = data;

	if (event->fd >= 0)
		close(event->fd);
}

static GArray *create_event_array(void)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(struct hook_event));

	g_array_set_clear_func(events, close_event);
	return events;
}

static bool append_event(GArray *events, int fd, bool is_exit)
{
	g_array_append_val(events, ((struct hook_event){fd, is_exit}));
	return fd >= 0;
}

GArray *hook_open_tracepoints(void)
{
	/* In pairs of an entry and its exit. arm64 has no epoll_wait. */
	static const char *const names[] = {
		"syscalls/sys_enter_epoll_pwait",
		"syscalls/sys_exit_epoll_pwait",
		"syscalls/sys_enter_epoll_pwait2",
		"syscalls/sys_exit_epoll_pwait2",
		BY_ARCH("syscalls/sys_enter_epoll_wait", NULL),
		"syscalls/sys_exit_epoll_wait",
		NULL,
	};
	g_autoptr(GArray) ids = attachment_find_tracepoints(names);
	g_autoptr(GArray) events = create_event_array();

	for (guint i = 0; ids && i < ids->len; i++)
		if (!append_event(events,
				  attachment_open_tracepoint(g_array_index(ids, uint64_t, i)),
				  i % 2))
			return NULL;
	return ids ? g_steal_pointer(&events) : NULL;
}

enum wait_call { CALL_WAIT, CALL_PWAIT, CALL_PWAIT2, CALL_COUNT };

static void call_wait(enum wait_call call, int epoll_fd, struct epoll_event *event, int timeout_ms,
		      const sigset_t *mask)
{
	struct timespec timeout = {.tv_nsec = timeout_ms * 1000000L};

	if (call == CALL_WAIT)
		epoll_wait(epoll_fd, event, 1, timeout_ms);
	else if (call == CALL_PWAIT)
		epoll_pwait(epoll_fd, event, 1, timeout_ms, mask);
	else
		syscall(SYS_epoll_pwait2, epoll_fd, event, 1, timeout_ms < 0 ? NULL : &timeout,
			mask, _NSIG / 8);
}

/* A compiler can duplicate the call for each branch of its caller, so this takes every branch: each
 * system call, with a timeout of -1, 0 and 1 ms, with and without a signal mask. A descriptor is
 * ready, so no call blocks. */
static void collect_return_sites(const struct return_site_probe *probe, GHashTable *sites)
{
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC), ready_fd = eventfd(1, EFD_CLOEXEC);
	struct epoll_event event = {.events = EPOLLIN};
	bool is_ready = !epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ready_fd, &event);
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	*probe->events_address = (uintptr_t)&event;
	for (enum wait_call call = 0; is_ready && call < CALL_COUNT; call++) {
		for (int variant = 0; variant < 6; variant++) {
			call_wait(call, epoll_fd, &event, variant / 2 - 1,
				  variant % 2 ? &mask : NULL);
			g_hash_table_add(sites, (void *)*probe->return_site);
			*probe->return_site = 0;
		}
	}
	close(ready_fd);
	close(epoll_fd);
}

/* A kretprobe has about ten instances for the whole host, and each sleeping call holds one, so it
 * would miss returns. The exit is hooked instead at each address that the function returns to. */
GArray *hook_open_kprobes(const struct return_site_probe *probe)
{
	g_autoptr(GPtrArray) attachments = g_ptr_array_new();
	g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) events = create_event_array();

	if (!attachment_add_event(attachments, probe->program,
				  attachment_open_kprobe(WAIT_FUNCTION, 0)))
		return NULL;
	collect_return_sites(probe, sites);
	attachment_detach_all(attachments);
	/* A site of 0 means that a caller has inlined the function. */
	if (!g_hash_table_size(sites) || g_hash_table_contains(sites, NULL) ||
	    !append_event(events, attachment_open_kprobe(WAIT_FUNCTION, 0), false))
		return NULL;
	g_autoptr(GList) addresses = g_hash_table_get_keys(sites);

	for (const GList *item = addresses; item; item = item->next)
		if (!append_event(events, attachment_open_kprobe(NULL, (uintptr_t)item->data),
				  true))
			return NULL;
	return g_steal_pointer(&events);
}
