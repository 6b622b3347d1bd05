/* The signals that end or suspend a capture. They are blocked and stay pending, so a later capture
 * of the same process observes them too. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct signal_fds {
	int exit_fd; /* readable after SIGINT, SIGTERM or SIGHUP */
	int stop_fd; /* readable after SIGTSTP */
};

/* Call signals_close() even if this fails. */
bool signals_open(struct signal_fds *fds, GError **error);
void signals_close(const struct signal_fds *fds);
/* Unblocking a pending SIGTSTP stops the process, and returns after SIGCONT. */
void signals_set_stop_blocked(bool is_blocked);
