#include "scenario.h"

#define EXPRESS_NEXT "express/lib/router/index.js#next;express/lib/router/layer.js#handle"
#define PARSER "parser/index.js#parse;parser/tokens.js#scan"

static void assert_culprit_with(struct analysis_options options, const char *stacks,
				const char *expected)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	scenario->options = options;
	ADD_TURNS(scenario, 3, 1, {stacks, 60});
	const struct result *result = analyze(scenario, 1);

	assert_int_equal(result->hotspots->len, 1);
	assert_string_equal(get_hotspot(result, 0)->function, expected);
}

static void assert_culprit(const char *stacks, const char *expected)
{
	assert_culprit_with((struct analysis_options){0}, stacks, expected);
}

static void assert_shares(const GArray *shares, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = 0; i < shares->len; i++) {
		const struct frame_share *share = &g_array_index(shares, struct frame_share, i);

		g_string_append_printf(text, "%s%s %.0f", i ? ", " : "",
				       share->frame->stack->function->name, 100 * share->share);
	}
	assert_string_equal(text->str, expected);
}

static void test_deepest_application_function_on_hot_path(void **state)
{
	assert_culprit("a;b;" PARSER "|a;b|a", "b");
	assert_culprit("a;b|a;c", "a");
	assert_culprit("a;b|a;b;b|a;b;b;b", "b");
	assert_culprit("a;b;c|a;b;d|a;b;e", "b");
}

static void test_native_helper_gives_way_to_its_caller(void **state)
{
	assert_culprit("&main;&keys;&next|&main;&keys;&next|&main;&keys", "keys");
	assert_culprit("&main;&keys;&next", "next");
}

static void test_anonymous_function_counts_as_its_encloser(void **state)
{
	assert_culprit("score@10-14:11;#filter;(anonymous:11:5)@11-13:12", "score");
	assert_culprit("score@10-14:11;retry@20-22:21;(anonymous:11:5)@11-13:12", "score");
	assert_culprit("auth@7-7:7>;tiny/index.js#next;(anonymous:7:60)@7-7:7", "(anonymous:7:60)");
	/* A version 1 recording has no last lines. */
	assert_culprit("score@10-0:11;#filter;(anonymous:11:5)@11-0:12", "score");
	assert_culprit("other@10-14:11;(anonymous:30:5)@30-33:31", "(anonymous:30:5)");
	assert_culprit("(top level)@1-99:11;(anonymous:11:5)@11-13:12", "(anonymous:11:5)");
}

static void test_dispatching_frame_is_never_the_culprit(void **state)
{
	assert_culprit(EXPRESS_NEXT ";addId;" EXPRESS_NEXT ";" PARSER, "parse");
	/* After an await, and through a helper. */
	assert_culprit("authorize;verify;" EXPRESS_NEXT ";" PARSER, "parse");
	/* A framework without rules. */
	assert_culprit("tiny/index.js#step;addId;tiny/index.js#step;" PARSER, "parse");
	assert_culprit("handler;traced>;" PARSER, "handler");
	assert_culprit("handler;withContext;node:async_hooks#run;" PARSER, "handler");
	/* The same functions are culprits where they do the work. */
	assert_culprit(EXPRESS_NEXT ";addId;" PARSER, "addId");
	assert_culprit(EXPRESS_NEXT ";handler;express/lib/response.js#json;#JSON.stringify",
		       "handler");
}

static void test_package_entry_without_application_function(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(
		scenario, 1, 1,
		{"server/index.js#serve;@scope/parser/index.js#parse;@scope/parser/a.js#scan", 30});
	assert_hotspots(scenario, "parse cpu 1");
	assert_string_equal(get_hotspot(&scenario->result, 0)->package, "@scope/parser");
	assert_culprit(PARSER "|" PARSER "|" PARSER ";reviver", "parse");
}

static void test_program_in_node_modules_is_the_application(void **state)
{
	g_autoptr(scenario_t) scenario = new_empty_scenario();

	add_thread(scenario, (struct thread_event){.labels = stack_table_add_label(
							   scenario->stacks, NULL, LABEL_SCRIPT,
							   "/app/node_modules/tool/bin.js")});
	ADD_TURNS(
		scenario, 2, 1,
		{"tool/server.js#list;@tool/store/index.js#find;tool-links/index.js#embed;" PARSER,
		 30});
	assert_hotspots(scenario, "embed cpu 2");
	assert_null(get_hotspot(&scenario->result, 0)->package);
	/* With code of the user's, that package is a framework. */
	ADD_TURNS(scenario, 1, 1, {"tool/server.js#list;page", 2});
	assert_hotspots(scenario, "parse cpu 2");
}

