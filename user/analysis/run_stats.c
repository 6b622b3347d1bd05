#include "analysis/run_stats.h"

static void merge_breakdown(struct time_breakdown *sum, const struct time_breakdown *parts,
			    double scale)
{
	sum->running_ns += scale_ns(parts->running_ns, scale);
	sum->gc_ns += scale_ns(parts->gc_ns, scale);
	sum->blocked_ns += scale_ns(parts->blocked_ns, scale);
	sum->queued_ns += scale_ns(parts->queued_ns, scale);
	sum->throttled_ns += scale_ns(parts->throttled_ns, scale);
	sum->gil_ns += scale_ns(parts->gil_ns, scale);
	sum->minor_gc_ns += scale_ns(parts->minor_gc_ns, scale);
	sum->major_gc_ns += scale_ns(parts->major_gc_ns, scale);
}

void time_breakdown_merge(struct time_breakdown *sum, const struct time_breakdown *parts)
{
	merge_breakdown(sum, parts, 1);
}

void cause_durations_add(struct cause_durations *durations, const struct interval *interval,
			 uint64_t ns)
{
	struct time_breakdown *parts = &durations->parts;
	uint64_t *const parts_by_activity[ACTIVITY_COUNT] = {
		[ACTIVITY_RUNNING] = &parts->running_ns,
		[ACTIVITY_BLOCKED] = &parts->blocked_ns,
		[ACTIVITY_QUEUED] = &parts->queued_ns,
		[ACTIVITY_THROTTLED] = &parts->throttled_ns,
		[ACTIVITY_GIL_WAIT] = &parts->gil_ns};

	durations->total_ns += ns;
	durations->cause_ns[interval->cause] += ns;
	durations->requested_gc_ns += interval->is_requested ? ns : 0;
	if (interval->cause != CAUSE_GC || !is_own_time(interval)) {
		*parts_by_activity[interval->activity] += ns;
		return;
	}
	uint32_t flags = frame_get_stack_flags(interval->sample->leaf);

	parts->gc_ns += ns;
	if (flags & FRAME_IS_MINOR_GC)
		parts->minor_gc_ns += ns;
	else if (flags & FRAME_IS_MAJOR_GC)
		parts->major_gc_ns += ns;
}

enum cause cause_durations_select(const struct cause_durations *durations)
{
	enum cause own = CAUSE_GC, any = CAUSE_CPU;
	uint64_t own_ns = durations->requested_gc_ns;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		uint64_t ns = durations->cause_ns[cause];

		if (ns > durations->cause_ns[any])
			any = cause;
		if (ns > own_ns && !cause_has_flag(cause, CAUSE_IS_EXTERNAL)) {
			own = cause;
			own_ns = ns;
		}
	}
	return own_ns ? own : any;
}

void run_lengths_add(struct run_lengths *lengths, const struct run_length *length, uint64_t weight)
{
	histogram_add_weighted(&lengths->wall, length->wall_ns, weight);
	histogram_add_weighted(&lengths->own, length->own_ns, weight);
	histogram_add_weighted(&lengths->lower, length->lower_ns, weight);
	histogram_add_weighted(&lengths->upper, length->upper_ns, weight);
}

void run_lengths_merge(struct run_lengths *sum, const struct run_lengths *lengths)
{
	histogram_merge(&sum->wall, &lengths->wall);
	histogram_merge(&sum->own, &lengths->own);
	histogram_merge(&sum->lower, &lengths->lower);
	histogram_merge(&sum->upper, &lengths->upper);
}

void run_lengths_clear(struct run_lengths *lengths)
{
	histogram_clear(&lengths->wall);
	histogram_clear(&lengths->own);
	histogram_clear(&lengths->lower);
	histogram_clear(&lengths->upper);
}

void run_stats_merge(struct run_stats *sum, const struct run_stats *stats, double scale)
{
	struct cause_durations *durations = &sum->durations;

	sum->run_count += stats->run_count;
	sum->sample_count += stats->sample_count;
	sum->waiting_count += stats->waiting_count;
	sum->excess_ns += stats->excess_ns;
	durations->total_ns += scale_ns(stats->durations.total_ns, scale);
	durations->requested_gc_ns += scale_ns(stats->durations.requested_gc_ns, scale);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		durations->cause_ns[cause] += scale_ns(stats->durations.cause_ns[cause], scale);
	merge_breakdown(&durations->parts, &stats->durations.parts, scale);
	run_lengths_merge(&sum->lengths, &stats->lengths);
	run_lengths_merge(&sum->partial_lengths, &stats->partial_lengths);
	sum->stateful_run_count += stats->stateful_run_count;
	sum->microtask_chain_count += stats->microtask_chain_count;
	sum->divisible_task_count += stats->divisible_task_count;
	sum->max_step_count = MAX(sum->max_step_count, stats->max_step_count);
	sum->child = stats->child ?: sum->child;
}

void run_stats_clear(struct run_stats *stats)
{
	run_lengths_clear(&stats->lengths);
	run_lengths_clear(&stats->partial_lengths);
}
