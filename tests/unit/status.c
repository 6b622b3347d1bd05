#include "scenario.h"

#define SOCKET "node:internal/stream_base_commons#onStreamRead;"

#define assert_status(scenario, seconds, expected) \
	assert_string_equal(status_get_name(analyze(scenario, seconds)->status), expected)

#define ASSERT_TURNS(seconds, count, ready, expected, ...)       \
	do {                                                     \
		g_autoptr(scenario_t) scenario = new_scenario(); \
		ADD_TURNS(scenario, count, ready, __VA_ARGS__);  \
		assert_status(scenario, seconds, expected);      \
	} while (0)

static void test_healthy_needs_no_long_stall(void **state)
{
	ASSERT_TURNS(30, 1, 1, "healthy", {"hash", 50});
	ASSERT_TURNS(30, 1, 1, "blocked", {"hash", 51});
	ASSERT_TURNS(30, 1, 250, "saturated", {SOCKET "answer", 5, STEP_SOCKET, 250});
}

static void test_healthy_needs_little_excess(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 9, 1, {"hash", 20});
	assert_status(scenario, 10, "healthy");
	assert_string_equal(get_hotspot(&scenario->result, 0)->function, "hash");
	ADD_TURNS(scenario, 2, 1, {"hash", 20});
	assert_status(scenario, 10, "blocked");
}

static void test_class_with_most_excess_decides(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 2, 1, {"hash", 100});
	ADD_TURNS(scenario, 1, 1, {"answer", 1, .queued_ms = 150});
	assert_status(scenario, 10, "blocked");
	ADD_TURNS(scenario, 1, 1, {"answer", 1, .queued_ms = 150});
	assert_status(scenario, 10, "cpu-starved");
	ADD_TURNS(scenario, 1, 0, {NULL, 0.1, .stopped_ms = 2000});
	assert_status(scenario, 10, "stopped");
	assert_int_equal(scenario->result.stall_count, 4);
}

static void test_load_does_not_hide_long_runs(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 10, 64, {NULL, 40});
	ADD_TURNS(scenario, 1, 1, {"hash", 100});
	assert_status(scenario, 1, "saturated");
	ADD_TURNS(scenario, 1, 1, {"hash", 30});
	assert_status(scenario, 1, "blocked");
}

static void test_time_without_evidence_is_never_load(void **state)
{
	ASSERT_TURNS(1, 1, 10, "saturated", {NULL, 99});
	ASSERT_TURNS(1, 1, 9, "blocked", {NULL, 99});
	ASSERT_TURNS(1, 1, 64, "blocked", {NULL, 101});
}

static void assert_busy_loop(int busy_percent, int queued_percent, uint64_t ready,
			     const char *expected)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	add_short_turns(scenario, 1000, busy_percent / 10.0, ready, 100 * queued_percent);
	assert_status(scenario, 10, expected);
}

static void test_nearly_always_busy_loop_is_saturated(void **state)
{
	assert_busy_loop(84, 0, 5000, "healthy");
	assert_busy_loop(86, 0, 5000, "saturated");
	/* It slices its own work. */
	assert_busy_loop(99, 0, 10, "healthy");
}

static void test_secondary_cpu_wait_is_not_starvation(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	assert_busy_loop(92, 29, 5000, "saturated");
	assert_busy_loop(92, 31, 5000, "cpu-starved");
	add_short_turns(scenario, 1000, 8.7, 5000, 0);
	ADD_TURNS(scenario, 20, 5, {SOCKET "answer", 1, .queued_ms = 24});
	assert_status(scenario, 10, "saturated");
}

static void test_wait_behind_the_collector_is_collection(void **state)
{
	ASSERT_TURNS(1, 9, 1, "blocked", {"render", 30, .is_in_gc = true, .queued_ms = 70});
}

static void assert_cpu_holder(uint32_t pid, const char *expected)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 10, 1, {"!v8::internal::Heap::CollectGarbage", 30, .is_in_gc = true});
	ADD_TURNS(scenario, 10, 1, {"render", 1, .queued_ms = 50});
	add_event(scenario,
		  (struct event){EVENT_CPU_HOLDER, .cpu_holder = {ms_to_ns(500), "node", pid}});
	assert_status(scenario, 2, expected);
}

static void test_wait_behind_concurrent_collection_is_not_starvation(void **state)
{
	assert_cpu_holder(SCENARIO_PID, "blocked");
	assert_cpu_holder(SCENARIO_PID + 1, "cpu-starved");
}

static void assert_worker(uint64_t other_turn_count, const char *stack, const char *expected,
			  enum verdict verdict)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	add_thread(scenario, (struct thread_event){.is_worker = true});
	ADD_TURNS(scenario, 2, 1, {stack, 200});
	add_short_turns(scenario, other_turn_count, 0.1, 0, 0);
	assert_status(scenario, 10, expected);
	assert_int_equal(get_hotspot(&scenario->result, 0)->placement.verdict, verdict);
}

