#include "analysis/timeline.h"

/* The time that a thread has spent in each activity since its turn began. */
struct clocks {
	uint64_t ns[ACTIVITY_COUNT];
};

/* `cursor` is what the intervals so far sum to. It only advances, and never passes `end`. */
struct timeline_builder {
	struct timeline *timeline;
	struct clocks cursor, end;
};

void timeline_init(struct timeline *timeline)
{
	*timeline =
		(struct timeline){.intervals = g_array_new(FALSE, FALSE, sizeof(struct interval)),
				  .steps = g_array_new(FALSE, FALSE, sizeof(struct step))};
}

void timeline_clear(struct timeline *timeline)
{
	g_array_unref(timeline->intervals);
	g_array_unref(timeline->steps);
}

static struct clocks read_clocks(const struct event *turn, uint64_t at_ns,
				 const struct waits *waits)
{
	struct clocks clocks = {{[ACTIVITY_BLOCKED] = waits->blocked_ns,
				 [ACTIVITY_QUEUED] = waits->queued_ns,
				 [ACTIVITY_THROTTLED] = waits->throttled_ns,
				 [ACTIVITY_GIL_WAIT] = waits->gil_ns}};
	uint64_t remaining_ns = subtract_saturating(at_ns, turn->turn.start_ns + waits->stopped_ns);

	for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
		clocks.ns[activity] = MIN(clocks.ns[activity], remaining_ns);
		remaining_ns -= clocks.ns[activity];
	}
	clocks.ns[ACTIVITY_RUNNING] = remaining_ns;
	return clocks;
}

static struct clocks read_sample_clocks(const struct timeline *timeline,
					const struct sample *sample)
{
	return read_clocks(timeline->turn, sample->at_ns, &sample->event.waits);
}

/* Assigns the activity's time up to `until_ns` to `sample`. */
static void advance_cursor(struct timeline_builder *builder, enum thread_activity activity,
			   uint64_t until_ns, const struct sample *sample)
{
	uint64_t *cursor_ns = &builder->cursor.ns[activity];
	struct interval interval = {
		sample, subtract_saturating(MIN(until_ns, builder->end.ns[activity]), *cursor_ns),
		activity};

	if (!interval.ns)
		return;
	g_array_append_val(builder->timeline->intervals, interval);
	*cursor_ns += interval.ns;
}

static void add_unsampled(struct timeline_builder *builder, const struct clocks *until)
{
	for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
		advance_cursor(builder, activity, until->ns[activity], NULL);
}

/* Returns the first sample in [sample, end) that is asleep, or that is running; or NULL. */
static const struct sample *find_sample(const struct sample *sample, const struct sample *end,
					bool is_asleep)
{
	for (; sample < end; sample++)
		if ((sample->event.call != NULL) == is_asleep)
			return sample;
	return NULL;
}

/* Running time goes to the nearest running sample. Blocked time goes to the latest sleep, since a
 * sleep that the kernel's rate limit skipped is at a call site that was sampled before. */
static void add_sample(struct timeline_builder *builder, const struct sample *sample,
		       const struct sample *end, const struct clocks *step_end, bool has_running)
{
	const struct timeline *timeline = builder->timeline;
	bool is_asleep = sample->event.call;
	const struct sample *peer = find_sample(sample + 1, end, is_asleep);
	struct clocks now = read_sample_clocks(timeline, sample);
	struct clocks until = peer ? read_sample_clocks(timeline, peer) : *step_end;
	struct clocks next = peer == sample + 1 || sample + 1 == end
				     ? until
				     : read_sample_clocks(timeline, sample + 1);
	uint64_t running_ns = until.ns[ACTIVITY_RUNNING];

	if (!is_asleep || !has_running)
		advance_cursor(builder, ACTIVITY_RUNNING,
			       peer ? (now.ns[ACTIVITY_RUNNING] + running_ns) / 2 : running_ns,
			       sample);
	if (is_asleep) {
		advance_cursor(builder, ACTIVITY_BLOCKED, now.ns[ACTIVITY_BLOCKED], NULL);
		advance_cursor(builder, ACTIVITY_BLOCKED, until.ns[ACTIVITY_BLOCKED], sample);
	}
	advance_cursor(builder, ACTIVITY_QUEUED, next.ns[ACTIVITY_QUEUED], sample);
	advance_cursor(builder, ACTIVITY_THROTTLED, next.ns[ACTIVITY_THROTTLED], sample);
	advance_cursor(builder, ACTIVITY_GIL_WAIT, next.ns[ACTIVITY_GIL_WAIT], sample);
}

