#include "capture/begin_gate.h"

void begin_gate_handle_event(void *context, const struct event *event)
{
	struct begin_gate *gate = context;

	gate->has_begun |= event->kind == EVENT_BEGIN;
	if (!gate->has_begun) {
		struct event *copy = g_memdup2(event, sizeof(*event));

		if (event->kind == EVENT_NOTE)
			copy->text = stack_table_intern_text(gate->stacks, event->text);
		g_queue_push_tail(&gate->deferred_events, copy);
		return;
	}
	emit(gate->next, event);
	while (gate->deferred_events.length) {
		g_autofree struct event *deferred = g_queue_pop_head(&gate->deferred_events);

		emit(gate->next, deferred);
	}
}

void begin_gate_clear(struct begin_gate *gate)
{
	g_queue_clear_full(&gate->deferred_events, g_free);
}
