#include "bpf/abi/off_cpu.h"
#include "bpf/abi/records.h"

#include "unit.h"

static void test_interval_is_classified_by_reason(void **state)
{
	static const struct {
		enum off_cpu_reason reason;
		__u64 run_delay_ns;
		struct waits expected;
	} cases[] = {
		{OFF_CPU_RUNNABLE, 0, {.queued_ns = 100}},
		{OFF_CPU_ASLEEP, 30, {.blocked_ns = 70, .queued_ns = 30}},
		{OFF_CPU_ASLEEP, 500, {.queued_ns = 100}},
		{OFF_CPU_STOPPED, 30, {.stopped_ns = 70, .queued_ns = 30}},
		{OFF_CPU_RUNTIME_LOCK, 30, {.gil_ns = 100}},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct waits waits = off_cpu_classify(cases[i].reason, 100, cases[i].run_delay_ns);

		assert_memory_equal(&waits, &cases[i].expected, sizeof(waits));
	}
}

static void test_interval_ends_at_switch_in_or_now(void **state)
{
	struct measured_thread thread = {.turn.off_since_ns = 1000, .off_cpu.switch_in_ns = 900};

	assert_int_equal(off_cpu_get_duration_ns(&thread, 1500), 500);
	assert_int_equal(off_cpu_get_duration_ns(&thread, 999), 0);
	thread.off_cpu.switch_in_ns = 1200;
	assert_int_equal(off_cpu_get_duration_ns(&thread, 1500), 200);
	thread.turn.off_since_ns = 0;
	assert_int_equal(off_cpu_get_duration_ns(&thread, 1500), 0);
}

static void test_turn_record_counts_deferred_events(void **state)
{
	struct measured_thread thread = {.turn = {.ready = 1, .previous_ready = 5}};
	struct turn_record record;

	turn_record_fill(&record, &thread, 1000);
	assert_int_equal(record.ready, 1);
	thread.run.callback.flags = CALLBACK_DEFERS_EVENTS;
	turn_record_fill(&record, &thread, 1000);
	assert_int_equal(record.ready, 5);
}

RUN_TESTS(cmocka_unit_test(test_interval_is_classified_by_reason),
	  cmocka_unit_test(test_interval_ends_at_switch_in_or_now),
	  cmocka_unit_test(test_turn_record_counts_deferred_events))
