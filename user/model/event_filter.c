#include "model/event_filter.h"

/* Totals come once a second, so a range starts and ends at a tick. */
static uint64_t round_to_tick(const struct event_filter *filter, struct time_bound bound,
			      uint64_t rounding_ns)
{
	uint64_t after_ns = bound.unix_ns
				    ? subtract_saturating((uint64_t)bound.unix_ns,
							  (uint64_t)filter->begin.begin.unix_ns)
				    : bound.after_ns;

	return filter->begin.at_ns + (after_ns + rounding_ns) / NS_PER_S * NS_PER_S;
}

static void handle_begin(struct event_filter *filter, const struct event *event)
{
	filter->begin = *event;
	filter->from_ns = round_to_tick(filter, filter->from, 0);
	filter->to_ns = filter->to.after_ns || filter->to.unix_ns
				? round_to_tick(filter, filter->to, NS_PER_S - 1)
				: UINT64_MAX;
	filter->is_open = filter->from_ns == event->at_ns;
	filter->is_closed = filter->to_ns == event->at_ns;
	filter->pool_threads = g_hash_table_new(NULL, NULL);
	emit(&filter->next, event);
}

static void handle_tick(struct event_filter *filter, const struct event *event)
{
	struct event tick = *event;

	/* A recording whose older part was dropped starts with the counts so far. */
	if (event->at_ns == filter->begin.at_ns) {
		filter->baseline = event->tick;
	} else if (filter->is_open) {
		tick.tick = event_subtract_ticks(&event->tick, &filter->baseline);
		emit(&filter->next, &tick);
		filter->is_closed = event->at_ns >= filter->to_ns;
	} else if (event->at_ns >= filter->from_ns && event->kind == EVENT_TICK) {
		struct event begin = event_shift_begin(&filter->begin, event->at_ns);

		filter->is_open = true;
		filter->baseline = event->tick;
		emit(&filter->next, &begin);
	}
}

static bool is_selected(const struct event_filter *filter, uint32_t pid)
{
	for (guint i = 0; i < filter->pids->len; i++)
		if (g_array_index(filter->pids, uint32_t, i) == pid)
			return true;
	return !pid || !filter->pids->len;
}

/* Events before the range that its events, or a stall that extends into it, depend on. */
static bool is_context(const struct event_filter *filter, const struct event *event)
{
	if (event->kind == EVENT_SAMPLE || event->kind == EVENT_CHILD)
		return !g_hash_table_contains(filter->pool_threads,
					      GUINT_TO_POINTER(event->thread));
	return event->kind == EVENT_THREAD || event->kind == EVENT_POOL_PROBES ||
	       event->kind == EVENT_NOTE;
}

void event_filter_handle_event(void *context, const struct event *event)
{
	struct event_filter *filter = context;

	if (filter->is_closed || !is_selected(filter, event->pid))
		return;
	if (event->kind == EVENT_THREAD && event->identity.is_pool)
		g_hash_table_add(filter->pool_threads, GUINT_TO_POINTER(event->thread));
	if (event->kind == EVENT_BEGIN)
		handle_begin(filter, event);
	else if (event->kind == EVENT_TICK || event->kind == EVENT_END)
		handle_tick(filter, event);
	else if (filter->is_open || is_context(filter, event))
		emit(&filter->next, event);
}

void event_filter_clear(struct event_filter *filter)
{
	g_clear_pointer(&filter->pool_threads, g_hash_table_unref);
}
