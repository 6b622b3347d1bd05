#include "unit.h"

#include "symbols/memory_cache.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MEMORY_BYTES = 4 * MEMORY_LINE_COUNT * MEMORY_LINE_BYTES, MAX_READ_BYTES = 600 };

static void test_reads_equal_the_memory_since_the_last_invalidation(void **state)
{
	g_autofree struct memory_cache *cache = g_new0(struct memory_cache, 1);
	uint8_t memory[MEMORY_BYTES], buffer[MAX_READ_BYTES];
	int memory_fd = memfd_create("memory", 0);

	for (int round = 0; round < ROUNDS; round++) {
		size_t address = g_random_int_range(0, MEMORY_BYTES + MEMORY_LINE_BYTES);
		size_t size = g_random_int_range(1, round % 2 ? 9 : MAX_READ_BYTES);

		if (round % 100 == 0) {
			for (size_t i = 0; i < MEMORY_BYTES; i++)
				memory[i] = (uint8_t)g_random_int();
			assert_int_equal(pwrite(memory_fd, memory, MEMORY_BYTES, 0), MEMORY_BYTES);
			memory_cache_invalidate(cache);
		}
		bool is_read = memory_cache_read(cache, memory_fd, address, buffer, size);

		assert_int_equal(is_read, address + size <= MEMORY_BYTES);
		if (is_read)
			assert_memory_equal(buffer, memory + address, size);
	}
	close(memory_fd);
}

RUN_TESTS(cmocka_unit_test(test_reads_equal_the_memory_since_the_last_invalidation))
