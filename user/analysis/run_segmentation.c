#include "analysis/run_segmentation.h"

#include "analysis/parameters.h"
#include "analysis/step_counter.h"

struct segmenter {
	struct timeline *timeline;
	const struct step *steps;
	uint64_t leave_ns;
	GArray *runs;
};

/* Consecutive steps, [first, end). */
struct step_range {
	guint first, end;
	uint64_t trigger_id;		/* of its callbacks, or 0 if unknown */
	const struct label_set *labels; /* of the latest step that has any */
	bool has_long_step;
	bool has_common_trigger; /* two timers or immediates were seen to share `trigger_id` */
};

static const struct sample *get_last_sample(const struct step *step)
{
	return &step->samples[step->sample_count - 1];
}

/* The predicates on a `step` look at the transition to it from the previous sampled step. */
static bool is_microtask(const struct step *step)
{
	const struct sample_event *before = &step->samples[-1].event,
				  *after = &step->samples->event;
	const struct frame_info *leaf = step->samples->leaf;
	/* The runtime calls a callback, whereas a promise's reaction is the root of its stack. */
	bool has_user_root = leaf && leaf->root && is_user_code(leaf->root);

	if (frame_get_stack_flags(leaf) & FRAME_RUNS_MICROTASKS)
		return true;
	/* The counter is of finished microtasks, so it does not show a callback's first one. */
	if (after->microtasks == before->microtasks)
		return has_user_root && before->callback_id && !after->callback_id &&
		       after->callbacks_created;
	return has_user_root || after->callback_id == before->callback_id;
}

static bool is_timer(const struct step *step)
{
	return frame_get_stack_flags(step->samples->leaf) & FRAME_RUNS_TIMERS;
}

/* Whether the loop has read from another of its ready descriptors. */
static bool serves_next_event(const struct segmenter *segmenter, const struct step *step)
{
	const struct sample_event *before = &step->samples[-1].event,
				  *after = &step->samples->event;
	/* What a wait before the capture returned is unknown. */
	uint64_t ready = segmenter->timeline->turn->turn.is_partial ? UINT32_MAX : after->ready;

	if (ready <= 1 || after->reads == before->reads || (is_timer(step) && is_timer(step - 1)))
		return false;
	if (!is_microtask(step))
		return true;
	/* A chain can read files itself. A descriptor takes at most one more read, for EAGAIN. */
	return after->reads - segmenter->steps->samples->event.reads <= 2 * ready &&
	       (ready != UINT32_MAX || after->callback_id != before->callback_id);
}

/* One event can resume several requests. Those whose steps are long get a run each. A short step
 * without labels may belong to any, because the kernel did not search for its request. */
static bool serves_next_request(const struct step_range *callback, const struct step *step)
{
	const struct label_set *labels = step_get_labels(step);
	bool is_long = step->upper_ns > parameters.max_step_ns;

	if (labels == callback->labels)
		return false;
	return labels && callback->labels ? is_long || callback->has_long_step
					  : is_long && callback->has_long_step;
}

/* Returns the step at `first` and the microtasks that follow it. */
static struct step_range find_callback(const struct segmenter *segmenter, guint first)
{
	const struct step *steps = segmenter->steps;
	struct step_range callback = {first, first};

	if (!(frame_get_stack_flags(steps[first].samples->leaf) & FRAME_RUNS_MICROTASKS))
		callback.trigger_id = steps[first].samples->event.trigger_id;
	do {
		callback.has_long_step |= steps[callback.end].upper_ns > parameters.max_step_ns;
		callback.labels = step_get_labels(&steps[callback.end]) ?: callback.labels;
	} while (++callback.end < segmenter->timeline->steps->len &&
		 is_microtask(&steps[callback.end]) &&
		 !serves_next_event(segmenter, &steps[callback.end]) &&
		 !serves_next_request(&callback, &steps[callback.end]));
	return callback;
}

/* Returns the callback at `first`, and those after it that can be in one burst with it. */
static struct step_range find_sequence(const struct segmenter *segmenter, guint first)
{
	struct step_range sequence = find_callback(segmenter, first);

