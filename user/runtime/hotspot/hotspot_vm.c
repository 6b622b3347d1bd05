#include "runtime/hotspot/hotspot_vm.h"

#include "symbols/remote_memory.h"
#include "util/clock.h"

enum { BLOCK_BYTES = 512, BLOCK_COUNT = 1021, MAX_STRING_BYTES = 128 };

struct hotspot_block {
	uint64_t index, generation_ns;
	uint8_t bytes[BLOCK_BYTES];
};

struct hotspot_vm *hotspot_vm_new(int memory_fd)
{
	struct hotspot_vm *vm = g_new0(struct hotspot_vm, 1);

	vm->memory_fd = memory_fd;
	vm->blocks = g_new0(struct hotspot_block, BLOCK_COUNT);
	vm->generation_ns = get_monotonic_ns();
	vm->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return vm;
}

void hotspot_vm_free(struct hotspot_vm *vm)
{
	g_free(vm->blocks);
	g_hash_table_unref(vm->names);
	g_free(vm);
}

void hotspot_vm_expire_cache(struct hotspot_vm *vm, uint64_t at_ns)
{
	if (vm->generation_ns <= at_ns)
		vm->generation_ns = MAX(get_monotonic_ns(), vm->generation_ns + 1);
}

/* Returns NULL if the block is unreadable. The result is valid until the next call. */
static const uint8_t *get_block(struct hotspot_vm *vm, uint64_t index)
{
	struct hotspot_block *block = &vm->blocks[index % BLOCK_COUNT];

	if (block->index == index && block->generation_ns == vm->generation_ns)
		return block->bytes;
	bool is_readable =
		remote_memory_read(vm->memory_fd, index * BLOCK_BYTES, block->bytes, BLOCK_BYTES);

	block->index = index;
	block->generation_ns = is_readable ? vm->generation_ns : 0;
	return is_readable ? block->bytes : NULL;
}

bool hotspot_vm_read(struct hotspot_vm *vm, uint64_t address, void *buffer, size_t size)
{
	for (size_t copied = 0; copied < size;) {
		const uint8_t *block = get_block(vm, (address + copied) / BLOCK_BYTES);
		size_t offset = (address + copied) % BLOCK_BYTES;
		size_t count = MIN(size - copied, BLOCK_BYTES - offset);

		if (!block) {
			memset(buffer, 0, size);
			return false;
		}
		memcpy((uint8_t *)buffer + copied, block + offset, count);
		copied += count;
	}
	return true;
}

uint64_t hotspot_vm_read_integer(struct hotspot_vm *vm, uint64_t address, size_t size)
{
	uint64_t value = 0;

	g_assert(size <= sizeof(value));
	hotspot_vm_read(vm, address, &value, size);
	return value;
}

char *hotspot_vm_read_string(struct hotspot_vm *vm, uint64_t address)
{
	char text[MAX_STRING_BYTES];
	size_t head_size = MIN(sizeof(text), BLOCK_BYTES - address % BLOCK_BYTES);

	/* The string can end just before an unreadable page. */
	hotspot_vm_read(vm, address, text, head_size);
	hotspot_vm_read(vm, address + head_size, text + head_size, sizeof(text) - head_size);
	return g_strndup(text, strnlen(text, sizeof(text)));
}

uint8_t hotspot_vm_read_stream_byte(struct hotspot_vm *vm, uint64_t *address)
{
	return (uint8_t)hotspot_vm_read_integer(vm, (*address)++, 1);
}

/* UNSIGNED5: at most five bytes in base 64, of which one below 192 is the last. From JDK 20, each
 * byte is stored plus 1. */
uint32_t hotspot_vm_read_stream_number(struct hotspot_vm *vm, uint64_t *address)
{
	enum { MAX_BYTES = 5, FIRST_CONTINUATION = 192, BITS_PER_BYTE = 6 };
	uint32_t bias = vm->version >= 20, value = 0;

	for (int i = 0; i < MAX_BYTES; i++) {
		uint32_t byte = hotspot_vm_read_stream_byte(vm, address);

		value += (byte - bias) << BITS_PER_BYTE * i;
		if (byte < FIRST_CONTINUATION)
			break;
	}
	return value;
}
