#include "unit.h"

#include "rules/frame_rules.h"

static bool shares_locks(const char *file)
{
	struct stack_table *stacks = stack_table_new();
	struct function function = {"realloc", file, .origin = ORIGIN_SYSTEM,
				    .flags = FUNCTION_NATIVE};
	uint32_t flags = frame_rules_annotate(stacks, &function).flags;

	stack_table_free(stacks);
	return flags & FRAME_SHARES_LOCKS;
}

static void test_allocator_is_recognized_under_each_name_of_libc(void **state)
{
	assert_true(shares_locks("/usr/lib/x86_64-linux-gnu/libc.so.6"));
	assert_true(shares_locks("/usr/lib/x86_64-linux-musl/libc.so"));
	assert_true(shares_locks("/lib/ld-musl-x86_64.so.1"));
	assert_true(shares_locks("/lib/ld-musl-aarch64.so.1"));
	assert_false(shares_locks("/usr/lib/libcrypto.so.3"));
}

RUN_TESTS(cmocka_unit_test(test_allocator_is_recognized_under_each_name_of_libc))
