#include "capture/capabilities.h"

#include "unit.h"

#include <sys/prctl.h>

/* The drop is permanent, so this program has one test. */
static void test_restrict_keeps_only_the_mask(void **state)
{
	if (!capabilities_are_effective(CAPABILITY(KILL) | CAPABILITY(CHOWN)))
		skip();
	assert_true(capabilities_restrict(CAPABILITY(KILL), NULL));
	cap_t current = cap_get_proc(), expected = cap_from_text("cap_kill=ep");

	assert_int_equal(cap_compare(current, expected), 0);
	assert_int_equal(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
	assert_false(capabilities_are_effective(CAPABILITY(KILL) | CAPABILITY(CHOWN)));
	assert_string_equal(capabilities_find_missing_for_tracing(), "CAP_BPF and CAP_PERFMON");
	cap_free(current);
	cap_free(expected);
}

RUN_TESTS(cmocka_unit_test(test_restrict_keeps_only_the_mask))
