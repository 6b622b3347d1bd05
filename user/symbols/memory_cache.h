/* Serves small reads of a process's memory from lines that were read earlier. A system call costs
 * the same for a word as for a line, and an object's fields are adjacent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MEMORY_LINE_BYTES = 512, MEMORY_LINE_COUNT = 16 };

/* A zeroed cache is empty. */
struct memory_cache {
	uint64_t line_addresses[MEMORY_LINE_COUNT];
	uint8_t lines[MEMORY_LINE_COUNT][MEMORY_LINE_BYTES];
	unsigned fill_count; /* since the cache was empty; the oldest line is replaced */
};

/* Later reads see the memory as it is from now on. */
static inline void memory_cache_invalidate(struct memory_cache *cache)
{
	cache->fill_count = 0;
}

/* A read that spans lines bypasses the cache. */
bool memory_cache_read(struct memory_cache *cache, int memory_fd, uint64_t address, void *buffer,
		       size_t size);
