#include "analysis/cause_classifier.h"

#include "analysis/parameters.h"
#include "rules/system_rules.h"

/* Consecutive intervals of one cause, [first, end). */
struct episode {
	guint first, end;
	uint64_t ns;
	uint64_t running_ns;
	uint32_t stack_flags;
	const struct sample *first_sample, *last_sample;
};

static bool is_collecting(const struct sample *sample)
{
	uint32_t flags = frame_get_annotation(sample->leaf).flags;

	/* V8 runs some finalizers in a task of their own, with its flag clear. */
	return sample->event.is_in_gc || flags & FRAME_IS_MAJOR_GC ||
	       (flags & FRAME_AWAITS_GC && sample->event.call && sample->event.call->syscall);
}

static bool is_page_fault(const struct sample *sample)
{
	return sample->event.call && !sample->event.call->syscall;
}

/* Only native code can map a file and read it. A script's page faults follow memory reclaim. */
static bool is_mapped_read(const struct sample *sample)
{
	const struct frame_info *frame = sample->leaf ? sample->leaf->user_frame : NULL;

	return frame && frame->function->function->flags & FUNCTION_NATIVE &&
	       sample->event.call->reason == WAIT_DISK;
}

static enum cause classify_sleep(const struct sample *sample)
{
	struct frame_annotation annotation = frame_get_annotation(sample->leaf);
	enum cause cause = system_rules_get_sleep_cause(sample->event.call);

	if (is_page_fault(sample) && is_mapped_read(sample))
		return CAUSE_SYNC_IO;
	if (cause == CAUSE_LOCK && annotation.cause != CAUSE_LOCK &&
	    annotation.cause != CAUSE_SLEEP && annotation.flags & FRAME_SHARES_LOCKS)
		return CAUSE_HOUSEKEEPING;
	if (cause != CAUSE_HOUSEKEEPING && cause_has_flag(annotation.cause, CAUSE_IS_WAIT))
		return annotation.cause;
	return cause;
}

static enum cause classify_interval(const struct interval *interval)
{
	const struct sample *sample = interval->sample;

	if (interval->activity == ACTIVITY_THROTTLED)
		return CAUSE_THROTTLED;
	if (interval->activity == ACTIVITY_GIL_WAIT)
		return CAUSE_GIL;
	/* A collecting thread waits for the collector's helper threads, and competes with them. */
	if (sample && is_collecting(sample))
		return CAUSE_GC;
	if (interval->activity == ACTIVITY_QUEUED)
		return CAUSE_CPU_WAIT;
	if (!sample)
		return CAUSE_UNKNOWN;
	return sample->event.call ? classify_sleep(sample)
				  : frame_get_annotation(sample->leaf).cause;
}

void classify_intervals(struct timeline *timeline)
{
	for (guint i = 0; i < timeline->intervals->len; i++) {
		struct interval *interval = timeline_get_interval(timeline, i);

		interval->cause = classify_interval(interval);
	}
}

/* Finds the run's next episode of `cause` after `*episode`. A wait for a CPU does not end one. */
static bool find_next_episode(const struct timeline *timeline, const struct run *run,
			      enum cause cause, struct episode *episode)
{
	guint index = MAX(episode->end, run->first_interval);

	while (index < run->end_interval && timeline_get_interval(timeline, index)->cause != cause)
		index++;
	*episode = (struct episode){index, index};
	for (; episode->end < run->end_interval; episode->end++) {
		const struct interval *interval = timeline_get_interval(timeline, episode->end);

		if (interval->cause == cause) {
			episode->ns += interval->ns;
			episode->running_ns +=
				interval->activity == ACTIVITY_RUNNING ? interval->ns : 0;
			episode->first_sample = episode->first_sample ?: interval->sample;
			episode->last_sample = interval->sample;
			episode->stack_flags |= frame_get_stack_flags(interval->sample->leaf);
		} else if (is_own_time(interval) && interval->cause != CAUSE_UNKNOWN) {
			break;
		}
	}
	return episode->ns;
}

static struct episode find_longest_episode(const struct timeline *timeline, const struct run *run,
					   enum cause cause)
{
	struct episode episode = {0}, longest = {0};

	while (find_next_episode(timeline, run, cause, &episode))
		if (episode.ns > longest.ns)
			longest = episode;
	return longest;
}

