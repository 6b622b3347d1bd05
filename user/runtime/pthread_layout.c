#include "runtime/pthread_layout.h"

#include "symbols/remote_memory.h"

/* Offsets in struct pthread from musl 1.2.2 on, and the size of its struct start_args. */
enum {
	MUSL_DESCRIPTOR_OFFSET = BY_ARCH(0, -200),
	MUSL_STACK_TOP = BY_ARCH(88, 72),
	MUSL_KEY_VALUES = BY_ARCH(128, 112),
	MUSL_START_ARGUMENTS_BYTES = 32,
};

/* Returns 0 unless the descriptor starts with its own address. So does glibc's on x86-64, but it
 * has padding at the offsets above. */
static uint64_t read_musl_field(int memory_fd, uint64_t tls, uint64_t offset)
{
	uint64_t descriptor = tls + (uint64_t)MUSL_DESCRIPTOR_OFFSET;

	if (remote_memory_read_word(memory_fd, descriptor) != descriptor)
		return 0;
	return remote_memory_read_word(memory_fd, descriptor + offset);
}

uint64_t musl_read_start_routine(int memory_fd, uint64_t tls)
{
	uint64_t stack_top = read_musl_field(memory_fd, tls, MUSL_STACK_TOP) & ~7ULL;

	return stack_top
		       ? remote_memory_read_word(memory_fd, stack_top - MUSL_START_ARGUMENTS_BYTES)
		       : 0;
}

void musl_read_key_values(int memory_fd, uint64_t tls, uint64_t values[MUSL_KEY_COUNT])
{
	uint64_t address = read_musl_field(memory_fd, tls, MUSL_KEY_VALUES);

	if (address)
		remote_memory_read_partial(memory_fd, address, values,
					   MUSL_KEY_COUNT * sizeof(*values));
}
