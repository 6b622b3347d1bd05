#include "scenario.h"

enum { POOL_THREAD = 1 };

/* One task holds a pool of one thread for `hold_ms`, while a second waits. */
static struct scenario *new_pool_scenario(const char *submitter, double hold_ms)
{
	struct scenario *scenario = new_empty_scenario();
	struct task_event holder = {1, NULL, parse_stack(scenario->stacks, submitter)};
	struct task_event waiter = {2, "fs.stat", parse_stack(scenario->stacks, "check")};

	add_thread(scenario, (struct thread_event){.is_pool = true});
	add_thread(scenario, (struct thread_event){0});
	scenario->thread = POOL_THREAD;
	add_event(scenario, (struct event){EVENT_POOL_PROBES, .probes = POOL_PROBED});
	add_event(scenario, (struct event){EVENT_SUBMIT, .task = holder});
	add_event(scenario, (struct event){EVENT_TASK_START, .task = holder});
	add_event(scenario, (struct event){EVENT_SUBMIT, .task = waiter});
	ADD_TURNS(scenario, 1, 0, {NULL, hold_ms});
	add_event(scenario, (struct event){EVENT_TASK_START, .task = waiter});
	ADD_TURNS(scenario, 1, 0, {NULL, 0.1});
	return scenario;
}

static void test_holder_is_blamed_and_waiter_is_not(void **state)
{
	g_autoptr(scenario_t) scenario =
		new_pool_scenario("route;hash;node:internal/crypto/pbkdf2#pbkdf2", 200);

	assert_hotspots(scenario, "hash pool-starved 1");
	assert_string_equal(get_hotspot(&scenario->result, 0)->task, "pbkdf2");
	assert_int_equal(result_get_pool(&scenario->result, 0)->starved_ns, ms_to_ns(190));
}

static void test_short_starvation_is_healthy(void **state)
{
	g_autoptr(scenario_t) transient = new_pool_scenario("hash", 59);
	g_autoptr(scenario_t) lasting = new_pool_scenario("hash", 61);

	assert_int_equal(analyze(transient, 10)->status, STATUS_HEALTHY);
	assert_int_equal(analyze(lasting, 10)->status, STATUS_POOL_STARVED);
}

static void test_caller_of_an_unknown_frame_is_not_blamed(void **state)
{
	g_autoptr(scenario_t) scenario =
		new_pool_scenario("route;?;node:internal/crypto/pbkdf2#pbkdf2", 200);

	assert_hotspots(scenario, "(unknown) pool-starved 1");
}

/* A pool has one of its `max_threads`, which runs 50 tasks while the queue stays at `depth`. */
static struct scenario *new_managed_scenario(uint32_t max_threads, uint32_t depth, double task_ms)
{
	struct scenario *scenario = new_scenario();

	add_thread(scenario, (struct thread_event){
				     .is_pool = true, .pool_id = 1, .pool_name = POOL_NAME_ANYIO});
	for (int poll = 0; poll < 5; poll++) {
		add_event(scenario,
			  (struct event){EVENT_POOL_QUEUE, .queue = {max_threads, depth}});
		ADD_TURNS(scenario, 10, 0, {"handle;query", task_ms, .syscall = "read"});
	}
	add_event(scenario, (struct event){EVENT_POOL_QUEUE, .queue = {max_threads, depth}});
	return scenario;
}

static void test_managed_pool_is_starved_by_a_queue_that_outlasts_the_budget(void **state)
{
	g_autoptr(scenario_t) starved = new_managed_scenario(1, 3, 19);
	g_autoptr(scenario_t) no_queue = new_managed_scenario(1, 0, 19);
	g_autoptr(scenario_t) short_waits = new_managed_scenario(1, 2, 3);
	g_autoptr(scenario_t) can_grow = new_managed_scenario(2, 3, 19);

	assert_hotspots(starved, "query pool-starved 50");
	assert_string_equal(get_hotspot(&starved->result, 0)->task, "handle");
	assert_int_equal(result_get_pool(&starved->result, 0)->mean_wait_ns, ms_to_ns(3 * 20));
	assert_int_equal(analyze(no_queue, 1)->status, STATUS_HEALTHY);
	assert_int_equal(analyze(short_waits, 1)->status, STATUS_HEALTHY);
	assert_int_equal(analyze(can_grow, 1)->status, STATUS_HEALTHY);
}

static void submit_hash(struct scenario *scenario, const char *function)
{
	g_autofree char *stack = g_strconcat(function, ";node:internal/crypto/pbkdf2#pbkdf2", NULL);

	add_event(scenario,
		  (struct event){EVENT_SUBMIT,
				 .task = {1, NULL, parse_stack(scenario->stacks, stack)}});
}

/* Returns the function that a task is attributed to, if `earlier_submitter` queued one before
 * analyzer_restart(), and `hash` after it. */
static char *infer_after_restart(const char *earlier_submitter)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	add_thread(scenario, (struct thread_event){.is_pool = true});
	add_event(scenario, (struct event){EVENT_POOL_PROBES, .probes = POOL_SUSPENDED});
	submit_hash(scenario, earlier_submitter);
	analyze(scenario, 0);
	guint index = scenario->events->len;

	result_clear(&scenario->result);
	analyzer_restart(&scenario->analyzer);
	submit_hash(scenario, "hash");
	ADD_TURNS(scenario, 1, 0, {"!PKCS5_PBKDF2_HMAC", 100});
	add_event(scenario, (struct event){EVENT_END});
	for (; index < scenario->events->len; index++)
		analyzer_handle_event(&scenario->analyzer,
				      &g_array_index(scenario->events, struct event, index));
	result_init(&scenario->result, &scenario->analyzer);
	return g_strdup(get_hotspot(&scenario->result, 0)->function);
}

static void test_submitters_are_remembered_across_a_restart(void **state)
{
	g_autofree char *sole = infer_after_restart("hash"),
			*shared = infer_after_restart("derive");

	assert_string_equal(sole, "hash");
	assert_string_equal(shared, "(unknown)");
}

RUN_TESTS(cmocka_unit_test(test_managed_pool_is_starved_by_a_queue_that_outlasts_the_budget),
	  cmocka_unit_test(test_submitters_are_remembered_across_a_restart),
	  cmocka_unit_test(test_holder_is_blamed_and_waiter_is_not),
	  cmocka_unit_test(test_short_starvation_is_healthy),
	  cmocka_unit_test(test_caller_of_an_unknown_frame_is_not_blamed))
