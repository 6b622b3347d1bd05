#include "unit.h"

#include "capture/rate_limiter.h"

static void test_cpu_time_converges_to_limit_and_interval_resets_when_idle(void **state)
{
	const uint64_t step_ns = NS_PER_S / 4, sample_cost_ns = NS_PER_MS;
	struct rate_limiter limiter = {0};
	uint64_t now_ns = 0, total_cpu_ns = 0, interval_ns = 0;

	for (; now_ns < 1000 * NS_PER_S; now_ns += step_ns) {
		uint64_t cpu_ns = sample_cost_ns * step_ns / MAX(interval_ns, 4 * NS_PER_MS);

		total_cpu_ns += cpu_ns;
		interval_ns = rate_limiter_update(&limiter, cpu_ns, 1, now_ns);
	}
	assert_in_range(total_cpu_ns, now_ns / 100, now_ns / 90);
	for (int step = 0; step < 80; step++)
		interval_ns = rate_limiter_update(&limiter, 0, 1, now_ns += step_ns);
	assert_int_equal(interval_ns, 0);
}

RUN_TESTS(cmocka_unit_test(test_cpu_time_converges_to_limit_and_interval_resets_when_idle))
