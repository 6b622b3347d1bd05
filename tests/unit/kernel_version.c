#include "unit.h"

#include "capture/kernel_version.h"

static void test_usercopy_bug_version_boundaries(void **state)
{
	static const struct {
		const char *release, *version;
		bool is_affected;
	} cases[] = {
		{"5.15.0-91-generic", "#101-Ubuntu SMP", false},
		{"5.18.19", "#1 SMP", false},
		{"5.19.0-46-generic", "#47~22.04.1-Ubuntu SMP", true},
		{"6.0.12-arch1-1", "#1 SMP", true},
		{"6.1.4", "#1 SMP", true},
		{"6.1.35", "#1 SMP", true},
		{"6.1.36", "#1 SMP", false},
		{"6.1.112-124.190.amzn2023.x86_64", "#1 SMP", false},
		{"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true},
		{"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", false},
		{"6.2.0", "#1 SMP", true},
		{"6.3.9", "#1 SMP", true},
		{"6.3.10", "#1 SMP", false},
		{"6.12.5", "#1 SMP", false},
		{"6.20.0", "#1 SMP", false},
		{"7.0.0", "#1 SMP", false},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(kernel_has_usercopy_lock_bug(cases[i].release, cases[i].version),
				 cases[i].is_affected);
}

RUN_TESTS(cmocka_unit_test(test_usercopy_bug_version_boundaries))
