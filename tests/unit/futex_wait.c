#include "unit.h"

#include "bpf/runtime/futex_wait.h"

#include <sys/mman.h>
#include <unistd.h>

/* A synthetic musl process with two condition variables, of which one is in the range. */
enum { IN_RANGE = 0x1000, OUT_OF_RANGE = 0x2000, STACKS = 0x10000, STACK_BYTES = 0x400 };
enum { WAITER_COUNT = 1024, NODE_OFFSET = 128 };

static const struct futex_range range = {IN_RANGE, 0x100};

static void write_word(int memory_fd, uint64_t address, uint64_t word)
{
	assert_int_equal(pwrite(memory_fd, &word, sizeof(word), (off_t)address), sizeof(word));
}

static struct futex_wait get_wait(int index)
{
	uint64_t sp = STACKS + (uint64_t)index * STACK_BYTES;

	return (struct futex_wait){sp + NODE_OFFSET + MUSL_WAITER_FUTEX, MUSL_WAIT_OPERATION,
				   MUSL_WAIT_VALUE, sp};
}

/* Returns the memory. Every waiter's stack has the addresses of both variables. */
static int create_waiters(uint64_t condition)
{
	int memory_fd = memfd_create("target", 0);
	uint64_t previous = condition;

	assert_int_equal(ftruncate(memory_fd, STACKS + WAITER_COUNT * STACK_BYTES), 0);
	for (int index = 0; index < WAITER_COUNT; index++) {
		uint64_t sp = get_wait(index).sp;

		write_word(memory_fd, sp + 16, OUT_OF_RANGE);
		write_word(memory_fd, sp + 24, IN_RANGE);
		write_word(memory_fd, previous + MUSL_LIST_LINK, sp + NODE_OFFSET);
		previous = sp + NODE_OFFSET;
	}
	return memory_fd;
}

static void test_waiter_is_found_at_any_position_in_the_list(void **state)
{
	int memory_fd = create_waiters(IN_RANGE);

	for (int index = 0; index < WAITER_COUNT; index += 33) {
		struct futex_wait wait = get_wait(index);

		assert_true(futex_wait_is_in_range(&wait, &range, memory_fd));
		write_word(memory_fd, wait.sp + 24, 0);
		assert_false(futex_wait_is_in_range(&wait, &range, memory_fd));
		wait.saved_registers[index % CALLEE_SAVED_REGISTER_COUNT] = IN_RANGE;
		assert_true(futex_wait_is_in_range(&wait, &range, memory_fd));
	}
	close(memory_fd);
}

static void test_stale_address_of_another_variable_is_ignored(void **state)
{
	int memory_fd = create_waiters(OUT_OF_RANGE);
	struct futex_wait wait = get_wait(0);

	assert_false(futex_wait_is_in_range(&wait, &range, memory_fd));
	/* A cyclic list. */
	write_word(memory_fd, IN_RANGE + MUSL_LIST_LINK, IN_RANGE);
	assert_false(futex_wait_is_in_range(&wait, &range, memory_fd));
	close(memory_fd);
}

static void test_waiter_that_a_signal_has_unlinked_is_found(void **state)
{
	int memory_fd = create_waiters(IN_RANGE);
	struct futex_wait wait = get_wait(0);

	write_word(memory_fd, IN_RANGE + MUSL_LIST_LINK, 0);
	write_word(memory_fd, wait.sp + NODE_OFFSET + MUSL_WAITER_STATE, MUSL_STATE_SIGNALED);
	assert_true(futex_wait_is_in_range(&wait, &range, memory_fd));
	/* A semaphore on the stack, after a variable that equals 1. */
	wait.value = 0;
	assert_false(futex_wait_is_in_range(&wait, &range, memory_fd));
	close(memory_fd);
}

RUN_TESTS(cmocka_unit_test(test_waiter_is_found_at_any_position_in_the_list),
	  cmocka_unit_test(test_stale_address_of_another_variable_is_ignored),
	  cmocka_unit_test(test_waiter_that_a_signal_has_unlinked_is_found))