static void test_worker_that_only_takes_jobs_delays_nobody(void **state)
{
	assert_worker(14, "checksum", "healthy", VERDICT_LEAVE);
	assert_worker(16, "checksum", "blocked", VERDICT_SLICE);
	assert_worker(2, SOCKET "checksum", "blocked", VERDICT_SLICE);
}

static void assert_child(const char *stack, const char *expected)
{
	g_autoptr(scenario_t) scenario = new_empty_scenario();

	add_thread(scenario, (struct thread_event){.parent_pid = 1});
	ADD_TURNS(scenario, 2, 1, {stack, 200});
	assert_status(scenario, 10, expected);
}

static void test_child_needs_evidence_of_a_job_queue(void **state)
{
	assert_child("node:internal/child_process#emit;checksum", "healthy");
	assert_child("checksum", "blocked");
}

static void test_short_message_does_not_make_a_job_runner(void **state)
{
	g_autoptr(scenario_t) scenario = new_empty_scenario();

	add_thread(scenario, (struct thread_event){.parent_pid = 1});
	ADD_TURNS(scenario, 1, 1, {"node:internal/child_process#emit;schedule", 2});
	ADD_TURNS(scenario, 3, 0, {"node:internal/timers#listOnTimeout;checksum", 200});
	assert_status(scenario, 10, "blocked");
}

static void assert_start_up(double ms, bool is_ongoing, const char *expected)
{
	g_autoptr(scenario_t) scenario = new_empty_scenario();

	add_thread(scenario, (struct thread_event){.is_new = true});
	scenario->turn = (struct turn_event){.is_start_up = true, .is_ongoing = is_ongoing};
	ADD_TURNS(scenario, 1, 0, {"node:internal/main/run#main;(top level);spin", ms});
	assert_status(scenario, 1, expected);
	if (scenario->result.status == STATUS_BLOCKED)
		assert_string_equal(get_hotspot(&scenario->result, 0)->function, "spin");
}

static void test_start_up_that_does_not_end_is_a_stall(void **state)
{
	assert_start_up(3000, false, "healthy");
	assert_start_up(990, true, "healthy");
	assert_start_up(1010, true, "blocked");
}

static void assert_late_module(double gap_ms, const char *expected)
{
	g_autoptr(scenario_t) scenario = new_empty_scenario();

	add_thread(scenario, (struct thread_event){.is_new = true});
	scenario->now_ns += ms_to_ns(gap_ms);
	ADD_TURNS(scenario, 1, 1, {"node:internal/modules/esm/job#run;(top level)", 200});
	assert_status(scenario, 1, expected);
}

static void test_long_wait_ends_start_up(void **state)
{
	assert_late_module(240, "healthy");
	assert_late_module(260, "blocked");
}

static void assert_error(struct scenario *scenario, const char *expected)
{
	g_autoptr(GError) error = NULL;

	assert_false(result_check(analyze(scenario, 1), &error));
	assert_non_null(strstr(error->message, expected));
}

static void test_nothing_measured_is_an_error(void **state)
{
	g_autoptr(scenario_t) scenario = new_empty_scenario();

	assert_error(scenario, "no event loop");
	add_thread(scenario, (struct thread_event){0});
	ADD_TURNS(scenario, 1, 1, {"route;hash", 50});
	scenario->options.functions = "route";
	assert_true(result_check(analyze(scenario, 1), NULL));
	scenario->options.functions = "missing";
	assert_error(scenario, "function named missing");
}

RUN_TESTS(cmocka_unit_test(test_healthy_needs_no_long_stall),
	  cmocka_unit_test(test_healthy_needs_little_excess),
	  cmocka_unit_test(test_class_with_most_excess_decides),
	  cmocka_unit_test(test_load_does_not_hide_long_runs),
	  cmocka_unit_test(test_time_without_evidence_is_never_load),
	  cmocka_unit_test(test_nearly_always_busy_loop_is_saturated),
	  cmocka_unit_test(test_secondary_cpu_wait_is_not_starvation),
	  cmocka_unit_test(test_wait_behind_the_collector_is_collection),
	  cmocka_unit_test(test_wait_behind_concurrent_collection_is_not_starvation),
	  cmocka_unit_test(test_worker_that_only_takes_jobs_delays_nobody),
	  cmocka_unit_test(test_child_needs_evidence_of_a_job_queue),
	  cmocka_unit_test(test_short_message_does_not_make_a_job_runner),
	  cmocka_unit_test(test_start_up_that_does_not_end_is_a_stall),
	  cmocka_unit_test(test_long_wait_ends_start_up),
	  cmocka_unit_test(test_nothing_measured_is_an_error))
