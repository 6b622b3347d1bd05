#include "scenario.h"

#include "analysis/comparison.h"

/* Ten seconds of a server. */
struct capture_spec {
	int run_count;
	struct step_spec run;
	int other_request_count;
};

static struct scenario *build_capture(struct capture_spec spec, uint32_t pid)
{
	struct scenario *scenario = new_scenario();

	ADD_TURNS(scenario, spec.run_count, 1, spec.run);
	add_short_turns(scenario, spec.other_request_count, 0.1, spec.other_request_count, 0);
	for (guint i = 0; i < scenario->events->len; i++)
		g_array_index(scenario->events, struct event, i).pid = pid;
	return scenario;
}

static void assert_change(struct capture_spec first, struct capture_spec second, bool is_restarted,
			  const char *expected)
{
	g_autoptr(scenario_t) before = build_capture(first, 100);
	g_autoptr(scenario_t) after = build_capture(second, 100 + is_restarted);
	g_autoptr(GArray) comparisons = compare_results(analyze(before, 10), analyze(after, 10));

	assert_int_equal(comparisons->len, 1);
	assert_string_equal(
		change_get_name(g_array_index(comparisons, struct comparison, 0).change), expected);
}

#define CAPTURE(...) ((struct capture_spec){__VA_ARGS__})
#define SLOW CAPTURE(8, {"hash@1-9:5", 100}, 300)

static void test_own_time_per_run_decides(void **state)
{
	assert_change(SLOW, CAPTURE(8, {"hash@1-9:5", 74}), true, "better");
	assert_change(SLOW, CAPTURE(8, {"hash@1-9:5", 77}), true, "same");
	assert_change(SLOW, CAPTURE(2, {"hash@1-9:5", 140}), true, "worse");
	assert_change(SLOW, CAPTURE(8, {"hash@1-9:5", 5}), true, "gone");
	assert_change(CAPTURE(8, {"hash@1-9:5", 5}), SLOW, true, "new");
}

static void test_load_and_cpu_wait_change_nothing(void **state)
{
	struct capture_spec starved = {8, {"serve", 1, .queued_ms = 80}};

	assert_change(SLOW, CAPTURE(2, {"hash@1-9:5", 100}), true, "same");
	assert_change(SLOW, CAPTURE(8, {"hash@1-9:5", 100, .queued_ms = 80}), true, "same");
	assert_change(starved, CAPTURE(8, {"serve", 1, .queued_ms = 20}), true, "same");
	assert_change(starved, CAPTURE(8, {"serve", 1}), true, "same");
}

static void test_noise_changes_nothing(void **state)
{
	assert_change(CAPTURE(8, {"hash", 11}), CAPTURE(8, {"hash", 9}), true, "same");
	assert_change(CAPTURE(0, {0}, 300), CAPTURE(3, {"hash", 30}, 297), true, "same");
	assert_change(CAPTURE(0, {0}, 300), CAPTURE(4, {"hash", 30}, 296), true, "new");
	assert_change(CAPTURE(0, {0}, 300), CAPTURE(1, {"hash", 900}, 299), true, "new");
}

static void test_absent_work_is_gone_only_if_it_was_triggered(void **state)
{
	assert_change(SLOW, CAPTURE(0, {0}, 308), true, "gone");
	assert_change(SLOW, CAPTURE(0, {0}, 300), true, "not exercised");
	assert_change(SLOW, CAPTURE(0, {0}, 900), true, "not exercised");
	assert_change(SLOW, CAPTURE(0, {0}, 308), false, "not exercised");
	assert_change(CAPTURE(0, {0}, 300), SLOW, true, "not exercised");
	/* Another branch of the same function is no evidence, but an edit of it is. */
	assert_change(SLOW, CAPTURE(8, {"hash@1-9:2", 2}, 30), true, "not exercised");
	assert_change(SLOW, CAPTURE(8, {"hash@1-12:2", 2}, 30), true, "gone");
}

static void test_fix_may_save_events_where_timers_take_the_samples(void **state)
{
	struct step_spec timer = {"node:internal/timers#listOnTimeout;poll", 4};

	assert_change(SLOW, CAPTURE(40, timer, 100), true, "gone");
	assert_change(SLOW, CAPTURE(40, {"answerHealthCheck", 4}, 100), true, "not exercised");
}

static void test_collections_are_compared_at_the_same_load(void **state)
{
	struct step_spec pause = {"serve", 60, .is_in_gc = true};

	assert_change(CAPTURE(40, pause, 1000), CAPTURE(5, pause, 1000), true, "better");
	assert_change(CAPTURE(40, pause, 1000), CAPTURE(5, pause, 150), true, "same");
	assert_change(CAPTURE(8, pause, 1000), CAPTURE(4, pause, 1000), true, "same");
	assert_change(CAPTURE(8, pause, 1000), CAPTURE(0, {0}, 1000), true, "gone");
	assert_change(CAPTURE(8, pause, 1000), CAPTURE(0, {0}, 150), true, "not exercised");
}

static void test_end_of_major_collections_is_better(void **state)
{
	struct step_spec major = {"serve;!v8::internal::MarkCompactCollector::CollectGarbage", 20,
				  .is_in_gc = true};
	struct step_spec minor = {"serve;!v8::internal::ScavengerCollector::CollectGarbage", 20,
				  .is_in_gc = true};

	assert_change(CAPTURE(30, major, 9000), CAPTURE(20, minor, 1000), true, "better");
	assert_change(CAPTURE(30, major, 9000), CAPTURE(5, minor, 1000), true, "same");
}

static void test_same_work_matches_under_another_function(void **state)
{
	assert_change(CAPTURE(8, {"ssr/a.js#flush", 100}), CAPTURE(8, {"ssr/b.js#resume", 100}),
		      true, "same");
	assert_change(CAPTURE(8, {"serve;hash", 100}), CAPTURE(8, {"serve", 100}), true, "same");
}

RUN_TESTS(cmocka_unit_test(test_own_time_per_run_decides),
	  cmocka_unit_test(test_load_and_cpu_wait_change_nothing),
	  cmocka_unit_test(test_noise_changes_nothing),
	  cmocka_unit_test(test_absent_work_is_gone_only_if_it_was_triggered),
	  cmocka_unit_test(test_fix_may_save_events_where_timers_take_the_samples),
	  cmocka_unit_test(test_collections_are_compared_at_the_same_load),
	  cmocka_unit_test(test_end_of_major_collections_is_better),
	  cmocka_unit_test(test_same_work_matches_under_another_function))
