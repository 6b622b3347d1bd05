/* Replays a recording into an analyzer. */
#pragma once

#include "analysis/blocking_meter.h"
#include "cli/options.h"
#include "model/event_filter.h"

struct loaded_recording {
	struct stack_table *stacks;
	struct analyzer analyzer;
	struct blocking_meter *meter; /* NULL without --fail-over */
};

/* The caller sets the time bounds of `filter`, and clears `loaded` even on failure. A `path` of "-"
 * is standard input. */
bool recording_loader_load(struct loaded_recording *loaded, const char *path,
			   const struct options *options, struct event_filter *filter,
			   GError **error);
void recording_loader_clear(struct loaded_recording *loaded);
