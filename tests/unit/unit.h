/* What every unit test includes. Random tests are seeded, so a failure repeats. */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

enum { SEED = 20270104, ROUNDS = 2000 };

#define RUN_TESTS(...)                                            \
	int main(void)                                            \
	{                                                         \
		const struct CMUnitTest tests[] = {__VA_ARGS__};  \
		g_random_set_seed(SEED);                          \
		return cmocka_run_group_tests(tests, NULL, NULL); \
	}

/* Spread evenly over the orders of magnitude from a microsecond to hours. */
static inline uint64_t random_ns(void)
{
	return (uint64_t)(g_random_double_range(1, 2) *
			  (double)(1024ULL << g_random_int_range(0, 34)));
}
