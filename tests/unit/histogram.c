#include "unit.h"

#include "model/histogram.h"
#include "util/units.h"

static int ascending(const void *first, const void *second)
{
	uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;

	return (a > b) - (a < b);
}

static void assert_near(uint64_t actual, uint64_t expected)
{
	assert_in_range(actual, expected - expected / 50, expected + expected / 50);
}

static void buckets_are_ordered_and_within_two_percent(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t ns = random_ns();

		assert_near(histogram_get_midpoint_ns(histogram_get_bucket_index(ns)), ns);
		assert_true(histogram_get_bucket_index(ns) <=
			    histogram_get_bucket_index(ns + random_ns()));
	}
}

static void percentiles_agree_with_sorting_however_the_values_were_merged(void **state)
{
	struct histogram halves[2] = {0};
	uint64_t values[ROUNDS];

	for (int i = 0; i < ROUNDS; i++)
		histogram_add(&halves[g_random_boolean()], values[i] = random_ns());
	histogram_merge(&halves[0], &halves[1]);
	qsort(values, ROUNDS, sizeof(*values), ascending);
	for (int percent = 1; percent <= 100; percent++)
		assert_near(histogram_get_percentile(&halves[0], percent),
			    values[ROUNDS * percent / 100 - 1]);
	assert_int_equal(halves[0].max_ns, values[ROUNDS - 1]);
	histogram_subtract(&halves[0], &halves[1]);
	assert_int_equal(halves[0].count + halves[1].count, ROUNDS);
	histogram_clear(&halves[0]);
	histogram_clear(&halves[1]);
}

RUN_TESTS(cmocka_unit_test(buckets_are_ordered_and_within_two_percent),
	  cmocka_unit_test(percentiles_agree_with_sorting_however_the_values_were_merged))
