#include "scenario.h"

#include "analysis/blocking_meter.h"

#define RUNNER "/app/node_modules/runner/cli.js"
#define LOADER "node:internal/modules/cjs/loader#require"

/* A NULL `script` makes a loop that predates the capture. */
static struct scenario *new_process(const char *script)
{
	struct scenario *scenario = new_empty_scenario();

	add_thread(scenario,
		   (struct thread_event){
			   .is_new = script,
			   .labels = script ? stack_table_add_label(scenario->stacks, NULL,
								    LABEL_SCRIPT, script)
					    : NULL});
	return scenario;
}

static uint64_t measure_ms(struct scenario *scenario)
{
	struct analyzer analyzer;
	struct result result;

	analyzer_init(&analyzer, &scenario->options, scenario->stacks);
	struct blocking_meter *meter = blocking_meter_new(&analyzer);

	add_event(scenario, (struct event){EVENT_END});
	for (guint i = 0; i < scenario->events->len; i++) {
		blocking_meter_handle_event(meter,
					    &g_array_index(scenario->events, struct event, i));
		analyzer_handle_event(&analyzer, &g_array_index(scenario->events, struct event, i));
	}
	result_init(&result, &analyzer);
	uint64_t own_ns = blocking_meter_find_longest(meter, &result).own_ns;

	result_clear(&result);
	blocking_meter_free(meter);
	analyzer_clear(&analyzer);
	return (own_ns + NS_PER_MS / 2) / NS_PER_MS;
}

#define ASSERT_BLOCKED_MS(expected, script, ...)                      \
	do {                                                          \
		g_autoptr(scenario_t) scenario = new_process(script); \
		ADD_TURNS(scenario, 1, 1, __VA_ARGS__);               \
		assert_int_equal(measure_ms(scenario), expected);     \
	} while (0)

static void test_cpu_wait_never_counts(void **state)
{
	ASSERT_BLOCKED_MS(20, NULL, {"serve", 20, .queued_ms = 300});
	ASSERT_BLOCKED_MS(20, RUNNER, {"runner/a.js#runTest;check", 20, .queued_ms = 300});
}

static void test_module_loading_counts_only_in_a_running_service(void **state)
{
	ASSERT_BLOCKED_MS(300, NULL, {"serve;" LOADER, 300});
	ASSERT_BLOCKED_MS(0, RUNNER,
			  {"runner/a.js#runTest;check;" LOADER ";(top level);build", 300});
}

static void test_package_counts_unless_it_may_be_a_tools(void **state)
{
	ASSERT_BLOCKED_MS(0, RUNNER, {"compiler/a.js#transform", 300});
	ASSERT_BLOCKED_MS(300, RUNNER, {"runner/a.js#runTest;check;compiler/a.js#transform", 300});
	ASSERT_BLOCKED_MS(300, RUNNER,
			  {"node:_http_server#parserOnIncoming;store/a.js#query", 300});
	ASSERT_BLOCKED_MS(300, "/app/main.js", {"orm/a.js#hydrate", 300});
}

static void test_chain_adds_up_and_separate_tests_do_not(void **state)
{
	ASSERT_BLOCKED_MS(200, RUNNER, {"importRows", 4, STEP_MICROTASK, 50});
	ASSERT_BLOCKED_MS(4, RUNNER, {"runner/a.js#runTest;check", 4, STEP_MICROTASK, 50});
}

static void test_async_callers(void **state)
{
	ASSERT_BLOCKED_MS(300, RUNNER, {"^(top level);check", 300});
	ASSERT_BLOCKED_MS(300, RUNNER, {"^check;orm/a.js#hydrate", 300});
	ASSERT_BLOCKED_MS(200, RUNNER, {"^runner/a.js#runTest;importRows", 4, STEP_MICROTASK, 50});
}

static void test_callback_counts_in_start_up(void **state)
{
	g_autoptr(scenario_t) scenario = new_process("/app/main.js");

	scenario->turn.is_start_up = true;
	ADD_TURNS(scenario, 1, 0, {LOADER ";(top level);build", 500},
		  {"check", 300, STEP_MICROTASK});
	assert_int_equal(measure_ms(scenario), 300);
}

static void test_functions_separate_tests_without_counters(void **state)
{
	g_autoptr(scenario_t) scenario = new_process(RUNNER);

	ADD_TURNS(scenario, 1, 0, {"runner/a.js#runTest;first", 40},
		  {"runner/a.js#runTest;second", 30, STEP_CONTINUED});
	for (guint i = 0; i < scenario->events->len; i++) {
		struct event *event = &g_array_index(scenario->events, struct event, i);

		if (event->kind == EVENT_SAMPLE)
			event->sample.callback_id = event->sample.callbacks_created =
				event->sample.microtasks = 0;
	}
	assert_int_equal(measure_ms(scenario), 40);
}

RUN_TESTS(cmocka_unit_test(test_cpu_wait_never_counts),
	  cmocka_unit_test(test_module_loading_counts_only_in_a_running_service),
	  cmocka_unit_test(test_package_counts_unless_it_may_be_a_tools),
	  cmocka_unit_test(test_chain_adds_up_and_separate_tests_do_not),
	  cmocka_unit_test(test_async_callers), cmocka_unit_test(test_callback_counts_in_start_up),
	  cmocka_unit_test(test_functions_separate_tests_without_counters))
