/* Reads objects and strings from a live V8 heap. The garbage collector can move an object at any
 * time, and the memory is untrusted, so every reader checks types and bounds lengths. */
#pragma once

#include "runtime/v8/v8_layout.h"
#include "symbols/memory_cache.h"

enum { V8_ARRAY_DATA = 16 };

struct v8_heap {
	int memory_fd;
	const struct v8_layout *layout;
	GHashTable *map_types;	    /* may be NULL */
	struct memory_cache *cache; /* may be NULL */
};

/* Call this before a value is read again to detect a change. */
static inline void v8_heap_invalidate_cache(const struct v8_heap *heap)
{
	if (heap->cache)
		memory_cache_invalidate(heap->cache);
}

/* A string's characters: Latin-1, or UTF-16 if it is wide. */
struct v8_text {
	void *characters;
	uint32_t length;
	bool is_wide;
};

static inline int32_t v8_decode_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

static inline gunichar2 v8_text_get_character(const struct v8_text *text, uint32_t index)
{
	return text->is_wide ? ((const gunichar2 *)text->characters)[index]
			     : ((const uint8_t *)text->characters)[index];
}

uint64_t v8_read_field(const struct v8_heap *heap, uint64_t object, uint32_t offset);
uint64_t v8_read_element(const struct v8_heap *heap, uint64_t array, uint32_t index);
/* These return the instance type, or UINT32_MAX if the argument is not a heap object. */
uint32_t v8_read_map_type(const struct v8_heap *heap, uint64_t map);
uint32_t v8_read_type(const struct v8_heap *heap, uint64_t object);
/* Also replaces `*object` by its current address if it has moved. The garbage collector updates
 * only the pointers in the new copy. */
uint32_t v8_resolve_object(const struct v8_heap *heap, uint64_t *object);

/* Reads a ByteArray, or another object with a length and `header_bytes` before its data. */
GBytes *v8_read_bytes(const struct v8_heap *heap, uint64_t array, uint32_t header_bytes);

/* Reads at most `limit` characters from index `start`. The caller frees `text->characters`. */
bool v8_text_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t limit,
		  struct v8_text *text);
char *v8_text_to_utf8(const struct v8_text *text, uint32_t start, uint32_t end);
/* Returns UTF-8, or NULL if `string` is not a string. */
char *v8_read_string(const struct v8_heap *heap, uint64_t string);
