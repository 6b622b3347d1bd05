/* The state shared by all commands that capture: the launched command, the capture, and the
 * analysis that its events feed. */
#pragma once

#include "cli/options.h"
#include "analysis/blocking_meter.h"
#include "capture/child_process.h"

struct session {
	struct options *options;
	struct stack_table *stacks;
	struct analyzer analyzer;
	struct blocking_meter *meter; /* NULL without --fail-over */
	struct event_sink sink;
	struct event_sink extra_sink; /* optional; receives every event before the analyzer */
	struct child_process child;
	struct capture *capture;
};

void session_init(struct session *session, struct options *options);
/* `command_output` becomes a launched command's standard output. */
bool session_start(struct session *session, int command_output, GError **error);
/* Starts the capture, runs it to the end or until `*should_stop`, with progress and stalls on
 * standard error, and writes the report. Returns the exit status. */
int session_run(struct session *session, const bool *should_stop, GError **error);
/* Detaches. `options` stays valid for another session. */
void session_clear(struct session *session);
/* Detaches, ends a launched command and prints `error`, if any. Returns the exit status. */
int session_finish(struct session *session, int status, const GError *error);
