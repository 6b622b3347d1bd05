#include "unit.h"

#include "analysis/place.h"

static struct placement place_ms(double ms, struct job job)
{
	struct costs costs = costs_get_defaults();

	job.own_ns = (uint64_t)(ms * NS_PER_MS);
	return place(&job, &costs);
}

static void the_first_row_that_fits_decides(void **state)
{
	static const struct {
		double ms;
		struct job job;
		enum verdict verdict;
	} rows[] = {
		{1, {.cause = CAUSE_SYNC_IO}, VERDICT_LEAVE},
		{500, {.cause = CAUSE_GC, .purity = STATE_STATED}, VERDICT_LEAVE},
		{500, {.cause = CAUSE_THROTTLED}, VERDICT_LEAVE},
		{500, {.cause = CAUSE_HOUSEKEEPING, .is_opaque_call = true}, VERDICT_LEAVE},
		{500, {.cause = CAUSE_GIL}, VERDICT_LEAVE},
		{20, {.cause = CAUSE_GIL, .holds_gil = true}, VERDICT_OFFLOAD},
		{1.1, {.cause = CAUSE_ZLIB, .purity = STATE_STATED}, VERDICT_OFFLOAD},
		{20, {.is_opaque_call = true, .is_in_worker = true}, VERDICT_OFFLOAD},
		{500, {.cause = CAUSE_JSON, .purity = PURITY_STATED}, VERDICT_SLICE},
		{500, {.cause = CAUSE_MICROTASKS}, VERDICT_SLICE},
		{500, {.is_in_worker = true}, VERDICT_SLICE},
		{500, {.purity = STATE_SEEN}, VERDICT_SLICE},
		{50, {.cause = CAUSE_CPU}, VERDICT_OFFLOAD},
		{49.9, {.purity = PURITY_STATED}, VERDICT_SLICE},
		{500, {.is_on_pool = true, .cause = CAUSE_CRYPTO}, VERDICT_LEAVE},
		{500, {.is_on_pool = true, .cause = CAUSE_POOL_STARVED}, VERDICT_OFFLOAD},
		{500,
		 {.is_on_pool = true, .cause = CAUSE_POOL_STARVED, .is_divisible_task = true},
		 VERDICT_SLICE},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		assert_int_equal(place_ms(rows[i].ms, rows[i].job).verdict, rows[i].verdict);
}

static void assumed_purity_gets_a_plan_too(void **state)
{
	assert_int_equal(place_ms(290, (struct job){.purity = PURITY_ASSUMED}).plan.count, 37);
	assert_int_equal(place_ms(290, (struct job){.purity = PURITY_STATED}).plan.count, 0);
}

static void slices_fit_the_budget_and_cover_the_job(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct costs costs = costs_merge(
			(struct costs){.budget_ns = NS_PER_MS + random_ns()}, costs_get_defaults());
		struct job job = {.own_ns = random_ns(), .purity = STATE_STATED};
		struct placement placement = place(&job, &costs);
		const struct slice_plan *plan = &placement.plan;

		assert_int_equal(placement.is_within_budget, job.own_ns <= costs.budget_ns);
		assert_int_equal(!plan->count, placement.is_within_budget);
		assert_true(plan->slice_ns < costs.budget_ns);
		assert_true(!plan->count ||
			    job.own_ns - plan->count * plan->slice_ns < plan->count);
	}
}

RUN_TESTS(cmocka_unit_test(the_first_row_that_fits_decides),
	  cmocka_unit_test(assumed_purity_gets_a_plan_too),
	  cmocka_unit_test(slices_fit_the_budget_and_cover_the_job))
