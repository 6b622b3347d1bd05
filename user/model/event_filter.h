/* Forwards the events of part of a capture: a range of whole seconds, or some of its processes. */
#pragma once

#include "model/event.h"

/* An offset from the start of the capture or, if `unix_ns` is not 0, a wall-clock time. */
struct time_bound {
	uint64_t after_ns;
	int64_t unix_ns;
};

struct event_filter {
	struct event_sink next;
	struct time_bound from, to; /* all zero for no limit */
	const GArray *pids;	    /* empty for all */

	struct event begin;
	uint64_t from_ns, to_ns;
	struct tick_event baseline; /* the counters at the start of the range */
	GHashTable *pool_threads;
	bool is_open, is_closed; /* the range has started, and has ended */
};

/* For a struct event_sink whose first event is EVENT_BEGIN. The caller has set the first four
 * fields and zeroed the rest. If the range starts later, `next` gets a second EVENT_BEGIN there. */
void event_filter_handle_event(void *context, const struct event *event);
void event_filter_clear(struct event_filter *filter);