static void add_step(struct timeline_builder *builder, const struct sample *samples, guint count,
		     const struct mark *start, const struct run_end *end)
{
	struct timeline *timeline = builder->timeline;
	struct clocks start_clocks = read_clocks(timeline->turn, start->at_ns, &start->waits);
	struct clocks end_clocks = read_clocks(timeline->turn, end->mark.at_ns, &end->mark.waits);
	bool has_running = find_sample(samples, samples + count, false);

	add_unsampled(builder, &start_clocks);
	struct step step = {samples, count, timeline->intervals->len};

	for (guint i = 0; i < count; i++)
		add_sample(builder, &samples[i], samples + count, &end_clocks, has_running);
	add_unsampled(builder, &end_clocks);
	step.end_interval = timeline->intervals->len;
	step.upper_ns = timeline_sum_own_ns(timeline, step.first_interval, step.end_interval);
	step.lower_ns = MIN(end->held_ns, step.upper_ns);
	g_array_append_val(timeline->steps, step);
}

/* A step whose end the kernel did not report was still in progress at `limit`. */
static struct run_end select_end(const struct run_end *reported, const struct mark *limit,
				 const struct sample *first)
{
	if (reported->mark.at_ns)
		return *reported;
	return (struct run_end){*limit, subtract_saturating(limit->at_ns, first->at_ns)};
}

static struct timeline_builder start_builder(struct timeline *timeline, const struct event *turn)
{
	timeline->turn = turn;
	g_array_set_size(timeline->intervals, 0);
	g_array_set_size(timeline->steps, 0);
	return (struct timeline_builder){timeline,
					 .end = read_clocks(turn, turn->at_ns, &turn->turn.waits)};
}

void timeline_build_turn(struct timeline *timeline, const struct event *turn, const GArray *samples,
			 bool includes_wakeup)
{
	struct timeline_builder builder = start_builder(timeline, turn);
	const struct sample *all = (const struct sample *)samples->data;
	guint count = sample_buffer_count(samples, turn->turn.start_ns);
	struct mark turn_end = {turn->at_ns, turn->turn.waits};
	struct clocks wakeup = {{[ACTIVITY_QUEUED] = turn->turn.wake_waits.queued_ns,
				 [ACTIVITY_THROTTLED] = turn->turn.wake_waits.throttled_ns}};

	if (includes_wakeup)
		add_unsampled(&(struct timeline_builder){timeline, .end = wakeup}, &wakeup);
	for (guint first = 0, next = 1; first < count; first = next++) {
		while (next < count && all[next].event.step_serial == all[first].event.step_serial)
			next++;
		struct run_end end =
			next < count ? select_end(&all[next].event.previous_step,
						  &all[next].event.step_start, &all[first])
				     : select_end(&turn->turn.last_step, &turn_end, &all[first]);

		add_step(&builder, &all[first], next - first, &all[first].event.step_start, &end);
	}
	add_unsampled(&builder, &builder.end);
}

void timeline_build_task(struct timeline *timeline, const struct event *turn, const GArray *samples)
{
	struct timeline_builder builder = start_builder(timeline, turn);
	guint count = sample_buffer_count(samples, turn->turn.start_ns);

	if (count)
		add_step(&builder, (const struct sample *)samples->data, count, &(struct mark){0},
			 &(struct run_end){{turn->at_ns, turn->turn.waits}, UINT64_MAX});
	add_unsampled(&builder, &builder.end);
}

uint64_t timeline_sum_own_ns(const struct timeline *timeline, guint first, guint end)
{
	uint64_t own_ns = 0;

	for (guint i = first; i < end; i++)
		if (is_own_time(timeline_get_interval(timeline, i)))
			own_ns += timeline_get_interval(timeline, i)->ns;
	return own_ns;
}
