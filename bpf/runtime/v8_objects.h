/* Reads the own properties, the elements and the strings of V8's objects, for request_matcher.h. */
#pragma once

#include "bpf/runtime/context_state.h"
#include "bpf/runtime/v8_unwinder.h"

enum {
	V8_OBJECT_TYPE = 1057,
	V8_SYMBOL_TYPE = 128,
	V8_OBJECT_PROPERTIES = 8,
	V8_OBJECT_ELEMENTS = 16,
	V8_ARRAY_LENGTH = 24,
	V8_FIXED_ARRAY_DATA = 16,
	V8_DICTIONARY_CAPACITY = 32,
	V8_STRING_SECOND_FIELD =
		24,		 /* a cons string's tail, a slice's offset, an external's data */
	V8_STRING_UNCACHED = 16, /* an external string without that field */
	V8_MAX_STRING_STEPS = 24,
	/* A descriptor is (key, details, value), and a dictionary's entry (key, value, details). */
	V8_ENTRY_WORDS = 3,
};

struct v8_map_words {
	__u64 map;
	__u8 size_words, inline_start, unused[2];
	__u16 type, bit_fields;
	__u32 bit_field3, padding;
	__u64 prototype, constructor, descriptors;
};

struct v8_name_words {
	__u64 map;
	__u32 hash, length;
	__u64 characters[2]; /* the first is a symbol's description */
};

static UNWIND_INLINE __u64 v8_context_read_field(const struct context_reader *reader, __u64 object,
						 __u32 offset)
{
	return v8_unwind_read_field(&reader->unwinder, object, offset);
}

static UNWIND_INLINE int v8_context_read(const struct context_reader *reader, __u64 object,
					 __u32 offset, void *buffer, __u32 size)
{
	return v8_is_heap_object(object) &&
	       !unwind_read(reader->unwinder.memory_fd, object - V8_HEAP_TAG + offset, buffer,
			    size);
}

static UNWIND_INLINE int v8_load_object(struct context_reader *reader, __u64 object)
{
	const struct v8_unwind_layout *layout = &reader->unwinder.layout.v8;
	struct object_view *view = &reader->view;
	struct v8_map_words map;

	if (!v8_is_heap_object(object) ||
	    !v8_context_read(
		    reader,
		    v8_resolve_map(&reader->unwinder, v8_context_read_field(reader, object, 0)), 0,
		    &map, sizeof(map)) ||
	    map.type != V8_OBJECT_TYPE)
		return 0;
	view->is_unordered = map.bit_field3 >> 21 & 1;
	view->inline_start = map.inline_start;
	view->inline_count = map.size_words - map.inline_start;
	if (!view->is_unordered) {
		__u32 count = map.bit_field3 >> 10 & 1023;

		return view_load_entries(
			reader, map.descriptors - V8_HEAP_TAG + layout->descriptors_header,
			count < MAX_OBJECT_KEYS ? count : MAX_OBJECT_KEYS, V8_ENTRY_WORDS, 0);
	}
	__u64 table = v8_context_read_field(reader, object, V8_OBJECT_PROPERTIES);

	/* The entries follow three counts and a prefix. */
	return view_load_entries(reader,
				 table - V8_HEAP_TAG + V8_FIXED_ARRAY_DATA +
					 8ULL * (3 + layout->dictionary_prefix),
				 v8_context_read_field(reader, table, V8_DICTIONARY_CAPACITY) >> 32,
				 V8_ENTRY_WORDS, 0);
}

/* Sets `reader->key`. Returns 0 unless `name` is a flat Latin-1 string, or a symbol with one. */
static UNWIND_INLINE int v8_read_key(struct context_reader *reader, __u64 name)
{
	struct v8_name_words words;

	if (!v8_context_read(reader, name, 0, &words, sizeof(words)))
		return 0;
	__u32 type = v8_unwind_get_map_type(&reader->unwinder, words.map);

	if (type == V8_SYMBOL_TYPE) {
		if (!v8_context_read(reader, words.characters[0], 0, &words, sizeof(words)))
			return 0;
		type = v8_unwind_get_map_type(&reader->unwinder, words.map);
	}
	reader->key = (struct key_text){words.length, {words.characters[0], words.characters[1]}};
	if (type >= V8_FIRST_NONSTRING_TYPE || !(type & V8_STRING_ONE_BYTE))
		return 0;
	if ((type & V8_STRING_REPRESENTATION_MASK) == V8_EXTERNAL)
		return !unwind_read(reader->unwinder.memory_fd, words.characters[1],
				    reader->key.words, sizeof(reader->key.words));
	return (type & V8_STRING_REPRESENTATION_MASK) == V8_SEQUENTIAL;
}

