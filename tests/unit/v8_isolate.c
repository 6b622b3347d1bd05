#include "unit.h"

#include "runtime/pthread_layout.h"
#include "runtime/v8/v8_isolate.h"

#include <sys/mman.h>
#include <unistd.h>

/* A synthetic process with one thread, whose descriptor is at the top of its stack. */
enum { HEAP = 0x20000, STACK = 0x100000, STACK_BYTES = 0x100000, TLS = 0x1fe000, SP = 0x1fc000 };

static void write_words(int memory_fd, uint64_t address, const uint64_t *words, size_t count)
{
	assert_int_equal(pwrite(memory_fd, words, 8 * count, (off_t)address), 8 * count);
}

/* Whether the object at `address`, which a thread-local variable points at, is detected. */
static bool is_detected_as_isolate(uint64_t address, uint64_t third_word, uint64_t sixth_word)
{
	int memory_fd = memfd_create("target", 0);
	struct runtime_thread_state thread = {0};

	assert_int_equal(ftruncate(memory_fd, STACK + 2 * STACK_BYTES), 0);
	write_words(memory_fd, TLS + PTHREAD_OFFSET + 64, (uint64_t[]){STACK, STACK_BYTES}, 2);
	write_words(memory_fd, TLS - 8, &address, 1);
	write_words(memory_fd, address, (uint64_t[]){0, address, third_word, 0, 0, sixth_word}, 6);
	v8_find_thread_state(&(struct v8_heap){memory_fd, &(struct v8_layout){0}, NULL}, TLS, SP,
			     &thread);
	close(memory_fd);
	return thread.state == address;
}

static void test_stack_limit_must_be_in_the_threads_stack(void **state)
{
	assert_true(is_detected_as_isolate(HEAP, STACK + 4096, 0));
	assert_false(is_detected_as_isolate(HEAP, STACK - 4096, 0));
}

static void test_similar_objects_are_rejected(void **state)
{
	assert_false(is_detected_as_isolate(HEAP, 0, STACK + 4096));
	assert_false(is_detected_as_isolate(SP - 1024, STACK + 4096, 0));
}

RUN_TESTS(cmocka_unit_test(test_stack_limit_must_be_in_the_threads_stack),
	  cmocka_unit_test(test_similar_objects_are_rejected))
