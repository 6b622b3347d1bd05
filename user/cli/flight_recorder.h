/* `serve --record-on`: keeps a rolling recording, and saves the part around each long stall. */
#pragma once

#include "analysis/turn_analyzer.h"
#include "recording/recorder.h"
#include "report/prometheus.h"

struct flight_recorder {
	uint64_t threshold_ns, limit_bytes;
	const char *directory;

	struct recorder rolling;
	char *rolling_path;
	uint64_t checkpoint_ns;
	uint64_t from_ns, due_ns; /* the pending save; `due_ns` is 0 if there is none */
	uint64_t saved_ns;
	uint64_t resumed_ns;	/* the rolling recording has no earlier events */
	bool has_kept_previous; /* the file that was at `rolling_path` has been renamed */
	bool has_opened;
	struct recording_stats stats;
};

/* The caller sets `threshold_ns`, `limit_bytes` and `directory` first. Only the first
 * call can fail, and not for lack of space: other failures are counted, and retried at each tick.
 */
bool flight_recorder_open(struct flight_recorder *flight_recorder, struct stack_table *stacks,
			  GError **error);
void flight_recorder_close(struct flight_recorder *flight_recorder);

/* Callbacks for struct event_sink and for `analysis_options.on_stall`. */
void flight_recorder_handle_event(void *context, const struct event *event);
void flight_recorder_handle_stall(void *context, const struct stall_notice *notice);
