#include "runtime/v8/v8_heap_usage.h"

#include "bpf/abi/arch.h"
#include "symbols/remote_memory.h"

#include <glib.h>

enum { MAX_CODE_BYTES = 1024, MIN_LIMITS_OFFSET = 0x100, PAGE_BYTES = 4096 };

/* A function has several loads, in an order that depends on the compiler. So a row says which to
 * expect, and applies only if the code has it. */
static const struct heap_version {
	uint32_t major, limit, size;
	bool has_limits_object;
} versions[] = {
	{10, 0xe0, 0xa18}, {11, 0xe0, 0x9f0},	   {12, 0x48, 0x810},
	{13, 0x50, 0x850}, {14, 0x30, 0x48, true},
};

static const char *const limit_readers[] = {"_ZN2v88internal4Heap11MaxReserved*",
					    "_ZNK2v88internal4Heap11MaxReserved*", NULL};
static const char *const size_readers[] = {"_ZN2v88internal4Heap27PercentToOld*",
					   "_ZNK2v88internal4Heap27PercentToOld*",
					   "_ZNK2v88internal4Heap34OldGeneration*",
					   "_ZNK2v88internal10HeapLimits34OldGeneration*", NULL};

/* Zero-pads `code`, so that an instruction can be decoded at any offset. Returns the code's size.
 */
static size_t read_code(const struct elf_file *file, const char *name,
			uint8_t code[MAX_CODE_BYTES + 8])
{
	const struct symbol *symbol = elf_file_find_symbol(file, name);
	size_t size = symbol ? MIN(symbol->size, MAX_CODE_BYTES) : 0;

	memset(code, 0, MAX_CODE_BYTES + 8);
	return size && elf_file_read(file, symbol->address, code, size) ? size : 0;
}

/* Returns the displacement of an x86-64 `mov` or `add` of 64 bits from memory, or 0. */
static uint32_t decode_load(const uint8_t *code)
{
	enum { REX_W = 0x48, OPCODE_ADD = 0x03, OPCODE_MOV = 0x8b, HAS_SIB = 4 };
	const uint8_t *operand = code + 3 + ((code[2] & 7) == HAS_SIB);
	uint32_t mode = code[2] >> 6, displacement = 0;

	if ((code[0] & ~7) == REX_W && (code[1] == OPCODE_MOV || code[1] == OPCODE_ADD) &&
	    (mode == 1 || mode == 2))
		memcpy(&displacement, operand, mode == 1 ? 1 : sizeof(displacement));
	return displacement;
}

/* Returns the first displacement from `min` to `max` that one of the functions loads, or 0. */
static uint32_t find_load(const struct elf_file *file, const char *const *names, uint32_t min,
			  uint32_t max)
{
	uint8_t code[MAX_CODE_BYTES + 8];

	for (; *names; names++)
		for (size_t i = 0, size = read_code(file, *names, code); i < size; i++)
			if (decode_load(code + i) >= min && decode_load(code + i) <= max)
				return decode_load(code + i);
	return 0;
}

/* This method of the Isolate only passes its argument on to the Heap: `add $offset, %rdi`. */
static uint32_t find_heap_offset(const struct elf_file *file)
{
	static const uint8_t add_to_rdi[] = {0x48, 0x81, 0xc7};
	uint8_t code[MAX_CODE_BYTES + 8];
	size_t size = read_code(file, "_ZN2v87Isolate36AutomaticallyRestore*", code);
	const uint8_t *instruction = memmem(code, size, add_to_rdi, sizeof(add_to_rdi));
	uint32_t offset = 0;

	if (instruction)
		memcpy(&offset, instruction + sizeof(add_to_rdi), sizeof(offset));
	return offset;
}

struct v8_heap_offsets v8_heap_offsets_find(const struct elf_file *file, uint32_t major)
{
	for (size_t i = 0; BY_ARCH(i < G_N_ELEMENTS(versions), false); i++) {
		const struct heap_version *version = &versions[i];

		if (version->major != major)
			continue;
		struct v8_heap_offsets offsets = {
			find_heap_offset(file), 0,
			find_load(file, limit_readers, version->limit, version->limit),
			find_load(file, size_readers, version->size, version->size)};

		if (version->has_limits_object)
			offsets.limits =
				find_load(file, limit_readers, MIN_LIMITS_OFFSET, INT16_MAX);
		if (offsets.limit && offsets.size && !offsets.limits == !version->has_limits_object)
			return offsets;
	}
	return (struct v8_heap_offsets){0};
}

struct heap_usage v8_heap_usage_read(int memory_fd, const struct v8_heap_offsets *offsets,
				     uint64_t isolate)
{
	uint64_t object = isolate + offsets->heap;

	if (!offsets->heap)
		return (struct heap_usage){0};
	if (offsets->limits)
		object = remote_memory_read_word(memory_fd, object + offsets->limits);
	struct heap_usage usage = {remote_memory_read_word(memory_fd, object + offsets->size),
				   remote_memory_read_word(memory_fd, object + offsets->limit)};

	/* V8 rounds the limit to pages, and lets the size exceed it only by a little. */
	if (usage.limit_bytes % PAGE_BYTES || usage.size_bytes / 4 > usage.limit_bytes)
		return (struct heap_usage){0};
	return usage;
}
