#include "scenario.h"

#define TIMER "node:internal/timers#processImmediate;"
#define SOCKET "node:internal/stream_base_commons#onStreamRead;"

#define ASSERT_TURN(ready, expected, ...)                      \
	do {                                                   \
		g_autoptr(scenario_t) single = new_scenario(); \
		ADD_TURNS(single, 1, ready, __VA_ARGS__);      \
		assert_hotspots(single, expected);             \
	} while (0)

static void test_microtasks_belong_to_their_callback(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 1, 1, {TIMER "load", 30}, {"load", 30, STEP_MICROTASK},
		  {TIMER "other", 20});
	assert_hotspots(scenario, "load cpu 1, other cpu 1");
	assert_int_equal(get_hotspot(&scenario->result, 0)->stats.lengths.wall.max_ns,
			 ms_to_ns(60));
}

static void test_chain_needs_enough_steps(void **state)
{
	ASSERT_TURN(1, "load cpu 1", {"load", 6, STEP_MICROTASK, 3});
	ASSERT_TURN(1, "load microtasks 1", {"load", 6, STEP_MICROTASK, 4});
	ASSERT_TURN(1, "", {TIMER "refresh", 6, .repeat = 3});
	ASSERT_TURN(1, "refresh many-callbacks 1", {TIMER "refresh", 6, .repeat = 4});
}

static void test_long_steps_are_not_a_chain(void **state)
{
	ASSERT_TURN(1, "load microtasks 1", {"load", 10, STEP_MICROTASK, 6});
	ASSERT_TURN(1, "load cpu 1", {"load", 11, STEP_MICROTASK, 6});
	ASSERT_TURN(1, "refresh cpu 6", {TIMER "refresh", 11, .repeat = 6});
}

static void test_trigger_ids_tell_a_burst_from_load(void **state)
{
	ASSERT_TURN(64, "refresh many-callbacks 1",
		    {TIMER "refresh", 1, .repeat = 40, .trigger_id = 7});
	ASSERT_TURN(1, "", {TIMER "answer", 1, .repeat = 40, .has_distinct_triggers = true});
	/* Accepted sockets all have their server's id as the trigger. */
	ASSERT_TURN(40, "", {SOCKET "answer", 2, STEP_SOCKET, 40, .trigger_id = 7});
}

static void test_ready_events_explain_steps_without_triggers(void **state)
{
	ASSERT_TURN(4, "", {TIMER "answer", 2, .repeat = 32});
	ASSERT_TURN(4, "answer many-callbacks 1", {TIMER "answer", 2, .repeat = 36});
}

static void test_load_does_not_hide_a_chain(void **state)
{
	ASSERT_TURN(64, "load microtasks 1", {"load", 1, STEP_MICROTASK, 40});
	ASSERT_TURN(64, "load microtasks 1", {"answer", 1, STEP_MICROTASK, 2, .writes = true},
		    {"load", 1, STEP_MICROTASK, 40});
	/* These continuations each send a response. */
	ASSERT_TURN(64, "", {"answer", 1, STEP_MICROTASK, 40, .writes = true});
}

static void test_pause_blames_no_function(void **state)
{
	ASSERT_TURN(1, "(garbage collection) gc 1", {"render", 2},
		    {"render", 80, STEP_CONTINUED, .is_in_gc = true});
	ASSERT_TURN(1, "(housekeeping) housekeeping 1", {"render", 1},
		    {"render", 40, STEP_CONTINUED, .syscall = ""});
	ASSERT_TURN(1, "tidy gc 1", {"tidy;#gc", 80, .is_in_gc = true});
}

static void test_allocating_function_keeps_its_collections(void **state)
{
	ASSERT_TURN(1, "parse json 1", {"parse;#JSON.parse", 10},
		    {"parse", 20, STEP_CONTINUED, .is_in_gc = true},
		    {"parse;#JSON.parse", 10, STEP_CONTINUED},
		    {"parse", 20, STEP_CONTINUED, .is_in_gc = true});
}

