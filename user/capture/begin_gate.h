/* An event sink that makes EVENT_BEGIN the first event, as it is in a replay. Attaching emits notes
 * and pool probe states before the capture starts. */
#pragma once

#include "model/event.h"

/* Set the first two fields, and zero the rest. */
struct begin_gate {
	const struct event_sink *next;
	struct stack_table *stacks;

	bool has_begun;
	GQueue deferred_events;
};

void begin_gate_handle_event(void *context, const struct event *event);
void begin_gate_clear(struct begin_gate *gate);
