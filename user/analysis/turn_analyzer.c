#include "analysis/turn_analyzer.h"

#include "analysis/excluded_turns.h"
#include "analysis/lock_holder.h"
#include "analysis/parameters.h"
#include "analysis/run_evidence.h"

struct turn_analysis {
	struct turn_context *context;
	const struct thread_state *loop;
	const struct event *turn;
	const struct turn_output *output;

	struct stall stall;
	double excess_share;	/* of each part of the stall; 0 if the turn is within the budget */
	uint64_t mean_event_ns; /* the untimed own time, per ready event */
	uint64_t largest_part_ns;
};

/* A run's work, its pauses, or the turn's time of one cause. Its stacks are in the context. */
struct turn_part {
	const struct run *run; /* NULL for the last kind */
	struct cluster_key key;
	struct cause_durations durations;
	struct run_length length;
};

static uint64_t get_budget_ns(const struct turn_analysis *analysis)
{
	return analysis->context->costs->budget_ns;
}

/* Without callback boundaries, a step that may be many short callbacks is not one long one. */
static bool hides_short_callbacks(const struct turn_analysis *analysis, const struct run *run)
{
	uint32_t count = run->samples->event.hidden_callbacks;

	return count > 1 && run->upper_ns / count <= analysis->context->costs->leave_ns;
}

/* A run's boundaries are interpolated, so a significant share of it must have been observed. */
static bool is_timed(const struct turn_analysis *analysis, const struct run *run)
{
	return !hides_short_callbacks(analysis, run) &&
	       (run->chain || is_significant(run->lower_ns, run->upper_ns));
}

static bool is_partial(const struct turn_analysis *analysis, const struct run *run)
{
	const struct turn_event *turn = &analysis->turn->turn;

	return (turn->is_partial && (!run || run == turn_context_get_run(analysis->context, 0))) ||
	       (analysis->stall.is_ongoing &&
		(!run || run->end_interval == analysis->context->timeline.intervals->len));
}

static uint64_t estimate_mean_event_ns(const struct turn_analysis *analysis)
{
	const struct turn_context *context = analysis->context;
	const struct turn_event *turn = &analysis->turn->turn;
	uint64_t own_ns =
		timeline_sum_own_ns(&context->timeline, 0, context->timeline.intervals->len);
	uint64_t event_count = MAX(MAX(turn->ready, turn->peak_ready), context->runs->len);

	for (guint i = 0; i < context->runs->len; i++) {
		if (is_timed(analysis, turn_context_get_run(context, i))) {
			own_ns -= turn_context_get_run(context, i)->upper_ns;
			event_count--;
		}
	}
	return own_ns / MAX(event_count, 1);
}

static void add_run_stats(struct run_stats *stats, const struct turn_part *part)
{
	const struct run *run = part->run;

	/* Blocked time is measured, so it is as good evidence as a sample every millisecond. */
	stats->sample_count += run->sample_count + part->durations.parts.blocked_ns / NS_PER_MS;
	stats->stateful_run_count += run_shows_state(run, part->key.culprit);
	stats->microtask_chain_count += run->chain == CAUSE_MICROTASKS;
	stats->max_step_count = MAX(stats->max_step_count, run->step_count);
	stats->child = run_find_child(run) ?: stats->child;
}

/* A stall goes to its largest part, except that a wait for a CPU never displaces a long run. */
static bool explains_stall(const struct turn_analysis *analysis, const struct turn_part *part)
{
	const struct run_cluster *current = analysis->stall.cluster;
	uint64_t total_ns = part->durations.total_ns;

	if (analysis->stall.ns <= get_budget_ns(analysis) || total_ns <= analysis->largest_part_ns)
		return false;
	if (cause_get_class(part->key.cause) == CLASS_CPU_WAIT && current &&
	    current->key.class == RUN_OVER_BUDGET)
		return false;
	return part->key.class == RUN_OVER_BUDGET ||
	       (part->key.class == RUN_WITHIN_BUDGET && is_majority(total_ns, analysis->stall.ns));
}

static void attribute_stall(struct turn_analysis *analysis, const struct turn_part *part,
			    struct run_cluster *cluster)
{
	struct stall_notice *notice = analysis->output->notice;

	analysis->largest_part_ns = part->durations.total_ns;
	analysis->stall.cluster = cluster;
	if (!notice)
		return;
	notice->culprit = part->key.culprit;
	notice->cause = cause_durations_select(&part->durations);
	notice->example = attribution_find_example(profile_from_array(analysis->context->durations),
						   notice->culprit, notice->cause);
	notice->child = run_find_child(part->run);
}