static void test_work_without_a_common_root(void **state)
{
	assert_culprit("a|a|b|c|d|e", "a");
	assert_culprit("a|b|c|d|e", "(unknown)");
	assert_culprit("orm/a.js#a|orm/a.js#b|orm/a.js#c|orm/a.js#d|orm/a.js#e", "a");
}

static void test_stages_in_packages_are_all_callees(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 1, 1, {"driver/a.js#toArray;codec/a.js#decode", 35},
		  {"driver/a.js#toArray", 10, STEP_CONTINUED},
		  {"orm/a.js#find;orm/a.js#hydrate", 40, STEP_MICROTASK},
		  {"list", 15, STEP_MICROTASK});
	assert_hotspots(scenario, "toArray cpu 1");
	assert_shares(get_hotspot(&scenario->result, 0)->callees,
		      "find 40, hydrate 40, decode 35, list 15");
}

static void test_app_and_ignore_options(void **state)
{
	const char *stack = "handler;helper;" PARSER;

	assert_culprit_with((struct analysis_options){.app = "node_modules/parser"}, stack, "scan");
	assert_culprit_with((struct analysis_options){.app = "other,./*/parser/index.js"}, stack,
			    "parse");
	assert_culprit_with((struct analysis_options){.ignore = "HELPER"}, stack, "handler");
	assert_culprit_with((struct analysis_options){.ignore = "hel*"}, stack, "handler");
	assert_culprit_with((struct analysis_options){.ignore = "main.js"}, stack, "parse");
}

static void test_callback_answers_for_the_module_that_it_loads(void **state)
{
	assert_culprit("handler;node:internal/modules/cjs/loader#require;(top level);build",
		       "handler");
}

static void test_imprecise_samples_do_not_vote_against_a_callee(void **state)
{
	g_autoptr(scenario_t) enough = new_scenario();
	g_autoptr(scenario_t) too_few = new_scenario();

	ADD_TURNS(enough, 1, 1, {"a", 74, .is_imprecise = true}, {"a;b", 26, STEP_CONTINUED});
	assert_hotspots(enough, "b cpu 1");
	ADD_TURNS(too_few, 1, 1, {"a", 76, .is_imprecise = true}, {"a;b", 24, STEP_CONTINUED});
	assert_hotspots(too_few, "a cpu 1");
}

static void test_hot_path_and_callees(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 1, 1, {"!uv_run;route;price;#NumberFormat;!New", 60},
		  {"!uv_run;route;price;" PARSER, 30, STEP_CONTINUED},
		  {"!uv_run;route;price;#format", 6, STEP_CONTINUED},
		  {"!uv_run;route;price;#round", 4, STEP_CONTINUED});
	const struct hotspot *hotspot = get_hotspot(analyze(scenario, 1), 0);

	assert_shares(hotspot->hot_path, "route 100, price 100, NumberFormat 60, New 60");
	assert_shares(hotspot->callees, "NumberFormat 60, parse 30, scan 30, format 6");
}

RUN_TESTS(cmocka_unit_test(test_deepest_application_function_on_hot_path),
	  cmocka_unit_test(test_native_helper_gives_way_to_its_caller),
	  cmocka_unit_test(test_anonymous_function_counts_as_its_encloser),
	  cmocka_unit_test(test_dispatching_frame_is_never_the_culprit),
	  cmocka_unit_test(test_package_entry_without_application_function),
	  cmocka_unit_test(test_program_in_node_modules_is_the_application),
	  cmocka_unit_test(test_work_without_a_common_root),
	  cmocka_unit_test(test_stages_in_packages_are_all_callees),
	  cmocka_unit_test(test_app_and_ignore_options),
	  cmocka_unit_test(test_callback_answers_for_the_module_that_it_loads),
	  cmocka_unit_test(test_imprecise_samples_do_not_vote_against_a_callee),
	  cmocka_unit_test(test_hot_path_and_callees))