static void test_one_sample_in_a_minor_collection_is_no_stall(void **state)
{
	ASSERT_TURN(1, "render gc 1", {"render", 16, .is_in_gc = true, .is_rate_limited = true});
}

static void test_fault_handling_is_part_of_the_page_faults(void **state)
{
	ASSERT_TURN(1, "(housekeeping) housekeeping 1", {"render", 2, .syscall = ""},
		    {"render", 12, STEP_CONTINUED, .is_seen_once = true},
		    {"render", 6, STEP_CONTINUED, .syscall = ""});
}

static void test_stall_with_a_long_cpu_wait_keeps_its_stack(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ASSERT_TURN(1, "hash cpu 1", {"hash", 50, .queued_ms = 50});
	ADD_TURNS(scenario, 1, 1, {"hash", 50, .queued_ms = 60});
	assert_hotspots(scenario, "(waiting for a CPU) cpu-wait 1, hash cpu 1");
	const struct stall *stall = scenario->result.stalls->pdata[0];

	assert_string_equal(stall->intervals[0].stack->function->name, "hash");
}

static void assert_short_handler(uint32_t ready, double expected_ms, enum verdict verdict)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, ready, {NULL, 28},
		  {SOCKET "answer", 4, STEP_SOCKET, .is_seen_once = true}, {NULL, 28});
	const struct hotspot *hotspot = get_hotspot(analyze(scenario, 1), 0);

	assert_int_equal(hotspot_get_typical_ns(hotspot), ms_to_ns(expected_ms));
	assert_int_equal(hotspot->stats.lengths.lower.max_ns, 0);
	assert_int_equal(hotspot->stats.lengths.upper.max_ns, ms_to_ns(4));
	assert_int_equal(hotspot->placement.verdict, verdict);
}

static void test_short_run_is_estimated_and_not_clamped(void **state)
{
	assert_short_handler(120, 0.5, VERDICT_LEAVE);
	assert_short_handler(40, 1.5, VERDICT_SLICE);
}

static void assert_short_runs_listed(int run_count, guint expected_count)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, run_count, 1, {"render", 3});
	assert_int_equal(analyze(scenario, 1)->hotspots->len, expected_count);
}

static void test_short_runs_must_recur_to_get_a_verdict(void **state)
{
	assert_short_runs_listed(3, 0);
	assert_short_runs_listed(4, 1);
}

static void test_run_must_be_significantly_observed(void **state)
{
	ASSERT_TURN(1, "hash cpu 1", {"hash", 26},
		    {"hash", 74, STEP_CONTINUED, .is_seen_once = true});
	ASSERT_TURN(1, "(unknown) unknown 1", {"hash", 24},
		    {"hash", 76, STEP_CONTINUED, .is_seen_once = true});
}

RUN_TESTS(cmocka_unit_test(test_microtasks_belong_to_their_callback),
	  cmocka_unit_test(test_chain_needs_enough_steps),
	  cmocka_unit_test(test_long_steps_are_not_a_chain),
	  cmocka_unit_test(test_trigger_ids_tell_a_burst_from_load),
	  cmocka_unit_test(test_ready_events_explain_steps_without_triggers),
	  cmocka_unit_test(test_load_does_not_hide_a_chain),
	  cmocka_unit_test(test_pause_blames_no_function),
	  cmocka_unit_test(test_allocating_function_keeps_its_collections),
	  cmocka_unit_test(test_one_sample_in_a_minor_collection_is_no_stall),
	  cmocka_unit_test(test_fault_handling_is_part_of_the_page_faults),
	  cmocka_unit_test(test_stall_with_a_long_cpu_wait_keeps_its_stack),
	  cmocka_unit_test(test_short_run_is_estimated_and_not_clamped),
	  cmocka_unit_test(test_short_runs_must_recur_to_get_a_verdict),
	  cmocka_unit_test(test_run_must_be_significantly_observed))
