/* Measures what --fail-over limits: the longest time for which the user's code blocked a loop.
 * docs/formats.md defines it. */
#pragma once

#include "analysis/result.h"

struct blocking_span {
	const struct thread_state *thread;
	const struct frame_info *frame; /* the code that blocked, or NULL */
	uint64_t own_ns;
};

struct blocking_meter;

struct blocking_meter *blocking_meter_new(struct analyzer *analyzer);
void blocking_meter_free(struct blocking_meter *meter);
/* Must receive each event before the analyzer does, which discards a turn's samples. */
void blocking_meter_handle_event(struct blocking_meter *meter, const struct event *event);
/* `result` must be from the meter's analyzer. */
struct blocking_span blocking_meter_find_longest(const struct blocking_meter *meter,
						 const struct result *result);
