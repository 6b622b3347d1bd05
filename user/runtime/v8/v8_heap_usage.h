/* Reads the size and the limit of an Isolate's old generation. V8 exports neither offset, and they
 * differ between builds of one version, so they come from the code of functions that use them. */
#pragma once

#include "model/event.h"
#include "symbols/elf_file.h"

/* `heap` is 0 if they are unknown. */
struct v8_heap_offsets {
	uint32_t heap;	 /* in the Isolate */
	uint32_t limits; /* in the Heap, a pointer to the object with the next two; or 0 */
	uint32_t limit, size;
};

#define V8_HEAP_SYMBOL_PREFIXES                                                                \
	"_ZN2v87Isolate36AutomaticallyRestore", "_ZN2v88internal4Heap11MaxReserved",           \
		"_ZNK2v88internal4Heap11MaxReserved", "_ZN2v88internal4Heap27PercentToOld",    \
		"_ZNK2v88internal4Heap27PercentToOld", "_ZNK2v88internal4Heap34OldGeneration", \
		"_ZNK2v88internal10HeapLimits34OldGeneration"

/* `major` is V8's version. */
struct v8_heap_offsets v8_heap_offsets_find(const struct elf_file *file, uint32_t major);
struct heap_usage v8_heap_usage_read(int memory_fd, const struct v8_heap_offsets *offsets,
				     uint64_t isolate);
