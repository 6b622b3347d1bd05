/* Reads /proc/PID/mem, or any other file, at an offset. That descriptor is bound to one address
 * space, so reads fail after an exec or a reuse of the pid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* Returns the number of bytes read before the first unreadable page. */
static inline size_t remote_memory_read_partial(int memory_fd, uint64_t address, void *buffer,
						size_t size)
{
	ssize_t byte_count = pread(memory_fd, buffer, size, (off_t)address);

	return byte_count < 0 ? 0 : (size_t)byte_count;
}

static inline bool remote_memory_read(int memory_fd, uint64_t address, void *buffer, size_t size)
{
	return remote_memory_read_partial(memory_fd, address, buffer, size) == size;
}

/* Returns 0 if `address` is unreadable. */
static inline uint64_t remote_memory_read_word(int memory_fd, uint64_t address)
{
	uint64_t word;

	return remote_memory_read(memory_fd, address, &word, sizeof(word)) ? word : 0;
}
