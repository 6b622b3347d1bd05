#include "scenario.h"

#include "report/json.h"

enum { SCENARIO_COUNT = 60, MAX_TURNS = 12, MAX_STEPS = 6, POOL_SIZE = 2 };

static struct step_spec make_random_step(bool is_first)
{
	static const char *const stacks[] = {
		NULL,
		"a",
		"a;b|a;c",
		"d;#JSON.parse",
		"e;node:fs#readFileSync",
		"lib/x.js#f;lib/x.js#g",
		"node:internal/timers#listOnTimeout;h",
		"i;#RegExp /a+/ (compiled)|i",
		"j;#gc",
	};
	static const char *const syscalls[] = {"read", "futex", "", "mmap"};
	struct step_spec spec = {
		stacks[g_random_int_range(0, G_N_ELEMENTS(stacks))],
		g_random_double_range(0.1, g_random_boolean() ? 4 : 40),
		g_random_int_range(0, is_first ? STEP_CONTINUED : STEP_CONTINUED + 1)};

	spec.repeat = g_random_int_range(0, 4) ? 1 : g_random_int_range(2, 8);
	spec.trigger_id = g_random_int_range(0, 3);
	spec.syscall = g_random_int_range(0, 5) ? NULL : syscalls[g_random_int_range(0, 4)];
	spec.queued_ms = g_random_int_range(0, 5) ? 0 : g_random_double_range(0, 30);
	spec.stopped_ms = g_random_int_range(0, 20) ? 0 : 20;
	spec.is_in_gc = !g_random_int_range(0, 6);
	spec.is_imprecise = !g_random_int_range(0, 6);
	spec.is_seen_once = !g_random_int_range(0, 4);
	return spec;
}

static void add_random_task(struct scenario *scenario, uint64_t id)
{
	struct task_event task = {id, "fs.read", parse_stack(scenario->stacks, "load")};

	add_event(scenario, (struct event){EVENT_SUBMIT, .task = task});
	/* Some tasks are cancelled. */
	scenario->now_ns += g_random_int_range(0, 4) ? NS_PER_MS : 2 * NS_PER_S;
	scenario->thread = g_random_int_range(1, POOL_SIZE + 1);
	if (g_random_boolean())
		add_event(scenario, (struct event){EVENT_TASK_START, .task = task});
	if (g_random_boolean())
		ADD_TURNS(scenario, 1, 0, {"!read", 30, .syscall = "read"});
	scenario->thread = POOL_SIZE + 1;
}

static struct scenario *new_random_scenario(void)
{
	struct scenario *scenario = new_empty_scenario();

	for (int i = 0; i < POOL_SIZE; i++)
		add_thread(scenario, (struct thread_event){.is_pool = true});
	add_event(scenario, (struct event){EVENT_POOL_PROBES, .probes = POOL_PROBED});
	add_thread(scenario, (struct thread_event){0});
	for (int turn = g_random_int_range(1, MAX_TURNS); turn--;) {
		struct step_spec specs[MAX_STEPS];
		int count = g_random_int_range(1, MAX_STEPS);

		add_random_task(scenario, turn + 1);
		for (int i = 0; i < count; i++)
			specs[i] = make_random_step(i == 0);
		scenario->turn.is_ongoing = !turn && g_random_boolean();
		add_turn_of(scenario, g_random_int_range(0, 3) * g_random_int_range(1, 20), specs,
			    count);
		add_event(scenario, (struct event){EVENT_TICK});
	}
	return scenario;
}

static uint64_t sum_parts(const struct time_breakdown *parts)
{
	return parts->running_ns + parts->gc_ns + parts->blocked_ns + parts->queued_ns +
	       parts->throttled_ns + parts->gil_ns;
}

/* Scaling rounds each term down by up to a nanosecond. */
static void assert_near_ns(uint64_t actual_ns, uint64_t expected_ns)
{
	assert_in_range(actual_ns + NS_PER_US, expected_ns, expected_ns + 2 * NS_PER_US);
}

static void assert_stalls_are_conserved(const struct result *result)
{
	const struct loop_totals *totals = &result_get_loop(result, 0)->totals;
	uint64_t excess_ns = 0;

	for (guint i = 0; i < result->stalls->len; i++) {
		const struct stall *stall = result->stalls->pdata[i];
		uint64_t intervals_ns = 0;

		for (guint j = 0; j < stall->interval_count; j++)
			intervals_ns += stall->intervals[j].ns;
		assert_int_equal(intervals_ns, stall->ns);
		assert_int_equal(sum_parts(&stall->parts), stall->ns);
		excess_ns += stall->ns - result->costs.budget_ns;
	}
	assert_near_ns(totals->excess_ns[CLASS_CODE] + totals->excess_ns[CLASS_LOAD] +
			       totals->excess_ns[CLASS_CPU_WAIT],
		       excess_ns);
}

