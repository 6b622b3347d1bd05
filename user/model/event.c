#include "model/event.h"

const char *get_phase_name(enum phase phase)
{
	static const char *const names[PHASES] = {"poll", "check", "timers", "prepare"};

	return names[phase];
}

struct thread_event event_intern_identity(struct stack_table *stacks,
					  const struct thread_event *identity)
{
	struct thread_event copy = *identity;

	copy.name = stack_table_intern_text(stacks, identity->name ?: "");
	copy.runtime = stack_table_intern_text(stacks, identity->runtime ?: "native");
	copy.version = stack_table_intern_text(stacks, identity->version);
	copy.pool_name = stack_table_intern_text(stacks, identity->pool_name);
	copy.directory = stack_table_intern_text(stacks, identity->directory ?: "/");
	return copy;
}

struct begin_event event_intern_begin(struct stack_table *stacks, const struct begin_event *begin)
{
	struct begin_event copy = *begin;

	copy.hook = stack_table_intern_text(stacks, begin->hook);
	copy.hints.pure = stack_table_intern_text(stacks, begin->hints.pure);
	copy.hints.stateful = stack_table_intern_text(stacks, begin->hints.stateful);
	copy.hints.app = stack_table_intern_text(stacks, begin->hints.app);
	copy.hints.ignore = stack_table_intern_text(stacks, begin->hints.ignore);
	return copy;
}

struct event event_shift_begin(const struct event *begin, uint64_t at_ns)
{
	struct event later = *begin;

	later.at_ns = at_ns;
	later.begin.unix_ns = (int64_t)((uint64_t)begin->begin.unix_ns + at_ns - begin->at_ns);
	return later;
}

struct tick_event event_subtract_ticks(const struct tick_event *tick,
				       const struct tick_event *earlier)
{
	const struct drop_counters *now = &tick->lost, *then = &earlier->lost;

	return (struct tick_event){
		.lost = {.dropped_events =
				 subtract_saturating(now->dropped_events, then->dropped_events),
			 .dropped_threads = now->dropped_threads,
			 .thinned_samples =
				 subtract_saturating(now->thinned_samples, then->thinned_samples),
			 .unnamed_samples =
				 subtract_saturating(now->unnamed_samples, then->unnamed_samples),
			 .samples = subtract_saturating(now->samples, then->samples),
			 .script_frames =
				 subtract_saturating(now->script_frames, then->script_frames),
			 .unnamed_frames =
				 subtract_saturating(now->unnamed_frames, then->unnamed_frames)},
		.collector_cpu_ns =
			subtract_saturating(tick->collector_cpu_ns, earlier->collector_cpu_ns)};
}
