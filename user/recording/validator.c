#include "recording/validator.h"

enum { MAX_EARLY_EVENT_COUNT = 65536 };
/* In the year 2116. */
#define MAX_UNIX_NS (1ULL << 62)

static void require(struct validator *validator, bool condition, const char *error)
{
	if (!condition && !validator->error)
		validator->error = error;
}

static void check_timestamp(struct validator *validator, uint64_t at_ns)
{
	require(validator,
		at_ns < MAX_TIMESTAMP_NS && at_ns + MAX_CAPTURE_NS >= validator->begin_ns &&
			at_ns <= validator->begin_ns + MAX_CAPTURE_NS,
		"a timestamp is above 2^60 ns, or more than 400 days from the start");
}

/* Returns `start_ns`, corrected for clock skew. */
static uint64_t check_start(struct validator *validator, uint64_t start_ns, uint64_t end_ns)
{
	check_timestamp(validator, start_ns);
	require(validator, start_ns <= end_ns + MAX_CLOCK_SKEW_NS,
		"a turn or a step starts after the event that reports it");
	return MIN(start_ns, end_ns);
}

/* Returns `duration_ns`, corrected for clock skew. */
static uint64_t check_duration(struct validator *validator, uint64_t duration_ns)
{
	if (duration_ns <= MAX_CAPTURE_NS)
		return duration_ns;
	require(validator, -duration_ns <= MAX_CLOCK_SKEW_NS, "a duration exceeds 400 days");
	return 0;
}

static void check_counter(struct validator *validator, uint64_t count)
{
	require(validator, count <= MAX_CAPTURE_NS, "a counter is out of range");
}

/* `amount` has been checked. */
static void add_to_sum(struct validator *validator, uint64_t amount)
{
	validator->sum += amount;
	require(validator, validator->sum <= MAX_RECORDING_SUM,
		"the sum of its durations and counts exceeds 2^62");
}

static void check_waits(struct validator *validator, struct waits *waits)
{
	/* The usual case, with one comparison. */
	if ((waits->blocked_ns | waits->queued_ns | waits->throttled_ns | waits->stopped_ns |
	     waits->gil_ns) <= MAX_CAPTURE_NS)
		return;
	waits->blocked_ns = check_duration(validator, waits->blocked_ns);
	waits->queued_ns = check_duration(validator, waits->queued_ns);
	waits->throttled_ns = check_duration(validator, waits->throttled_ns);
	waits->stopped_ns = check_duration(validator, waits->stopped_ns);
	waits->gil_ns = check_duration(validator, waits->gil_ns);
}

static void check_mark(struct validator *validator, struct mark *mark, uint64_t at_ns)
{
	if (mark->at_ns)
		mark->at_ns = check_start(validator, mark->at_ns, at_ns);
	check_waits(validator, &mark->waits);
}

static void check_step_end(struct validator *validator, struct run_end *end, uint64_t at_ns)
{
	check_mark(validator, &end->mark, at_ns);
	end->held_ns = check_duration(validator, end->held_ns);
}

static void check_histogram(struct validator *validator, struct histogram *histogram)
{
	histogram->total_ns = check_duration(validator, histogram->total_ns);
	histogram->max_ns = check_duration(validator, histogram->max_ns);
	require(validator, histogram->min_ns <= histogram->max_ns,
		"a histogram's minimum exceeds its maximum");
	add_to_sum(validator, histogram->total_ns + histogram->count);
}

static void check_begin(struct validator *validator, struct event *event)
{
	struct costs *costs = &event->begin.costs;

	require(validator, (uint64_t)event->begin.unix_ns < MAX_UNIX_NS,
		"the start date is out of range");
	/* Options can set these to any duration. */
	costs->budget_ns = MIN(costs->budget_ns, MAX_CAPTURE_NS);
	costs->leave_ns = MIN(costs->leave_ns, MAX_CAPTURE_NS);
	costs->worker_start_ns = MIN(costs->worker_start_ns, MAX_CAPTURE_NS);
	costs->yield_ns = MIN(costs->yield_ns, MAX_CAPTURE_NS);
	costs->hand_off_ns = MIN(costs->hand_off_ns, MAX_CAPTURE_NS);
	costs->process_start_ns = MIN(costs->process_start_ns, MAX_CAPTURE_NS);
}

static void check_thread(struct validator *validator, struct event *event)
{
	event->identity.start_up_ns = check_duration(validator, event->identity.start_up_ns);
}

static void check_totals(struct validator *validator, struct event *event)
{
	struct totals_event *totals = &event->totals;

	check_histogram(validator, &totals->turns);
	check_counter(validator, totals->ready);
	add_to_sum(validator, totals->ready);
	totals->queued_ns = check_duration(validator, totals->queued_ns);
	totals->throttled_ns = check_duration(validator, totals->throttled_ns);
}

