/* What request_matcher.h asks of the runtime's objects. BPF has no indirect calls, so each function
 * branches on the runtime. */
#pragma once

#include "bpf/runtime/cpython_objects.h"
#include "bpf/runtime/v8_objects.h"

/* The verifier follows every iteration, so two nested short loops load faster than a long one. */
enum { KEYS_PER_BATCH = 16 };

static UNWIND_INLINE int is_v8(const struct context_reader *reader)
{
	return reader->unwinder.layout.kind == RUNTIME_V8;
}

/* Makes the view show the object at the cursor. Returns 0 if it has no keys to read. */
UNWIND_FUNCTION int object_load(struct context_reader *reader)
{
	if (!reader || !reader->cursor)
		return 0;
	__u64 object = reader->cursor;

	if (reader->view.address == object)
		return 1;
	int is_loaded = is_v8(reader) ? v8_load_object(reader, object)
				      : cpython_load_object(reader, object);

	reader->view.address = is_loaded ? object : 0;
	return is_loaded;
}

static UNWIND_INLINE __u64 load_literal_word(const char *literal)
{
	__u64 word;

	__builtin_memcpy(&word, literal, sizeof(word));
	return word;
}

/* Compares the first `length` characters of `key`, at most 16, with a padded `literal`. */
static UNWIND_INLINE int key_starts_with(const struct key_text *key, const char *literal,
					 __u64 length)
{
	__u64 first = key->words[0] ^ load_literal_word(literal);
	__u64 second = key->words[1] ^ load_literal_word(literal + 8);

	if (length <= 8)
		return !(first << (64 - 8 * length));
	return !(first | second << (length < 16 ? 128 - 8 * length : 0));
}

#define KEY_STARTS_WITH(key, literal) \
	key_starts_with(key, literal "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", sizeof(literal) - 1)

static UNWIND_INLINE int identify_key(const struct key_text *key)
{
#define X(id, name)                                                        \
	if (key->length == sizeof(name) - 1 && KEY_STARTS_WITH(key, name)) \
		return KEY_##id;
	REQUEST_KEYS(X)
#undef X
	return KEY_NONE;
}

/* Returns the id of the key at `address`, or KEY_NONE. */
UNWIND_FUNCTION int object_read_key(struct context_reader *reader, __u64 address)
{
	if (!reader || reader->key_read_count++ >= MAX_KEY_READS)
		return KEY_NONE;
	int is_text =
		is_v8(reader) ? v8_read_key(reader, address) : cpython_read_key(reader, address);
	int id = is_text ? identify_key(&reader->key) : KEY_NONE;

	reader->known_keys[hash_address(address)] =
		address | reader->key_tag | (__u64)id << KEY_ID_SHIFT;
	return id;
}

/* Returns the id of the key of the view's entry. The cache can be stale, so an id that equals
 * `verified_id` is read again. Inlined, because a call costs more than a lookup. */
static UNWIND_INLINE int object_get_key(struct context_reader *reader, __u32 entry_index,
					int verified_id)
{
	__u64 address = view_get_word(&reader->view, entry_index, reader->view.key_index);
	__u64 entry = reader->known_keys[hash_address(address)] ^ (address | reader->key_tag);

	if (entry << (64 - KEY_ID_SHIFT) || (int)(entry >> KEY_ID_SHIFT) == verified_id)
		return object_read_key(reader, address);
	return (int)(entry >> KEY_ID_SHIFT);
}

/* Moves the cursor to the value of the view's entry. */
UNWIND_FUNCTION int object_read_value(struct context_reader *reader, __u32 entry_index)
{
	if (!reader)
		return 0;
	reader->cursor = is_v8(reader) ? v8_read_value(reader, entry_index)
				       : cpython_read_value(reader, entry_index);
	return 1;
}

/* Returns the index of `key` among KEYS_PER_BATCH entries from `first_index`, or -1. */
UNWIND_FUNCTION int object_find_in_batch(struct context_reader *reader, __u32 first_index, int key)
{
	for (__u32 i = 0;
	     reader && i < KEYS_PER_BATCH && first_index + i < reader->view.entry_count; i++)
		if (object_get_key(reader, first_index + i, key) == key)
			return (int)(first_index + i);
	return -1;
}

/* Moves the cursor from the object in the view to its property `key`. Returns 0 if it has none. */
static UNWIND_INLINE int object_get_property(struct context_reader *reader, int key)
{
	int index = -1;

	for (__u32 first = 0;
	     first < MAX_OBJECT_KEYS && first < reader->view.entry_count && index < 0;
	     first += KEYS_PER_BATCH)
		index = object_find_in_batch(reader, first, key);
	return index >= 0 && object_read_value(reader, index);
}

/* Moves the cursor from an array to its element. `step` is one of the ELEMENT_ steps. */
UNWIND_FUNCTION int object_get_element(struct context_reader *reader, __u32 step)
{
	if (!reader || !is_v8(reader))
		return 0;
	reader->cursor = v8_read_array_element(
		reader, reader->cursor,
		step == ELEMENT_AT_INDEX ? reader->slots[SLOT_INDEX] >> 32 : step - ELEMENT_0);
	return 1;
}

static UNWIND_INLINE int object_is_string(struct context_reader *reader, __u64 value)
{
	return is_v8(reader) ? v8_is_string(reader, value) : cpython_is_string(reader, value);
}

UNWIND_FUNCTION int object_copy_field(struct context_reader *reader, struct raw_context *context,
				      __u64 field)
{
	if (!reader || !context || field >= REQUEST_FIELD_COUNT || !reader->fields[field])
		return 0;
	__u64 string = reader->fields[field];

	context->request[field].is_truncated =
		!(is_v8(reader) ? v8_copy_text(reader, context, field, string)
				: cpython_copy_text(reader, context, field, string));
	return 0;
}
