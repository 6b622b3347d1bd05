#include "recording_util.h"

#include "recording/validator.h"

#define BEGIN_NS (2 * MAX_CAPTURE_NS)
#define TOO_LONG_NS (MAX_CAPTURE_NS + 1)
#define TOO_LATE_NS (BEGIN_NS + MAX_CLOCK_SKEW_NS + 1)
#define AT_BEGIN(kind, ...)                          \
	{                                            \
		kind, .at_ns = BEGIN_NS, __VA_ARGS__ \
	}

static bool replay_after_begin(struct replay_result *result, const struct event *event)
{
	return replay_events(result, (struct event[]){AT_BEGIN(EVENT_BEGIN), *event}, 2);
}

static void test_invalid_events_are_rejected(void **state)
{
	static const struct {
		const char *error;
		struct event event;
	} cases[] = {
		{"second begin", AT_BEGIN(EVENT_BEGIN)},
		{"timestamp", {EVENT_SUBMIT, .at_ns = BEGIN_NS + TOO_LONG_NS}},
		{"timestamp", {EVENT_SUBMIT, .at_ns = BEGIN_NS - TOO_LONG_NS}},
		{"timestamp", {EVENT_SAMPLE, .at_ns = 0}},
		{"timestamp", AT_BEGIN(EVENT_TURN, .turn.start_ns = 0)},
		{"timestamp", AT_BEGIN(EVENT_SAMPLE, .sample.step_start.at_ns = 1ULL << 62)},
		{"starts after", AT_BEGIN(EVENT_TURN, .turn.start_ns = TOO_LATE_NS)},
		{"starts after", AT_BEGIN(EVENT_SAMPLE, .sample.turn_start_ns = TOO_LATE_NS)},
		{"starts after",
		 AT_BEGIN(EVENT_SAMPLE, .sample.previous_step.mark.at_ns = TOO_LATE_NS)},
		{"duration", AT_BEGIN(EVENT_THREAD, .identity.start_up_ns = TOO_LONG_NS)},
		{"duration", AT_BEGIN(EVENT_SAMPLE, .sample.weight_ns = TOO_LONG_NS)},
		{"duration", AT_BEGIN(EVENT_SAMPLE, .sample.waits.gil_ns = TOO_LONG_NS)},
		{"duration",
		 AT_BEGIN(EVENT_SAMPLE, .sample.step_start.waits.blocked_ns = TOO_LONG_NS)},
		{"duration",
		 AT_BEGIN(EVENT_TURN, .turn = {BEGIN_NS, .waits.stopped_ns = TOO_LONG_NS})},
		{"duration",
		 AT_BEGIN(EVENT_TURN, .turn = {BEGIN_NS, .wake_waits.queued_ns = TOO_LONG_NS})},
		{"duration",
		 AT_BEGIN(EVENT_TURN, .turn = {BEGIN_NS, .last_step.held_ns = TOO_LONG_NS})},
		{"duration",
		 {EVENT_TURN, .at_ns = BEGIN_NS + MAX_CAPTURE_NS, .turn = {BEGIN_NS - 1}}},
		{"duration", AT_BEGIN(EVENT_TOTALS, .totals.turns.total_ns = TOO_LONG_NS)},
		{"duration", AT_BEGIN(EVENT_TOTALS, .totals.turns.max_ns = TOO_LONG_NS)},
		{"duration", AT_BEGIN(EVENT_TOTALS, .totals.throttled_ns = TOO_LONG_NS)},
		{"duration",
		 AT_BEGIN(EVENT_CALLBACKS, .callbacks.phase_ns[PHASE_PREPARE] = TOO_LONG_NS)},
		{"minimum exceeds", AT_BEGIN(EVENT_CALLBACKS, .callbacks.lengths.min_ns = 1)},
		{"counter", AT_BEGIN(EVENT_TOTALS, .totals.ready = TOO_LONG_NS)},
		{"counter", AT_BEGIN(EVENT_CALLBACKS, .callbacks.phase_callbacks[0] = TOO_LONG_NS)},
		{"counter", AT_BEGIN(EVENT_TICK, .tick.lost.samples = TOO_LONG_NS)},
		{"tick precedes", {EVENT_END, .at_ns = BEGIN_NS - 1}},
		{"no text", AT_BEGIN(EVENT_NOTE)},
		{"no text", AT_BEGIN(EVENT_CHILD)},
	};
	struct replay_result *result = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_false(replay_after_begin(result, &cases[i].event));
		assert_error_contains(result, cases[i].error);
		assert_int_equal(result->events->len, 1);
	}
}

