/* Opens the kernel events on which a loop's epoll waits are hooked. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct bpf_program;

/* Cheapest first. */
enum hook { HOOK_BEST, HOOK_FENTRY, HOOK_KPROBE, HOOK_TRACEPOINT, HOOK_RAW, HOOK_COUNT };

struct hook_event {
	int fd; /* a perf event, or -1 once an attachment owns it */
	bool is_exit;
};

/* The variables of the kprobe_find_return_site program. */
struct return_site_probe {
	const struct bpf_program *program;
	volatile unsigned long long *events_address, *return_site;
};

const char *hook_get_name(enum hook hook);

/* These return struct hook_event, each entry before its exits, or NULL if the kernel refuses one.
 * Freeing the array closes the events. */
GArray *hook_open_tracepoints(void);
GArray *hook_open_kprobes(const struct return_site_probe *probe);
