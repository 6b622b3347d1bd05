/* Finds the processes that the options select, and their descendants. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct selection {
	GArray *pids; /* uint32_t */
	const char *name;
	const char *cgroup;
	bool may_be_empty; /* no match is not an error, as processes may start later */
};

struct selected_process {
	uint32_t pid;
	uint32_t parent_pid; /* 0 if the selection matches this process itself */
	uint32_t thread_count;
};

/* Returns struct selected_process, parents before their children, or NULL if any part matches
 * nothing. */
GArray *selection_find_processes(const struct selection *selection, GError **error);
