#include "unit.h"

#include "runtime/v8/v8_heap.h"

#include <sys/mman.h>
#include <unistd.h>

/* Untagged addresses in a synthetic heap. */
enum { META_MAP = 0x100, FLAT_MAP = 0x200, THIN_MAP = 0x300, REUSED = 0x1000, HEAP_BYTES = 0x4000 };
enum { FLAT = 0x400, OLD_THIN = 0x500, MIDDLE_THIN = 0x600, NEW_THIN = 0x700 };

static void write_word(const struct v8_heap *heap, uint64_t address, uint64_t word)
{
	assert_int_equal(pwrite(heap->memory_fd, &word, 8, (off_t)address), 8);
}

static void write_map(const struct v8_heap *heap, uint64_t address, uint32_t type)
{
	write_word(heap, address, META_MAP + V8_HEAP_TAG);
	write_word(heap, address + V8_MAP_TYPE, type);
}

/* The string has four characters. */
static void write_string(const struct v8_heap *heap, uint64_t address, uint64_t map_word,
			 uint64_t data)
{
	write_word(heap, address, map_word);
	write_word(heap, address + V8_STRING_LENGTH, 4);
	write_word(heap, address + V8_STRING_DATA, data);
}

static struct v8_heap create_heap(void)
{
	struct v8_heap heap = {.memory_fd = memfd_create("heap", 0)};

	assert_int_equal(ftruncate(heap.memory_fd, HEAP_BYTES), 0);
	write_map(&heap, META_MAP, V8_FIRST_NONSTRING_TYPE);
	write_map(&heap, FLAT_MAP, V8_SEQUENTIAL | V8_STRING_ONE_BYTE);
	write_map(&heap, THIN_MAP, V8_THIN | V8_STRING_ONE_BYTE);
	write_string(&heap, FLAT, FLAT_MAP + V8_HEAP_TAG, 'n' | 'a' << 8 | 'm' << 16 | 'e' << 24);
	return heap;
}

static void test_moved_object_is_read_at_its_current_address(void **state)
{
	struct v8_heap heap = create_heap();

	write_string(&heap, OLD_THIN, MIDDLE_THIN, REUSED + V8_HEAP_TAG);
	write_string(&heap, MIDDLE_THIN, NEW_THIN, REUSED + V8_HEAP_TAG);
	write_string(&heap, NEW_THIN, THIN_MAP + V8_HEAP_TAG, FLAT + V8_HEAP_TAG);
	g_autofree char *text = v8_read_string(&heap, OLD_THIN + V8_HEAP_TAG);

	assert_non_null(text);
	assert_string_equal(text, "name");
	close(heap.memory_fd);
}

/* Reused memory holds pointers to objects that are not maps, and small integers. */
static void test_reused_memory_is_never_a_string(void **state)
{
	enum { WORD_COUNT = 512 };
	struct v8_heap heap = create_heap();

	for (uint64_t i = 0; i < WORD_COUNT; i++) {
		uint64_t value = (uint64_t)g_random_int_range(0, 64);

		write_word(&heap, REUSED + 8 * i,
			   g_random_boolean() ? value << 32 : FLAT + V8_HEAP_TAG);
	}
	for (uint64_t i = 0; i < WORD_COUNT; i++)
		assert_null(v8_read_string(&heap, REUSED + 8 * i + V8_HEAP_TAG));
	close(heap.memory_fd);
}

RUN_TESTS(cmocka_unit_test(test_moved_object_is_read_at_its_current_address),
	  cmocka_unit_test(test_reused_memory_is_never_a_string))