static void test_time_is_conserved(void **state)
{
	for (int round = 0; round < SCENARIO_COUNT; round++) {
		g_autoptr(scenario_t) scenario = new_random_scenario();
		const struct result *result = analyze(scenario, 1);
		uint64_t listed_ns = 0;

		assert_stalls_are_conserved(result);
		for (guint i = 0; i < result->hotspots->len; i++) {
			const struct cause_durations *durations =
				&get_hotspot(result, i)->stats.durations;
			uint64_t causes_ns = 0;

			for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
				causes_ns += durations->cause_ns[cause];
			assert_near_ns(causes_ns, durations->total_ns);
			assert_near_ns(sum_parts(&durations->parts), durations->total_ns);
			listed_ns += get_hotspot(result, i)->task ? 0 : durations->total_ns;
		}
		assert_true(listed_ns <= result->busy_ns + NS_PER_US);
	}
}

/* Returns each interval's cause and each run's bounds, for all the turns of the loop. */
static GString *describe_causes(struct scenario *scenario, double budget_ms)
{
	GString *text = g_string_new(NULL);
	struct analyzer analyzer;

	analyzer_init(&analyzer, &(struct analysis_options){.costs.budget_ns = ms_to_ns(budget_ms)},
		      scenario->stacks);
	for (guint i = 0; i < scenario->events->len; i++) {
		const struct event *event = &g_array_index(scenario->events, struct event, i);
		struct turn_context *context = &analyzer.context;

		if (event->kind == EVENT_TURN && event->thread > POOL_SIZE) {
			turn_context_load(context, analyzer.threads->pdata[POOL_SIZE], event);
			for (guint j = 0; j < context->timeline.intervals->len; j++)
				g_string_append_printf(
					text, "%d ",
					timeline_get_interval(&context->timeline, j)->cause);
			for (guint j = 0; j < context->runs->len; j++)
				g_string_append_printf(
					text, "-%u ",
					turn_context_get_run(context, j)->end_interval);
		}
		analyzer_handle_event(&analyzer, event);
	}
	analyzer_clear(&analyzer);
	return text;
}

static void test_budget_changes_no_cause(void **state)
{
	for (int round = 0; round < SCENARIO_COUNT; round++) {
		g_autoptr(scenario_t) scenario = new_random_scenario();
		g_autoptr(GString) expected = describe_causes(scenario, 10);
		g_autoptr(GString) actual =
			describe_causes(scenario, g_random_double_range(0.1, 100));

		assert_true(expected->len > 0);
		assert_string_equal(actual->str, expected->str);
	}
}

static void test_budget_changes_no_hotspots_cause(void **state)
{
	for (int round = 0; round < 10 * SCENARIO_COUNT; round++) {
		g_autoptr(scenario_t) scenario = new_scenario();
		double cpu_ms = g_random_int_range(2, 30), json_ms = g_random_int_range(2, 30),
		       gc_ms = g_random_int_range(1, 60);
		enum cause causes[2];

		ADD_TURNS(scenario, 4, 1, {"a", cpu_ms}, {"a;#JSON.parse", json_ms, STEP_CONTINUED},
			  {"a", gc_ms, STEP_CONTINUED, .is_in_gc = true});
		for (int i = 0; i < 2; i++) {
			scenario->options.costs.budget_ns = ms_to_ns(g_random_double_range(1, 150));
			const struct result *result = analyze(scenario, 1);
			guint index = get_hotspot(result, 0)->is_pause ? 1 : 0;

			causes[i] = get_hotspot(result, index)->cause;
		}
		assert_int_equal(causes[0], causes[1]);
	}
}

static void ignore_notice(void *context, const struct stall_notice *notice)
{
}

static json_t *replay_scenario(struct scenario *scenario, bool asks_mid_stream)
{
	struct analysis_options options = {.on_stall = asks_mid_stream ? ignore_notice : NULL};
	struct analyzer analyzer;
	struct result result;

	analyzer_init(&analyzer, &options, scenario->stacks);
	for (guint i = 0; i < scenario->events->len; i++) {
		const struct event *event = &g_array_index(scenario->events, struct event, i);

		analyzer_handle_event(&analyzer, event);
		if (asks_mid_stream &&
		    (event->kind != EVENT_SAMPLE || !g_random_int_range(0, 50))) {
			result_init(&result, &analyzer);
			result_clear(&result);
		}
	}
	result_init(&result, &analyzer);
	json_t *report = json_serialize_result(&result);

	result_clear(&result);
	analyzer_clear(&analyzer);
	return report;
}

static void test_result_mid_stream_changes_nothing(void **state)
{
	for (int round = 0; round < SCENARIO_COUNT; round++) {
		g_autoptr(scenario_t) scenario = new_random_scenario();
		json_auto_t *expected = replay_scenario(scenario, false);
		json_auto_t *actual = replay_scenario(scenario, true);

		assert_true(json_equal(actual, expected));
	}
}

RUN_TESTS(cmocka_unit_test(test_time_is_conserved), cmocka_unit_test(test_budget_changes_no_cause),
	  cmocka_unit_test(test_budget_changes_no_hotspots_cause),
	  cmocka_unit_test(test_result_mid_stream_changes_nothing))
