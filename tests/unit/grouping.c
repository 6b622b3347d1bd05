#include "scenario.h"

static void test_routes_under_one_dispatcher_are_separate(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, 1, {"route;search|route;search|route", 90});
	ADD_TURNS(scenario, 4, 1, {"route;embed|route;embed|route", 60});
	ADD_TURNS(scenario, 4, 1, {"route;#JSON.stringify", 30});
	assert_hotspots(scenario, "search cpu 4, embed cpu 4, route json 4");
}

static void test_functions_of_the_same_runs_stay_together(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	/* Run by run, the culprit would alternate. */
	ADD_TURNS(scenario, 5, 1, {"query;a|query;a|query;a|query;b|query;b", 50});
	ADD_TURNS(scenario, 4, 1, {"query;a|query;a|query;b|query;b|query;b", 50});
	assert_hotspots(scenario, "a cpu 9");
}

/* `rare` is absent from a run of `sample_count` samples, and takes half of the others. */
static void assert_absence(double sample_count, const char *expected)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 9, 1, {"main;rare|main;rare|main;rare|main|main", 20});
	ADD_TURNS(scenario, 1, 1, {"main", sample_count});
	assert_hotspots(scenario, expected);
}

static void test_split_needs_an_absence_beyond_chance(void **state)
{
	assert_absence(11, "rare cpu 10");
	assert_absence(13, "rare cpu 9, main cpu 1");
}

static void assert_stray_share(double stray_ms, const char *expected)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 5, 1, {"main;a", 200 - 2 * stray_ms},
		  {"main;b", 2 * stray_ms, STEP_CONTINUED});
	ADD_TURNS(scenario, 5, 1, {"main;b", 100 - stray_ms}, {"main;a", stray_ms, STEP_CONTINUED});
	assert_hotspots(scenario, expected);
}

static void test_negligible_share_counts_as_absent(void **state)
{
	assert_stray_share(4, "a cpu 5, b cpu 5");
	assert_stray_share(6, "a cpu 10");
}

static void test_unrelated_single_runs_keep_their_culprits(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	scenario->options.costs.budget_ns = NS_PER_MS;
	ADD_TURNS(scenario, 1, 1, {"a", 4});
	ADD_TURNS(scenario, 1, 1, {"b", 3});
	ADD_TURNS(scenario, 1, 1, {"c", 2});
	assert_hotspots(scenario, "a cpu 1, b cpu 1, c cpu 1");
}

static void test_one_function_from_two_callers_is_one_hotspot(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 5, 1, {"a;hash@1-9:3", 50});
	ADD_TURNS(scenario, 5, 1, {"b;hash@1-9:3", 50});
	assert_hotspots(scenario, "hash cpu 10");
}

static void test_branches_of_one_handler_are_separate(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 5, 1, {"handle@1-9:3;lodash/lodash.js#cloneDeep", 50});
	ADD_TURNS(scenario, 4, 1, {"handle@1-9:5;#localeCompare", 50});
	ADD_TURNS(scenario, 3, 1, {"handle@1-9:7;node:fs#readFileSync", 50, .syscall = "read"});
	assert_hotspots(scenario, "handle cpu 5, handle cpu 4, handle sync-io 3");
}

static void test_labels_and_thread_roles_separate_hotspots(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 3, 1, {"render", 50, .route = "/a"});
	ADD_TURNS(scenario, 2, 1, {"render", 50, .route = "/b"});
	add_thread(scenario, (struct thread_event){.is_worker = true});
	add_short_turns(scenario, 100, 0.1, 0, 0);
	ADD_TURNS(scenario, 1, 1, {"render", 50, .route = "/b"});
	assert_hotspots(scenario, "render cpu 3, render cpu 2, render cpu 1");
}

static void test_paths_through_one_middleware_are_one_hotspot(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 5, 1, {"verifyToken", 50, .path = "/a"});
	ADD_TURNS(scenario, 6, 1, {"verifyToken", 50, .path = "/b"});
	ADD_TURNS(scenario, 1, 1, {"verifyToken", 50, .path = "/c"});
	/* Without application code, only a path that recurs says what differs. */
	ADD_TURNS(scenario, 5, 1, {"ssr/a.js#flush", 50, .path = "/d"});
	ADD_TURNS(scenario, 4, 1, {"ssr/a.js#flush", 50, .path = "/e"});
	ADD_TURNS(scenario, 1, 1, {"ssr/a.js#flush", 50, .path = "/f"});
	assert_hotspots(scenario, "verifyToken cpu 12, flush cpu 6, flush cpu 4");
	const GArray *requests = get_hotspot(&scenario->result, 0)->requests;

	assert_int_equal(requests->len, 3);
	assert_string_equal(g_array_index(requests, struct request_share, 0).labels->value, "/b");
}

