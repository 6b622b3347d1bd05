/* Reads the items of CPython's dicts, the attributes of its instances, and its strings. */
#pragma once

#include "bpf/runtime/context_state.h"

/* The same in every supported version. */
enum {
	CPYTHON_OBJECT_TYPE = 8,
	CPYTHON_OBJECT_SIZE = 16,
	CPYTHON_TYPE_NAME = 24,
	CPYTHON_TYPE_BASIC_SIZE = 32,
	CPYTHON_TYPE_FLAGS = 168,
	CPYTHON_TYPE_MEMBERS = 240,
	CPYTHON_DICT_KEYS = 32,
	CPYTHON_DICT_VALUES = 40,
	CPYTHON_STRING_STATE = 32,
	/* These two precede an instance. Only 3.11 has the second. */
	CPYTHON_MANAGED_DICT = -24,
	CPYTHON_MANAGED_VALUES = -32,
	CPYTHON_MEMBER_WORDS = 5, /* a PyMemberDef: name, type, offset, flags, doc */
};

enum {
	CPYTHON_HAS_INLINE_VALUES = 1 << 2,
	CPYTHON_HAS_MANAGED_DICT = 1 << 4,
	CPYTHON_IS_HEAP_TYPE = 1 << 9,
	CPYTHON_IS_STRING = 1 << 28,
	CPYTHON_IS_DICT = 1 << 29,
	CPYTHON_IS_COMPACT_ASCII = 3 << 5,
};

/* In a view of keys, `storage` is the array of values, or 0 if they are in the entries. */
enum cpython_view_kind { CPYTHON_VIEW_KEYS, CPYTHON_VIEW_SLOTS };

/* The start of PyDictKeysObject. The hash table follows it, and then the entries. */
struct cpython_keys_header {
	__u64 reference_count;
	__u8 log2_size, log2_index_bytes, kind, padding;
	__u32 version;
	__u64 usable_count, entry_count;
};

/* An entry is (hash, key, value), or without the hash if every key is a string. */
static UNWIND_INLINE __u32 cpython_get_entry_words(const struct cpython_keys_header *header)
{
	return header->kind ? 2 : 3;
}

static UNWIND_INLINE __u64 cpython_get_entries_offset(const struct cpython_keys_header *header)
{
	return sizeof(*header) + (1ULL << (header->log2_index_bytes & 63));
}

static UNWIND_INLINE __u64 cpython_read_type(const struct context_reader *reader, __u64 object)
{
	return context_read_word(reader, object + CPYTHON_OBJECT_TYPE);
}

static UNWIND_INLINE int cpython_load_keys(struct context_reader *reader, __u64 keys, __u64 values)
{
	struct cpython_keys_header header;

	if (unwind_read(reader->unwinder.memory_fd, keys, &header, sizeof(header)))
		return 0;
	reader->view.kind = CPYTHON_VIEW_KEYS;
	reader->view.storage = values ? values + reader->unwinder.layout.cpython.values_header : 0;
	return view_load_entries(
		reader, keys + cpython_get_entries_offset(&header),
		header.entry_count < MAX_OBJECT_KEYS ? header.entry_count : MAX_OBJECT_KEYS,
		cpython_get_entry_words(&header), cpython_get_entry_words(&header) - 2);
}

static UNWIND_INLINE int cpython_load_object(struct context_reader *reader, __u64 object)
{
	const struct cpython_unwind_layout *layout = &reader->unwinder.layout.cpython;
	__u64 type = cpython_read_type(reader, object);
	__u64 flags = context_read_word(reader, type + CPYTHON_TYPE_FLAGS);
	__u64 dict = object, keys, values = 0;

	reader->view.is_unordered = 0;
	if (flags & CPYTHON_HAS_MANAGED_DICT) {
		dict = context_read_word(reader, object + CPYTHON_MANAGED_DICT);
	} else if (flags & CPYTHON_IS_HEAP_TYPE) {
		/* A class with __slots__. Its size is the number of its members. */
		reader->view.kind = CPYTHON_VIEW_SLOTS;
		return view_load_entries(reader,
					 context_read_word(reader, type + CPYTHON_TYPE_MEMBERS),
					 context_read_word(reader, type + CPYTHON_OBJECT_SIZE),
					 CPYTHON_MEMBER_WORDS, 0);
	} else if (!(flags & CPYTHON_IS_DICT)) {
		return 0;
	}
	if (dict && !(dict & 1)) {
		keys = context_read_word(reader, dict + CPYTHON_DICT_KEYS);
		values = context_read_word(reader, dict + CPYTHON_DICT_VALUES);
	} else {
		/* Until its __dict__ is needed, an instance has only values. */
		keys = context_read_word(reader, type + layout->type_shared_keys);
		if (dict)
			values = dict + 1;
		else if (flags & CPYTHON_HAS_INLINE_VALUES)
			values = object + context_read_word(reader, type + CPYTHON_TYPE_BASIC_SIZE);
		else if (layout->has_managed_values)
			values = context_read_word(reader, object + CPYTHON_MANAGED_VALUES);
		if (!values)
			return 0;
	}
	return cpython_load_keys(reader, keys, values);
}

static UNWIND_INLINE int cpython_is_string(const struct context_reader *reader, __u64 value)
{
	return context_read_word(reader, cpython_read_type(reader, value) + CPYTHON_TYPE_FLAGS) &
		       CPYTHON_IS_STRING &&
	       !(~context_read_word(reader, value + CPYTHON_STRING_STATE) &
		 CPYTHON_IS_COMPACT_ASCII);
}

/* Sets `reader->key`. Returns 0 unless `name` is readable. */
static UNWIND_INLINE int cpython_read_key(struct context_reader *reader, __u64 name)
{
	__u32 text_offset = reader->unwinder.layout.cpython.ascii_text;

	/* A member's name is the text of a string in the class's __slots__. */
	if (reader->view.kind == CPYTHON_VIEW_SLOTS)
		name -= text_offset;
	reader->key.length = context_read_word(reader, name + CPYTHON_OBJECT_SIZE);
	return !unwind_read(reader->unwinder.memory_fd, name + text_offset, reader->key.words,
			    sizeof(reader->key.words));
}

/* Returns the value of the view's entry, or 0 if it has none. */
static UNWIND_INLINE __u64 cpython_read_value(const struct context_reader *reader,
					      __u32 entry_index)
{
	const struct object_view *view = &reader->view;

	if (view->kind == CPYTHON_VIEW_SLOTS)
		return context_read_word(reader,
					 view->address + view_get_word(view, entry_index, 2));
	if (view->storage)
		return context_read_word(reader, view->storage + 8ULL * entry_index);
	return view_get_word(view, entry_index, view->entry_words - 1);
}

/* Returns 0 if only a part of `string` was copied. */
static UNWIND_INLINE int cpython_copy_text(struct context_reader *reader,
					   struct raw_context *context, __u32 field, __u64 string)
{
	return context_append_text(reader, context, field,
				   string + reader->unwinder.layout.cpython.ascii_text,
				   context_read_word(reader, string + CPYTHON_OBJECT_SIZE));
}
