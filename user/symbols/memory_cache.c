#include "symbols/memory_cache.h"

#include "symbols/remote_memory.h"

#include <string.h>

static const uint8_t *find_or_read_line(struct memory_cache *cache, int memory_fd, uint64_t address)
{
	unsigned index = cache->fill_count % MEMORY_LINE_COUNT;

	for (unsigned i = 0; i < cache->fill_count && i < MEMORY_LINE_COUNT; i++)
		if (cache->line_addresses[i] == address)
			return cache->lines[i];
	/* A line is within one page, so a failed read writes nothing. */
	if (!remote_memory_read(memory_fd, address, cache->lines[index], MEMORY_LINE_BYTES))
		return NULL;
	cache->line_addresses[index] = address;
	cache->fill_count++;
	return cache->lines[index];
}

bool memory_cache_read(struct memory_cache *cache, int memory_fd, uint64_t address, void *buffer,
		       size_t size)
{
	size_t offset = address % MEMORY_LINE_BYTES;

	if (size > MEMORY_LINE_BYTES - offset)
		return remote_memory_read(memory_fd, address, buffer, size);
	const uint8_t *line = find_or_read_line(cache, memory_fd, address - offset);

	if (line)
		memcpy(buffer, line + offset, size);
	return line;
}