static void test_run_without_a_request_joins_only_the_same_callers(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 5, 1, {"handle;render", 50, .route = "/a"});
	ADD_TURNS(scenario, 1, 1, {"handle;render", 50});
	assert_hotspots(scenario, "render cpu 6");
	scenario = (free_scenario(scenario), new_scenario());
	ADD_TURNS(scenario, 5, 1, {"handle;render", 50, .route = "/a"});
	ADD_TURNS(scenario, 2, 1, {"refreshCache;render", 50});
	assert_hotspots(scenario, "render cpu 5, render cpu 2");
	assert_int_equal(get_hotspot(&scenario->result, 1)->requests->len, 0);
}

static void test_requests_that_one_event_resumes_are_separate_runs(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 3, 1, {"refreshCache", 20},
		  {"render", 50, STEP_MICROTASK, .route = "/a"},
		  {"render", 30, STEP_MICROTASK, .route = "/b"});
	assert_hotspots(scenario, "render cpu 3, render cpu 3, refreshCache cpu 3");
}

static void test_async_caller_answers_for_a_package(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, 1, {"^handle;^listOrders;^orm/a.js#exec;orm/b.js#hydrate", 50});
	/* A middleware that awaits next() did not ask for the work. */
	ADD_TURNS(scenario, 3, 1, {"^logRequest>;^parser/a.js#parseBody;parser/b.js#decode", 50});
	/* A suspended loader loads nothing. */
	ADD_TURNS(scenario, 2, 1, {"^node:internal/modules/esm/job#run;^(top level);compute", 50});
	assert_hotspots(scenario, "listOrders cpu 4, decode cpu 3, compute cpu 2");
	assert_int_equal(get_hotspot(&scenario->result, 0)->remedy, REMEDY_REDUCE_INPUT);
	assert_int_not_equal(get_hotspot(&scenario->result, 2)->remedy, REMEDY_PRELOAD);
}

static void test_callbacks_of_one_package_are_one_hotspot(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, 1, {"ssr/a.js#flush", 50});
	ADD_TURNS(scenario, 4, 1, {"ssr/a.js#resume;#JSON.parse", 30});
	/* Its entry points, which other code calls, stay separate. */
	ADD_TURNS(scenario, 3, 1, {"server/a.js#serve;ssr/a.js#validate", 50});
	ADD_TURNS(scenario, 2, 1, {"server/a.js#serve;ssr/a.js#compile", 50});
	assert_hotspots(scenario, "flush cpu 8, validate cpu 3, compile cpu 2");
}

static void test_component_inside_a_json_call_has_its_own_cause(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, 1, {"ssr/a.js#flush;page;formatPrice", 50});
	ADD_TURNS(scenario, 2, 1,
		  {"ssr/a.js#flush;#JSON.stringify;ssr/a.js#toJSON;page;formatPrice", 50});
	ADD_TURNS(scenario, 3, 1, {"load;#JSON.parse;revive;parseDate", 50});
	assert_hotspots(scenario, "formatPrice cpu 6, parseDate json 3");
}

RUN_TESTS(cmocka_unit_test(test_routes_under_one_dispatcher_are_separate),
	  cmocka_unit_test(test_functions_of_the_same_runs_stay_together),
	  cmocka_unit_test(test_split_needs_an_absence_beyond_chance),
	  cmocka_unit_test(test_negligible_share_counts_as_absent),
	  cmocka_unit_test(test_unrelated_single_runs_keep_their_culprits),
	  cmocka_unit_test(test_one_function_from_two_callers_is_one_hotspot),
	  cmocka_unit_test(test_branches_of_one_handler_are_separate),
	  cmocka_unit_test(test_labels_and_thread_roles_separate_hotspots),
	  cmocka_unit_test(test_paths_through_one_middleware_are_one_hotspot),
	  cmocka_unit_test(test_run_without_a_request_joins_only_the_same_callers),
	  cmocka_unit_test(test_requests_that_one_event_resumes_are_separate_runs),
	  cmocka_unit_test(test_async_caller_answers_for_a_package),
	  cmocka_unit_test(test_callbacks_of_one_package_are_one_hotspot),
	  cmocka_unit_test(test_component_inside_a_json_call_has_its_own_cause))