/* Returns the value of the view's entry, or 0 for an accessor. */
static UNWIND_INLINE __u64 v8_read_value(const struct context_reader *reader, __u32 entry_index)
{
	enum { IS_ACCESSOR = 1, IS_IN_DESCRIPTOR = 32 };
	const struct object_view *view = &reader->view;

	if (view->is_unordered)
		return view_get_word(view, entry_index, 1);
	__u32 details = view_get_word(view, entry_index, 1) >> 32;
	__u32 index = details >> 19 & 1023;

	if (details & (IS_ACCESSOR | IS_IN_DESCRIPTOR))
		return 0;
	if (index < view->inline_count)
		return v8_context_read_field(reader, view->address,
					     8 * (view->inline_start + index));
	return v8_context_read_field(
		reader, v8_context_read_field(reader, view->address, V8_OBJECT_PROPERTIES),
		V8_FIXED_ARRAY_DATA + 8 * (index - view->inline_count));
}

static UNWIND_INLINE __u64 v8_read_array_element(struct context_reader *reader, __u64 array,
						 __u32 index)
{
	if ((__u32)v8_unwind_read_type(&reader->unwinder, array) !=
		    reader->unwinder.layout.v8.type_array ||
	    index >= v8_context_read_field(reader, array, V8_ARRAY_LENGTH) >> 32)
		return 0;
	return v8_context_read_field(reader,
				     v8_context_read_field(reader, array, V8_OBJECT_ELEMENTS),
				     V8_FIXED_ARRAY_DATA + 8 * index);
}

static UNWIND_INLINE int v8_is_string(struct context_reader *reader, __u64 value)
{
	return (__u32)v8_unwind_read_type(&reader->unwinder, value) < V8_FIRST_NONSTRING_TYPE;
}

static UNWIND_INLINE __u32 v8_read_string_length(const struct context_reader *reader, __u64 string)
{
	return (__u32)v8_context_read_field(reader, string, V8_STRING_LENGTH);
}

/* Copies the top piece if it is flat, or else replaces it with its parts. Returns 0 on failure. */
UNWIND_FUNCTION int v8_copy_piece(struct context_reader *reader, struct raw_context *context,
				  __u32 field)
{
	if (!reader)
		return 0;
	struct text_piece *piece = &reader->pieces[(reader->piece_count - 1) % MAX_TEXT_PIECES];
	__u64 string = piece->string;
	__u32 type = v8_unwind_read_type(&reader->unwinder, string);
	__u32 representation = type & V8_STRING_REPRESENTATION_MASK;

	if (type >= V8_FIRST_NONSTRING_TYPE)
		return 0;
	__u64 second = 0;

	if (representation != V8_SEQUENTIAL)
		second = v8_context_read_field(reader, string, V8_STRING_SECOND_FIELD);
	if (representation == V8_SEQUENTIAL || representation == V8_EXTERNAL) {
		__u64 data = representation == V8_EXTERNAL ? second
							   : string - V8_HEAP_TAG + V8_STRING_DATA;

		reader->piece_count--;
		return type & V8_STRING_ONE_BYTE && !(type & V8_STRING_UNCACHED) &&
		       context_append_text(reader, context, field, data + piece->start,
					   piece->count);
	}
	__u64 first = v8_context_read_field(reader, string, V8_STRING_DATA);

	piece->string = first;
	if (representation == V8_SLICED)
		piece->start += second >> 32;
	if (representation != V8_CONS)
		return 1;
	/* The parent of a slice is flat, so this piece is the whole string. */
	__u32 head_length = v8_read_string_length(reader, first);

	if (reader->piece_count >= MAX_TEXT_PIECES)
		return 0;
	*piece = (struct text_piece){second, 0, piece->count - head_length};
	reader->pieces[reader->piece_count++ % MAX_TEXT_PIECES] =
		(struct text_piece){first, 0, head_length};
	return 1;
}

/* Returns 0 if only a part of `string` was copied. */
static UNWIND_INLINE int v8_copy_text(struct context_reader *reader, struct raw_context *context,
				      __u32 field, __u64 string)
{
	reader->pieces[0] = (struct text_piece){string, 0, v8_read_string_length(reader, string)};
	reader->piece_count = 1;
	for (int step = 0; step < V8_MAX_STRING_STEPS && reader->piece_count; step++)
		if (!v8_copy_piece(reader, context, field))
			return 0;
	return !reader->piece_count;
}
