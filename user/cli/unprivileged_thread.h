/* A thread that may start before the capture has blocked signals and dropped capabilities. */
#pragma once

#include <glib.h>

/* Calls `run` on a new thread that has no capabilities and receives no signals. */
GThread *unprivileged_thread_start(const char *name, void (*run)(void *context), void *context,
				   GError **error);
