#include "capture/thread_stats.h"

#include "bpf/abi/off_cpu.h"
#include "util/clock.h"

#include <bpf/bpf.h>

/* max_ns covers the whole capture, so it applies only if it lies in the highest changed bucket. */
static struct histogram subtract_histograms(const __u32 *current, const __u32 *previous,
					    uint64_t max_ns)
{
	struct histogram histogram = {0};

	for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		if (current[i] != previous[i])
			histogram_add_bucket(&histogram, i, current[i] - previous[i]);
	if (!histogram.count)
		return histogram;
	uint32_t top_index = histogram.buckets[histogram.bucket_count - 1].index;

	histogram.max_ns = max_ns;
	if (histogram_get_bucket_index(max_ns) != top_index)
		histogram.max_ns = histogram_get_midpoint_ns(top_index);
	return histogram;
}

static void emit_callback_totals(struct process_table *table, struct tracked_thread *thread,
				 uint64_t now_ns)
{
	struct event event = tracked_thread_make_event(thread, EVENT_CALLBACKS, now_ns);
	struct callback_totals totals;

	if (bpf_map_lookup_elem(table->loader.maps.callback_totals, &thread->global_tid, &totals))
		return;
	if (!thread->previous_callback_totals)
		thread->previous_callback_totals = g_new0(struct callback_totals, 1);
	struct callback_totals *previous = thread->previous_callback_totals;

	event.callbacks.lengths =
		subtract_histograms(totals.histogram, previous->histogram, totals.max_duration_ns);
	for (int phase = 0; phase < PHASES; phase++) {
		event.callbacks.phase_ns[phase] =
			totals.phase_ns[phase] - previous->phase_ns[phase];
		event.callbacks.phase_callbacks[phase] =
			totals.phase_callbacks[phase] - previous->phase_callbacks[phase];
	}
	process_table_emit(table, &event);
	histogram_clear(&event.callbacks.lengths);
	*previous = totals;
}

void thread_stats_emit_totals(struct process_table *table, struct tracked_thread *thread,
			      uint64_t now_ns)
{
	struct event event = tracked_thread_make_event(thread, EVENT_TOTALS, now_ns);
	struct measured_thread state, *previous = thread->previous_stats;

	if (!tracked_thread_read_state(table, thread->global_tid, &state))
		return;
	thread->has_open_turn = state.turn.start_ns;
	if (state.turn.busy_ns == (previous ? previous->turn.busy_ns : 0))
		return;
	if (!previous)
		previous = thread->previous_stats = g_new0(struct measured_thread, 1);
	const struct waits *waits = &state.off_cpu.total_waits;
	const struct waits *previous_waits = &previous->off_cpu.total_waits;

	event.totals = (struct totals_event){
		.turns = subtract_histograms(state.histogram, previous->histogram,
					     state.turn.max_duration_ns),
		.ready = state.turn.ready_total - previous->turn.ready_total,
		.queued_ns = waits->queued_ns - previous_waits->queued_ns,
		.throttled_ns = waits->throttled_ns - previous_waits->throttled_ns,
		.quota = state.off_cpu.quota};
	if (thread->process->target)
		event.totals.heap = target_process_read_heap_usage(thread->process->target,
								   &thread->runtime_state);
	event.totals.turns.total_ns = state.turn.busy_ns - previous->turn.busy_ns;
	process_table_emit(table, &event);
	histogram_clear(&event.totals.turns);
	*previous = state;
	if (table->times_callbacks)
		emit_callback_totals(table, thread, now_ns);
}

struct turn_event thread_stats_convert_turn(const struct turn_record *record)
{
	uint16_t flags = record->header.turn_flags;

	return (struct turn_event){.start_ns = record->start_ns,
				   .waits = record->waits,
				   .wake_waits = record->wakeup_waits,
				   .last_step = record->last_run,
				   .ready = record->ready,
				   .peak_ready = record->peak_ready,
				   .waiting_count = record->waiting_count,
				   .is_partial = flags & TURN_PARTIAL,
				   .is_last = flags & TURN_LAST,
				   .is_start_up = flags & TURN_STARTUP};
}

bool thread_stats_read_open_turn(const struct process_table *table,
				 const struct tracked_thread *thread, struct event *event)
{
	uint64_t now_ns = get_monotonic_ns();
	struct measured_thread state;

	if (!tracked_thread_read_state(table, thread->global_tid, &state) || !state.turn.start_ns ||
	    state.turn.start_ns >= now_ns)
		return false;
	struct turn_record record = {.header.turn_flags = state.turn.flags};

	turn_record_fill(&record, &state, state.turn.start_ns);
	/* The BPF programs account for an off-CPU interval only after the thread runs again. */
	if (state.turn.off_since_ns) {
		struct waits waits = off_cpu_classify(state.off_cpu.reason,
						      off_cpu_get_duration_ns(&state, now_ns), 0);

		off_cpu_add_waits(&record.waits, &waits);
	}
	*event = tracked_thread_make_event(thread, EVENT_TURN, now_ns);
	event->turn = thread_stats_convert_turn(&record);
	event->turn.is_ongoing = true;
	return true;
}
