/* Reads CPython's objects. The memory is untrusted and changes during the reads, so each length is
 * bounded. A slot is the address of a reference; 0 is no slot, and reads as no object. */
#pragma once

#include "runtime/cpython/cpython_layout.h"

/* The same in every supported version. */
enum { CPYTHON_OBJECT_LENGTH = 16, CPYTHON_CODE_FILE = 112 };

struct cpython_heap {
	int memory_fd;
	const struct cpython_layout *layout;
};

struct cpython_dict_entry {
	uint64_t key, value_slot;
};

/* Returns the object that `slot` refers to, or 0. */
uint64_t cpython_read_slot(const struct cpython_heap *heap, uint64_t slot);
/* Returns NULL unless `object` looks like a string. */
char *cpython_read_string(const struct cpython_heap *heap, uint64_t object);
bool cpython_string_equals(const struct cpython_heap *heap, uint64_t object, const char *text);
/* Returns the magnitude of an int below 2^30, and 0 for an object of another type. */
uint32_t cpython_read_int(const struct cpython_heap *heap, uint64_t object);
bool cpython_has_type(const struct cpython_heap *heap, uint64_t object, const char *type_name);

/* Returns the index of the string `text` in a tuple, or -1. */
int cpython_find_in_tuple(const struct cpython_heap *heap, uint64_t tuple, const char *text);
/* Returns the first `max_count` entries, as an array of struct cpython_dict_entry. */
GArray *cpython_read_dict(const struct cpython_heap *heap, uint64_t dict, size_t max_count);
/* Returns the slot of an attribute in the instance's dictionary or in its class's __slots__. */
uint64_t cpython_find_attribute(const struct cpython_heap *heap, uint64_t object, const char *name);
/* Returns the value of a global of an imported module of the main interpreter, or 0. */
uint64_t cpython_read_global(const struct cpython_heap *heap, const char *module, const char *name);

static inline uint64_t cpython_read_attribute(const struct cpython_heap *heap, uint64_t object,
					      const char *name)
{
	return cpython_read_slot(heap, cpython_find_attribute(heap, object, name));
}