	while (!sequence.has_long_step && sequence.end < segmenter->timeline->steps->len) {
		const struct step *step = &segmenter->steps[sequence.end];
		struct step_range next = find_callback(segmenter, sequence.end);
		bool has_triggers = sequence.trigger_id && next.trigger_id;

		if (next.has_long_step || serves_next_event(segmenter, step) ||
		    (has_triggers && sequence.trigger_id != next.trigger_id))
			break;
		sequence.has_common_trigger |= has_triggers && is_timer(step);
		sequence.trigger_id = sequence.trigger_id ?: next.trigger_id;
		sequence.end = next.end;
	}
	return sequence;
}

/* Native code can call back many times under one id, as a message port does. */
static guint count_repeated_calls(const struct step *step)
{
	guint pair_count = 0, call_count = 0;

	for (guint i = 1; i < step->sample_count; i++) {
		const struct sample_event *before = &step->samples[i - 1].event,
					  *after = &step->samples[i].event;

		if (!before->is_in_gc && !after->is_in_gc && !before->call && !after->call) {
			pair_count++;
			call_count += after->has_new_arguments;
		}
	}
	return call_count + 1 >= parameters.min_repeat_count && is_majority(call_count, pair_count)
		       ? call_count
		       : 0;
}

static struct run join_steps(const struct segmenter *segmenter, guint first, guint end)
{
	const struct step *steps = segmenter->steps;
	struct run run = {.steps = &steps[first],
			  .sampled_step_count = end - first,
			  .samples = steps[first].samples,
			  .first_interval = steps[first].first_interval,
			  .end_interval = steps[end - 1].end_interval};

	for (guint i = first; i < end; i++) {
		run.sample_count += steps[i].sample_count;
		run.lower_ns += steps[i].lower_ns;
	}
	run.upper_ns =
		timeline_sum_own_ns(segmenter->timeline, run.first_interval, run.end_interval);
	return run;
}

/* Sets `chain` and `step_count` if the run is mostly short steps, and enough of them. */
static void detect_chain(const struct segmenter *segmenter, const struct step_range *sequence,
			 struct run *run)
{
	uint64_t callback_count = 0, step_count = 1, microtask_count = 0, long_steps_ns = 0;

	for (guint i = sequence->first; i < sequence->end; i++) {
		const struct step *step = &segmenter->steps[i];
		guint call_count = count_repeated_calls(step);

		callback_count += call_count;
		step_count += call_count;
		if (step->upper_ns / (call_count + 1) > parameters.max_step_ns)
			long_steps_ns += step->upper_ns;
		if (i == sequence->first)
			continue;
		step_count++;
		callback_count += !is_microtask(step);
		/* A counter that could not be read is 0. */
		if (step->samples[-1].event.microtasks)
			microtask_count +=
				(uint32_t)subtract_saturating(step->samples->event.microtasks,
							      step->samples[-1].event.microtasks);
	}
	if (step_count < parameters.min_repeat_count || is_majority(long_steps_ns, run->upper_ns))
		return;
	/* Callbacks have microtasks of their own, so a minority of callbacks makes a burst. */
	bool is_burst = is_significant(callback_count, step_count - 1);

	run->chain = is_burst ? CAUSE_MANY_CALLBACKS : CAUSE_MICROTASKS;
	run->step_count = step_count;
	if (is_majority(run->lower_ns, run->upper_ns))
		return;
	if (is_burst || !microtask_count)
		microtask_count = step_counter_estimate_callbacks(run->samples, run->sample_count);
	run->step_count = MAX(step_count, microtask_count);
}

/* A request that makes progress sends something or schedules something. */
static bool shows_progress(const struct segmenter *segmenter, const struct step_range *sequence)
{
	guint progress_count = 0;

	for (guint i = sequence->first + 1; i < sequence->end; i++) {
		const struct sample *sample = segmenter->steps[i].samples;

		progress_count +=
			sample->event.written_bytes != sample[-1].event.written_bytes ||
			sample->event.callbacks_created != sample[-1].event.callbacks_created;
	}
	return is_significant(progress_count, sequence->end - sequence->first - 1);
}