static void add_part(struct turn_analysis *analysis, struct turn_part *part)
{
	struct loop_totals *totals = analysis->output->totals;
	struct profile profile = profile_from_array(analysis->context->durations);
	bool is_over_budget = part->key.class == RUN_OVER_BUDGET;
	uint64_t total_ns = part->durations.total_ns;

	part->key.thread = analysis->loop;
	if (!part->key.is_pause)
		part->key.culprit = turn_context_find_culprit(analysis->context, analysis->loop);
	if (part->key.is_pause || is_over_budget)
		part->key.cause = cause_durations_select(&part->durations);
	if (!part->key.is_pause && is_over_budget) {
		part->key.line = attribution_find_line(profile, part->key.culprit);
		part->key.labels = run_find_labels(part->run);
		totals->long_run_count++;
		for (guint i = 0; i < profile.count; i++)
			totals->long_run_flags |= frame_get_stack_flags(profile.durations[i].leaf);
	}
	struct run_cluster *cluster =
		aggregator_add_profile(analysis->output->aggregator, &part->key, profile);
	struct run_stats *stats = &cluster->stats;

	run_stats_merge(stats, &(struct run_stats){.run_count = 1, .durations = part->durations},
			1);
	/* Short runs are sampled in proportion to their time, and weighted likewise. */
	run_lengths_add(is_over_budget && is_partial(analysis, part->run) ? &stats->partial_lengths
									  : &stats->lengths,
			&part->length, is_over_budget ? 1 : total_ns / NS_PER_US + 1);
	if (!part->key.is_pause)
		add_run_stats(stats, part);
	if (is_over_budget)
		stats->excess_ns += scale_ns(total_ns, analysis->excess_share);
	*(part->key.class == RUN_SAMPLED_ONLY ? &totals->sampled_ns : &totals->measured_ns) +=
		total_ns;
	if (explains_stall(analysis, part))
		attribute_stall(analysis, part, cluster);
}

static void add_excess(const struct turn_analysis *analysis, enum cause_class class, uint64_t ns)
{
	analysis->output->totals->excess_ns[class] += scale_ns(ns, analysis->excess_share);
}

/* Turns a part that could not be timed into the running time that its samples represent. */
static void add_sampled_part(struct turn_analysis *analysis, struct turn_part *part,
			     enum interval_owner owner)
{
	const struct run *run = part->run;
	uint64_t weight_ns = 0;

	for (guint i = 0; i < run->sample_count; i++)
		weight_ns += run->samples[i].event.weight_ns;
	uint64_t whole_ns = timeline_sum_own_ns(&analysis->context->timeline, run->first_interval,
						run->end_interval);

	part->key.class = RUN_SAMPLED_ONLY;
	part->length.wall_ns = part->length.own_ns;
	part->durations =
		turn_context_collect(analysis->context, run->first_interval, run->end_interval,
				     owner, compute_ratio(weight_ns, whole_ns));
	if (part->durations.total_ns)
		add_part(analysis, part);
}

static uint64_t sum_cpu_wait_ns(const struct turn_analysis *analysis, const struct run *run)
{
	uint64_t wait_ns = 0;

	for (guint i = run->first_interval; i < run->end_interval; i++) {
		const struct interval *interval =
			timeline_get_interval(&analysis->context->timeline, i);

		wait_ns += interval->owner == OWNER_SCHEDULER ? interval->ns : 0;
	}
	return wait_ns;
}

static void change_owner(const struct turn_analysis *analysis, const struct run *run,
			 enum interval_owner old_owner, enum interval_owner new_owner)
{
	for (guint i = run->first_interval; i < run->end_interval; i++) {
		struct interval *interval = timeline_get_interval(&analysis->context->timeline, i);

		if (interval->owner == old_owner)
			interval->owner = new_owner;
	}
}

static void add_untimed_part(struct turn_analysis *analysis, struct turn_part *part,
			     enum interval_owner owner)
{
	struct run_length *length = &part->length;

	if (hides_short_callbacks(analysis, part->run)) {
		length->lower_ns = 0;
		length->own_ns /= part->run->samples->event.hidden_callbacks;
	} else {
		length->own_ns = CLAMP(analysis->mean_event_ns, length->lower_ns, length->upper_ns);
	}
	if (length->own_ns > get_budget_ns(analysis)) {
		change_owner(analysis, part->run, owner, OWNER_NONE);
		return;
	}
	add_excess(analysis, CLASS_LOAD, part->durations.total_ns);
	add_sampled_part(analysis, part, owner);
}