static void test_extreme_valid_events_are_accepted(void **state)
{
	static const struct event events[] = {
		{EVENT_NOTE, .text = "no timestamp"},
		{EVENT_TICK, .at_ns = BEGIN_NS + MAX_CAPTURE_NS},
		AT_BEGIN(EVENT_TURN, .turn.start_ns = BEGIN_NS - MAX_CAPTURE_NS),
		AT_BEGIN(EVENT_SAMPLE,
			 .sample = {.weight_ns = MAX_CAPTURE_NS, .microtasks = UINT64_MAX}),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		assert_true(replay_after_begin(*state, &events[i]));
		assert_int_equal(get_event(*state, 1)->kind, events[i].kind);
	}
}

static void test_clock_skew_is_corrected(void **state)
{
	struct event event = AT_BEGIN(EVENT_TURN, .turn = {BEGIN_NS + 50, {.queued_ns = -50ULL}});

	assert_true(replay_after_begin(*state, &event));
	assert_int_equal(get_event(*state, 1)->turn.start_ns, BEGIN_NS);
	assert_int_equal(get_event(*state, 1)->turn.waits.queued_ns, 0);
}

static void test_begin_is_bounded(void **state)
{
	assert_false(
		replay_events(*state, &(struct event){EVENT_BEGIN, .at_ns = MAX_TIMESTAMP_NS}, 1));
	assert_error_contains(*state, "timestamp");
	assert_false(replay_events(*state, &(struct event){EVENT_BEGIN, .begin.unix_ns = -1}, 1));
	assert_error_contains(*state, "start date");
	assert_true(replay_events(
		*state, &(struct event){EVENT_BEGIN, .begin.costs.budget_ns = UINT64_MAX}, 1));
	assert_int_equal(get_event(*state, 0)->begin.costs.budget_ns, MAX_CAPTURE_NS);
}

static void test_begin_is_emitted_first(void **state)
{
	struct event events[] = {{EVENT_NOTE, .text = "early"},
				 {EVENT_POOL_PROBES, .at_ns = BEGIN_NS - NS_PER_S},
				 AT_BEGIN(EVENT_BEGIN)};

	assert_true(replay_events(*state, events, G_N_ELEMENTS(events)));
	assert_int_equal(get_event(*state, 0)->kind, EVENT_BEGIN);
	assert_string_equal(get_event(*state, 1)->text, "early");
	assert_int_equal(get_event(*state, 2)->kind, EVENT_POOL_PROBES);
	events[1].kind = EVENT_SAMPLE;
	assert_false(replay_events(*state, events, G_N_ELEMENTS(events)));
	assert_error_contains(*state, "precedes the begin event");
}

static void test_sum_is_bounded(void **state)
{
	enum { ALLOWED_COUNT = MAX_RECORDING_SUM / MAX_CAPTURE_NS };
	struct event events[1 + ALLOWED_COUNT + 1] = {AT_BEGIN(EVENT_BEGIN)};

	for (size_t i = 1; i < G_N_ELEMENTS(events); i++)
		events[i] = (struct event)AT_BEGIN(EVENT_TOTALS,
						   .totals.turns.total_ns = MAX_CAPTURE_NS);
	assert_true(replay_events(*state, events, 1 + ALLOWED_COUNT));
	assert_false(replay_events(*state, events, G_N_ELEMENTS(events)));
	assert_error_contains(*state, "sum");
}

RUN_TESTS(REPLAY_TEST(test_invalid_events_are_rejected),
	  REPLAY_TEST(test_extreme_valid_events_are_accepted),
	  REPLAY_TEST(test_clock_skew_is_corrected), REPLAY_TEST(test_begin_is_bounded),
	  REPLAY_TEST(test_begin_is_emitted_first), REPLAY_TEST(test_sum_is_bounded))