/* Whether the recent ready events explain a chain: many requests' timers or continuations. */
static bool is_load(const struct segmenter *segmenter, const struct step_range *sequence,
		    const struct run *chain)
{
	const struct turn_event *turn = &segmenter->timeline->turn->turn;
	uint64_t event_count = MAX(turn->ready, turn->peak_ready);

	if (sequence->has_common_trigger ||
	    (chain->chain == CAUSE_MICROTASKS && !shows_progress(segmenter, sequence)))
		return false;
	/* The events behind a turn that began before the capture are unknown. A fault that short
	 * recurs, and is then observed whole. */
	if (turn->is_partial && !turn->is_ongoing && chain->upper_ns < parameters.stuck_ns)
		return true;
	if (event_count <= 1)
		return false;
	return chain->step_count / event_count <= parameters.steps_per_event ||
	       chain->upper_ns / event_count <= segmenter->leave_ns;
}

/* A chain's last sampled step is seldom its last step. Extends it over the unsampled time up to
 * `end_interval`, if that is about one sampling period. */
static void extend_chain(const struct timeline *timeline, struct run *chain, guint end_interval)
{
	const struct sample *last = &chain->samples[chain->sample_count - 1];

	if (chain->step_count <= 2ULL * chain->sample_count)
		return;
	uint64_t sampled_ns = step_counter_get_own_ns(chain->samples, last);
	uint64_t period_ns = MAX(last->at_ns - last[-1].at_ns, sampled_ns / chain->sample_count);
	uint64_t tail_ns = timeline_sum_own_ns(timeline, chain->end_interval, end_interval);

	if (tail_ns <= 2 * period_ns) {
		chain->end_interval = end_interval;
		chain->upper_ns += tail_ns;
	}
	chain->step_count = (uint64_t)MIN(
		(double)chain->step_count * MAX(compute_ratio(chain->upper_ns, sampled_ns), 1),
		UINT32_MAX);
}

static void add_run(const struct segmenter *segmenter, const struct run *run)
{
	const struct sample *running = NULL, *asleep = NULL, *latest = run->samples;

	for (guint i = run->first_interval; i < run->end_interval; i++) {
		struct interval *interval = timeline_get_interval(segmenter->timeline, i);

		interval->owner = OWNER_WORK;
		if (interval->sample) {
			latest = interval->sample;
			*(latest->event.call ? &asleep : &running) = latest;
		} else if (interval->activity == ACTIVITY_BLOCKED) {
			interval->sample = asleep;
		} else {
			interval->sample = is_own_time(interval) && running ? running : latest;
		}
	}
	g_array_append_vals(segmenter->runs, run, 1);
}

/* Under load, the steps of other requests can lie between two samples. */
static bool follows_directly(const struct step *step)
{
	return is_microtask(step) &&
	       step->samples->event.microtasks - get_last_sample(step - 1)->event.microtasks <=
		       parameters.steps_per_event;
}

static void add_separate_runs(const struct segmenter *segmenter, const struct step_range *sequence)
{
	for (guint first = sequence->first, next = first + 1; first < sequence->end;
	     first = next++) {
		while (next < sequence->end && next + 1 - first < parameters.min_repeat_count &&
		       follows_directly(&segmenter->steps[next]))
			next++;
		struct run run = join_steps(segmenter, first, next);

		add_run(segmenter, &run);
	}
}

void segment_turn(struct timeline *timeline, uint64_t leave_ns, GArray *runs)
{
	const struct step *steps = (const struct step *)timeline->steps->data;
	struct segmenter segmenter = {timeline, steps, leave_ns, runs};

	g_array_set_size(runs, 0);
	for (guint first = 0; first < timeline->steps->len;) {
		struct step_range sequence = find_sequence(&segmenter, first);
		struct run run = join_steps(&segmenter, first, sequence.end);

		first = sequence.end;
		detect_chain(&segmenter, &sequence, &run);
		if (run.chain && !is_load(&segmenter, &sequence, &run)) {
			extend_chain(timeline, &run,
				     first < timeline->steps->len ? steps[first].first_interval
								  : timeline->intervals->len);
			add_run(&segmenter, &run);
		} else if (sequence.has_long_step && !run.chain) {
			add_run(&segmenter, &run);
		} else {
			add_separate_runs(&segmenter, &sequence);
		}
	}
}
