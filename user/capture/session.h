/* One capture, from finding the targets to the last event. */
#pragma once

#include "capture/bpf_loader.h"
#include "capture/target_selection.h"
#include "model/event.h"

struct capture_options {
	struct selection selection;
	uint32_t launched_pid; /* replaces `selection`: the capture ends when this process exits */
	struct begin_event rule; /* only `costs` and `hints` are used */
	uint64_t duration_ns;	 /* 0 for no limit */
	enum hook hook;
	bool times_callbacks, uses_pool_probes, uses_debuginfod;
	bool creates_files; /* after capture_start() has dropped capabilities */
};

struct capture;

struct capture *capture_start(const struct capture_options *options, struct stack_table *stacks,
			      const struct event_sink *sink, GError **error);
/* Emits events for up to 250 ms, or until wake_fd is readable. Returns false once duration_ns has
 * elapsed, the targets have exited, or SIGINT, SIGTERM or SIGHUP has arrived. */
bool capture_step(struct capture *capture, int wake_fd);
bool capture_has_loop(const struct capture *capture);
/* Whether the process of this pid or tid is still a target. */
bool capture_follows_task(const struct capture *capture, uint32_t tid);
/* Emits the last events, and detaches the uprobes. Fails if no event loop was observed. */
bool capture_finish(struct capture *capture, GError **error);
/* Detaching waits for RCU grace periods, so print the report first. */
void capture_free(struct capture *capture);