static void check_callbacks(struct validator *validator, struct event *event)
{
	struct callbacks_event *callbacks = &event->callbacks;

	check_histogram(validator, &callbacks->lengths);
	for (int phase = 0; phase < PHASES; phase++) {
		callbacks->phase_ns[phase] = check_duration(validator, callbacks->phase_ns[phase]);
		check_counter(validator, callbacks->phase_callbacks[phase]);
	}
}

static void check_sample(struct validator *validator, struct event *event)
{
	struct sample_event *sample = &event->sample;

	if (sample->turn_start_ns)
		sample->turn_start_ns = check_start(validator, sample->turn_start_ns, event->at_ns);
	sample->weight_ns = check_duration(validator, sample->weight_ns);
	add_to_sum(validator, sample->weight_ns);
	check_waits(validator, &sample->waits);
	check_mark(validator, &sample->step_start, event->at_ns);
	check_step_end(validator, &sample->previous_step, event->at_ns);
}

static void check_turn(struct validator *validator, struct event *event)
{
	struct turn_event *turn = &event->turn;

	turn->start_ns = check_start(validator, turn->start_ns, event->at_ns);
	uint64_t length_ns = check_duration(validator, event->at_ns - turn->start_ns);

	add_to_sum(validator, turn->is_ongoing ? 0 : length_ns);
	check_waits(validator, &turn->waits);
	check_waits(validator, &turn->wake_waits);
	check_step_end(validator, &turn->last_step, event->at_ns);
}

static void check_cpu_holder(struct validator *validator, struct event *event)
{
	event->cpu_holder.wait_ns = check_duration(validator, event->cpu_holder.wait_ns);
	add_to_sum(validator, event->cpu_holder.wait_ns);
}

static void check_text(struct validator *validator, struct event *event)
{
	require(validator, event->text, "a note or a child process has no text");
}

static void check_tick(struct validator *validator, struct event *event)
{
	const struct drop_counters *lost = &event->tick.lost;
	const uint64_t counts[] = {lost->dropped_events,  lost->dropped_threads,
				   lost->thinned_samples, lost->unnamed_samples,
				   lost->samples,	  lost->script_frames,
				   lost->unnamed_frames,  event->tick.collector_cpu_ns};

	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		check_counter(validator, counts[i]);
	require(validator, event->at_ns >= validator->tick_ns,
		"a tick precedes the start or the previous tick");
	validator->tick_ns = event->at_ns;
	validator->has_ended |= event->kind == EVENT_END;
}

/* Attaching emits these kinds, and a file can have them in their original order. */
static bool can_precede_begin(const struct event *event)
{
	return event->kind == EVENT_NOTE || event->kind == EVENT_POOL_PROBES;
}

static void check_and_emit(struct validator *validator, struct event *event)
{
	static void (*const checks[EVENT_KIND_COUNT])(struct validator *, struct event *) = {
		[EVENT_BEGIN] = check_begin,
		[EVENT_THREAD] = check_thread,
		[EVENT_TOTALS] = check_totals,
		[EVENT_CALLBACKS] = check_callbacks,
		[EVENT_SAMPLE] = check_sample,
		[EVENT_TURN] = check_turn,
		[EVENT_CHILD] = check_text,
		[EVENT_NOTE] = check_text,
		[EVENT_TICK] = check_tick,
		[EVENT_END] = check_tick,
		[EVENT_CPU_HOLDER] = check_cpu_holder,
	};

	if (event->at_ns || event->kind != EVENT_NOTE)
		check_timestamp(validator, event->at_ns);
	if (checks[event->kind])
		checks[event->kind](validator, event);
	if (!validator->error)
		emit(validator->sink, event);
}

static void forward_begin(struct validator *validator, struct event *event)
{
	const GArray *early_events = validator->early_events;

	require(validator, !validator->has_begun, "it has a second begin event");
	validator->has_begun = true;
	validator->begin_ns = validator->tick_ns = event->at_ns;
	check_and_emit(validator, event);
	for (guint i = 0; early_events && i < early_events->len; i++)
		check_and_emit(validator, &g_array_index(early_events, struct event, i));
}

static void defer_event(struct validator *validator, const struct event *event)
{
	if (!validator->early_events)
		validator->early_events = g_array_new(FALSE, FALSE, sizeof(struct event));
	require(validator,
		can_precede_begin(event) && validator->early_events->len < MAX_EARLY_EVENT_COUNT,
		"an event precedes the begin event");
	g_array_append_vals(validator->early_events, event, 1);
}

const char *validator_forward_event(struct validator *validator, struct event *event)
{
	if (event->kind == EVENT_BEGIN)
		forward_begin(validator, event);
	else if (validator->has_begun)
		check_and_emit(validator, event);
	else
		defer_event(validator, event);
	return validator->error;
}

void validator_clear(struct validator *validator)
{
	g_clear_pointer(&validator->early_events, g_array_unref);
}