static bool dominates_stall(const struct turn_analysis *analysis, uint64_t ns)
{
	return analysis->excess_share > 0 &&
	       (ns > get_budget_ns(analysis) || is_majority(ns, analysis->stall.ns));
}

static void add_run_part(struct turn_analysis *analysis, const struct run *run,
			 enum interval_owner owner)
{
	bool is_pause = owner == OWNER_PAUSE;
	struct turn_part part = {run, .key.is_pause = is_pause};

	part.durations = turn_context_collect(analysis->context, run->first_interval,
					      run->end_interval, owner, 1);
	uint64_t total_ns = part.durations.total_ns;

	if (!total_ns)
		return;
	if (is_pause)
		part.length =
			(struct run_length){total_ns, total_ns, run->pause_lower_ns, total_ns};
	else
		part.length =
			(struct run_length){total_ns, run->upper_ns, run->lower_ns, run->upper_ns};
	if (is_pause ? !run->pause_lower_ns : !is_timed(analysis, run)) {
		add_untimed_part(analysis, &part, owner);
		return;
	}
	bool is_over_budget = is_pause ? dominates_stall(analysis, total_ns)
				       : run->upper_ns > get_budget_ns(analysis);

	if (is_over_budget && !is_pause)
		part.length.wall_ns += sum_cpu_wait_ns(analysis, run);
	part.key.class = is_over_budget ? RUN_OVER_BUDGET : RUN_WITHIN_BUDGET;
	add_excess(analysis, is_over_budget ? CLASS_CODE : CLASS_LOAD, total_ns);
	add_part(analysis, &part);
}

/* A run over the budget includes its waits for a CPU, unless they are most of it. */
static void separate_cpu_waits(const struct turn_analysis *analysis)
{
	const struct turn_context *context = analysis->context;

	for (guint i = 0; i < context->timeline.intervals->len; i++) {
		struct interval *interval = timeline_get_interval(&context->timeline, i);

		if (cause_get_class(interval->cause) == CLASS_CPU_WAIT)
			interval->owner = OWNER_SCHEDULER;
	}
	for (guint i = 0; i < context->runs->len; i++) {
		const struct run *run = turn_context_get_run(context, i);

		if (run->upper_ns > get_budget_ns(analysis) && is_timed(analysis, run) &&
		    sum_cpu_wait_ns(analysis, run) <= run->upper_ns)
			change_owner(analysis, run, OWNER_SCHEDULER, OWNER_WORK);
	}
}

/* The kernel samples every run that approaches the budget, and some of the others. So unsampled
 * time is load if there were enough events to share it, and about the usual number of samples. */
static bool is_load(const struct turn_analysis *analysis, uint64_t unsampled_ns)
{
	const GArray *samples = analysis->loop->samples;
	guint sample_count = sample_buffer_count(samples, analysis->turn->turn.start_ns);
	uint64_t event_count = MAX(analysis->turn->turn.ready, 1);

	if (unsampled_ns <= get_budget_ns(analysis))
		return true;
	if (sample_count) {
		uint32_t step_count = sample_buffer_get_last(samples)->event.step_serial -
				      g_array_index(samples, struct sample, 0).event.step_serial;

		event_count = MAX(event_count, step_count);
	}
	return unsampled_ns / event_count <= get_budget_ns(analysis) &&
	       unsampled_ns / (sample_count + 1) <= parameters.max_sample_gap_ns;
}

/* Adds the time of a stall that is in no run. */
static void add_remainder(struct turn_analysis *analysis, enum interval_owner owner)
{
	struct turn_context *context = analysis->context;
	struct turn_part part = {.key = {.class = RUN_OVER_BUDGET, .is_pause = true}};

	for (guint i = 0; owner == OWNER_NONE && i < context->timeline.intervals->len; i++)
		if (timeline_get_interval(&context->timeline, i)->owner == OWNER_NONE)
			timeline_get_interval(&context->timeline, i)->cause = CAUSE_UNKNOWN;
	part.durations =
		turn_context_collect(context, 0, context->timeline.intervals->len, owner, 1);
	uint64_t total_ns = part.durations.total_ns;

	if (owner == OWNER_NONE && is_load(analysis, total_ns)) {
		add_excess(analysis, CLASS_LOAD, total_ns);
		return;
	}
	add_excess(analysis, owner == OWNER_NONE ? CLASS_CODE : CLASS_CPU_WAIT, total_ns);
	part.length = (struct run_length){total_ns, total_ns, total_ns, total_ns};
	if (!dominates_stall(analysis, total_ns))
		return;
	if (cause_durations_select(&part.durations) == CAUSE_GIL &&
	    lock_holder_collect(context, analysis->loop, total_ns))
		part.key.culprit = turn_context_find_culprit(context, analysis->loop);
	add_part(analysis, &part);
}

