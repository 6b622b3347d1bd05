/* Runs a command, and delays its exec until the hooks are attached. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct child_process {
	char **command;
	uint32_t pid;
	bool has_executed;
	int socket_fd; /* a byte releases the child; it replies with errno if exec fails */
};

/* `stdout_fd` becomes the command's standard output. */
bool child_process_fork(struct child_process *child, char **command, int stdout_fd, GError **error);
bool child_process_exec(struct child_process *child, GError **error);
/* Sends SIGTERM if the command is still running. Fails if it had already exited with an error. */
bool child_process_finish(struct child_process *child, GError **error);
