#include "capture/blocking_syscall.h"

#include "bpf/abi/syscalls.h"
#include "unit.h"

#include <sys/syscall.h>

static void test_record_converts_to_blocking_call(void **state)
{
	static const struct {
		struct blocking_syscall record;
		struct blocking_call expected;
	} cases[] = {
		{{SYS_read, 19, WAIT_OBJECT_SOCKET, SLEEP_INTERRUPTIBLE},
		 {"read", NULL, -1, WAIT_INTERRUPTIBLE, TARGET_SOCKET}},
		{{SYS_write, 1, WAIT_OBJECT_PIPE, SLEEP_UNINTERRUPTIBLE},
		 {"write", NULL, 1, WAIT_UNINTERRUPTIBLE, TARGET_PIPE}},
		{{SYS_read, 7, WAIT_OBJECT_PIPE, SLEEP_INTERRUPTIBLE, false, 9, "fifo\0run"},
		 {"read", "/run/fifo", -1, WAIT_INTERRUPTIBLE, TARGET_PIPE}},
		{{SYS_fsync, 7, WAIT_OBJECT_FILE, SLEEP_IO_WAIT, true, 10, "a.db\0data"},
		 {"fsync", "…/data/a.db", -1, WAIT_DISK, TARGET_FILE}},
		{{SYS_read, 7, WAIT_OBJECT_FILE, SLEEP_INTERRUPTIBLE},
		 {"read", NULL, 7, WAIT_INTERRUPTIBLE, TARGET_FILE}},
		{{SYS_openat, -1, WAIT_OBJECT_PATH_ARGUMENT, SLEEP_FD_TABLE_RESIZE, true, 4, "a/b"},
		 {"openat", "a/b…", -1, WAIT_FD_TABLE, TARGET_FILE}},
		{{SYSCALL_NONE, -1, WAIT_OBJECT_UNKNOWN, SLEEP_IO_WAIT},
		 {NULL, NULL, -1, WAIT_DISK, TARGET_NONE}},
		{{9999, -1, WAIT_OBJECT_UNKNOWN, SLEEP_INTERRUPTIBLE},
		 {"syscall_9999", NULL, -1, WAIT_INTERRUPTIBLE, TARGET_NONE}},
	};
	struct stack_table *stacks = stack_table_new();

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_ptr_equal(blocking_syscall_intern(stacks, &cases[i].record),
				 stack_table_intern_call(stacks, &cases[i].expected));
	stack_table_free(stacks);
}

RUN_TESTS(cmocka_unit_test(test_record_converts_to_blocking_call))