static void replace_cause(struct timeline *timeline, const struct run *run, enum cause old_cause,
			  enum cause new_cause)
{
	for (guint i = run->first_interval; i < run->end_interval; i++)
		if (timeline_get_interval(timeline, i)->cause == old_cause)
			timeline_get_interval(timeline, i)->cause = new_cause;
}

/* The kernel's work for a series of page faults shows as running time between their sleeps. */
static void classify_fault_handling(struct timeline *timeline, const struct run *run)
{
	const struct sample *last = &run->samples[run->sample_count - 1];

	for (guint i = run->first_interval; i < run->end_interval; i++) {
		struct interval *interval = timeline_get_interval(timeline, i);
		const struct sample *sample = interval->sample;

		if (interval->activity == ACTIVITY_RUNNING && interval->cause != CAUSE_GC &&
		    sample > run->samples && sample < last && is_page_fault(sample - 1) &&
		    is_page_fault(sample + 1))
			interval->cause = classify_sleep(sample - 1);
	}
}

/* Under the rate limit, a run can have one sample. That shows that a collection was running, but
 * not that it ran for a whole stall: only the time between its samples is observed, and its waits.
 */
static bool has_evidence_of_length(const struct episode *episode, uint64_t budget_ns)
{
	uint64_t sampled_ns = episode->last_sample->at_ns - episode->first_sample->at_ns;

	return episode->running_ns <= budget_ns || is_significant(sampled_ns, episode->running_ns);
}

/* A run that sets off many minor collections allocates that much itself. A major collection, a
 * single one, or one that stops every thread could have interrupted any function. */
static void mark_collections(struct timeline *timeline, const struct run *run, uint64_t budget_ns)
{
	struct episode episode = {0}, longest = find_longest_episode(timeline, run, CAUSE_GC);

	while (longest.ns && find_next_episode(timeline, run, CAUSE_GC, &episode)) {
		bool is_requested = episode.stack_flags & FRAME_FORCES_GC;
		bool is_incidental = (episode.first == longest.first &&
				      has_evidence_of_length(&episode, budget_ns)) ||
				     episode.stack_flags & (FRAME_IS_MAJOR_GC | FRAME_AWAITS_GC);

		for (guint i = episode.first; i < episode.end; i++) {
			struct interval *interval = timeline_get_interval(timeline, i);

			if (interval->cause != CAUSE_GC)
				continue;
			interval->is_requested = is_requested;
			if (!is_requested && is_incidental)
				interval->owner = OWNER_PAUSE;
		}
	}
}

/* Pauses are taken out of a run only if they are most of it, so that a long run keeps the length
 * that the program itself would measure. */
static void separate_pauses(struct timeline *timeline, struct run *run)
{
	uint64_t pause_ns = 0, observed_ns = 0;
	bool follows_work = false;

	for (guint i = run->first_interval; i < run->end_interval; i++) {
		struct interval *interval = timeline_get_interval(timeline, i);

		if (interval->cause == CAUSE_HOUSEKEEPING || interval->cause == CAUSE_UNKNOWN)
			interval->owner = OWNER_PAUSE;
		if (!is_own_time(interval))
			continue;
		bool is_work = interval->owner == OWNER_WORK;

		pause_ns += is_work ? 0 : interval->ns;
		/* Next to a pause, a sample's interval can be mostly that pause. */
		observed_ns += follows_work && is_work ? interval->ns : 0;
		follows_work = is_work;
	}
	if (is_majority(pause_ns, run->upper_ns)) {
		run->upper_ns -= pause_ns;
		run->pause_lower_ns = subtract_saturating(run->lower_ns, run->upper_ns);
		run->lower_ns = MIN(run->lower_ns, observed_ns);
		run->chain = CAUSE_CPU;
		return;
	}
	for (guint i = run->first_interval; i < run->end_interval; i++)
		timeline_get_interval(timeline, i)->owner = OWNER_WORK;
}

void classify_run(struct timeline *timeline, struct run *run, uint64_t budget_ns)
{
	classify_fault_handling(timeline, run);
	mark_collections(timeline, run, budget_ns);
	separate_pauses(timeline, run);
	/* Many short matches are ordinary work, which can be sliced between them. */
	if (!is_majority(find_longest_episode(timeline, run, CAUSE_REGEX).ns, run->upper_ns))
		replace_cause(timeline, run, CAUSE_REGEX, CAUSE_CPU);
	if (run->chain)
		replace_cause(timeline, run, CAUSE_CPU, run->chain);
}