static void add_stall(struct turn_analysis *analysis)
{
	struct turn_context *context = analysis->context;
	struct loop_totals *totals = analysis->output->totals;
	struct stall *stall = &analysis->stall;

	add_remainder(analysis, OWNER_SCHEDULER);
	add_remainder(analysis, OWNER_NONE);
	stall->parts =
		turn_context_collect(context, 0, context->timeline.intervals->len, OWNER_ANY, 1)
			.parts;
	aggregator_add_stall(analysis->output->aggregator, stall,
			     profile_from_array(context->durations));
	if (stall->cluster)
		stall->cluster->stats.waiting_count += stall->waiting_count;
	totals->stall_count++;
	totals->stalled_ns += stall->ns;
	totals->gc_ns += stall->parts.gc_ns;
	totals->longest_stall_ns = MAX(totals->longest_stall_ns, stall->ns);
	if (analysis->output->notice)
		analysis->output->notice->stall = *stall;
}

static struct stall describe_turn(const struct timeline *timeline, const struct thread_state *loop)
{
	const struct turn_event *turn = &timeline->turn->turn;
	struct stall stall = {.thread = loop,
			      .ready = turn->ready,
			      .waiting_count = turn->waiting_count,
			      .is_partial = turn->is_partial,
			      .is_ongoing = turn->is_ongoing || turn->is_last};

	for (guint i = 0; i < timeline->intervals->len; i++)
		stall.ns += timeline_get_interval(timeline, i)->ns;
	stall.start_ns =
		subtract_saturating(turn->start_ns, stall.ns - get_turn_length_ns(timeline->turn));
	return stall;
}

static void add_stopped_time(struct loop_totals *totals, uint64_t stopped_ns, uint64_t budget_ns)
{
	totals->stopped_ns += stopped_ns;
	totals->longest_stop_ns = MAX(totals->longest_stop_ns, stopped_ns);
	totals->excess_ns[CLASS_STOPPED] += subtract_saturating(stopped_ns, budget_ns);
}

/* Whether another thread was serving the loop for most of the turn. */
static bool is_off_loop(const struct timeline *timeline)
{
	uint64_t off_loop_ns = 0;

	for (guint i = 0; i < timeline->intervals->len; i++) {
		const struct interval *interval = timeline_get_interval(timeline, i);

		if (interval->sample && interval->sample->leaf &&
		    interval->sample->leaf->is_off_loop)
			off_loop_ns += interval->ns;
	}
	return off_loop_ns && is_majority(off_loop_ns, get_turn_length_ns(timeline->turn));
}

bool analyze_turn(struct turn_context *context, const struct thread_state *loop,
		  const struct event *turn, const struct turn_output *output)
{
	uint64_t budget_ns = context->costs->budget_ns;

	add_stopped_time(output->totals, turn->turn.waits.stopped_ns, budget_ns);
	turn_context_load(context, loop, turn);
	if (start_up_add_turn(output->start_up, context, loop) || is_idle_turn(context, loop) ||
	    is_off_loop(&context->timeline))
		return false;
	struct turn_analysis analysis = {context, loop, turn, output,
					 describe_turn(&context->timeline, loop)};

	analysis.excess_share =
		compute_ratio(subtract_saturating(analysis.stall.ns, budget_ns), analysis.stall.ns);
	analysis.mean_event_ns = estimate_mean_event_ns(&analysis);
	separate_cpu_waits(&analysis);
	for (guint i = 0; i < context->runs->len; i++) {
		add_run_part(&analysis, turn_context_get_run(context, i), OWNER_WORK);
		add_run_part(&analysis, turn_context_get_run(context, i), OWNER_PAUSE);
	}
	if (analysis.stall.ns > budget_ns)
		add_stall(&analysis);
	return true;
}
