/* The state and the helpers that the context readers of all runtimes share. Like the unwinders,
 * they compile as BPF and in user space. The thread does not run while they read its heap. */
#pragma once

#include "bpf/runtime/request_rules.h"
#include "bpf/runtime/unwinder_state.h"

/* These bound the time of one search. Each is a power of 2. */
enum {
	MAX_CANDIDATES = 128,
	MAX_CLOSURES = 16,
	MAX_OBJECT_KEYS = 128,
	MAX_KEY_READS = 512,
	ADDRESS_CACHE_SIZE = 1024,
	MAX_TEXT_PIECES = 8,
};

enum { OBJECT_HEAD_WORDS = 6 };
enum { ADDRESS_TAG_SHIFT = 48, KEY_ID_SHIFT = 58 };

/* A copy of one object's table of keys. The runtime defines the entries and `storage`. */
struct object_view {
	__u64 address;
	__u64 storage;
	__u32 kind;
	__u32 entry_count;
	__u32 entry_words, key_index; /* of the key among an entry's words */
	__u32 is_unordered; /* a hash table, so that any entry can be among the first keys */
	__u32 inline_start, inline_count; /* of the values inside the object, in words */
	__u64 words[4 * MAX_OBJECT_KEYS];
};

/* The length and the first characters of a key. */
struct key_text {
	__u64 length;
	__u64 words[2];
};

/* The part of a string that remains to be copied. */
struct text_piece {
	__u64 string;
	__u32 start, count;
};

struct context_reader {
	struct unwinder unwinder; /* as unwind_stack() left it */
	__u64 cursor;		  /* the next frame, promise or task */

	/* The objects that may be a request, nearest to the leaf first. */
	__u64 collects_arguments;
	__u32 candidate_count, closure_count;
	__u64 candidates[MAX_CANDIDATES];
	__u64 closures[MAX_CLOSURES];

	/* Indexed by a hash of the address. An entry has a tag above the address, so that changing
	 * the tag empties the cache. That of `visited` is for one search. That of `known_keys` is
	 * for one process and period, because keys seldom move; the key's id is above it. */
	__u64 visited[ADDRESS_CACHE_SIZE / 4];
	__u64 known_keys[ADDRESS_CACHE_SIZE];
	__u64 search_tag, key_tag;
	__u32 key_read_count;

	__u32 is_in_closure; /* the candidates are variables of closures, not arguments */
	__u32 is_open;	     /* the response of the candidate's request has not finished */
	__u32 piece_count;
	__u64 slots[SLOT_COUNT];	   /* of the current candidate */
	__u64 fields[REQUEST_FIELD_COUNT]; /* strings in the target */
	__u64 request;			   /* the innermost object that they are from */
	__u64 key_set;			   /* of the object that is being classified */
	__u64 head[OBJECT_HEAD_WORDS]; /* of the object that was read last; too large for the stack
					*/
	struct key_text key;
	struct text_piece pieces[MAX_TEXT_PIECES];
	struct object_view view;
};

static UNWIND_INLINE __u64 context_read_word(const struct context_reader *reader, __u64 address)
{
	return unwind_read_word(reader->unwinder.memory_fd, address);
}

static UNWIND_INLINE __u64 hash_address(__u64 address)
{
	return (address * 0x9e3779b97f4a7c15ULL >> 32) % ADDRESS_CACHE_SIZE;
}

/* Returns 0 if this search has probably visited `address` before. */
static UNWIND_INLINE int context_visit(struct context_reader *reader, __u64 address)
{
	__u64 *entry = &reader->visited[hash_address(address) / 4];

	if (*entry == (address | reader->search_tag))
		return 0;
	*entry = address | reader->search_tag;
	return 1;
}

UNWIND_FUNCTION int context_add_candidate(struct context_reader *reader, __u64 object)
{
	if (reader && reader->candidate_count < MAX_CANDIDATES && context_visit(reader, object))
		reader->candidates[reader->candidate_count++ % MAX_CANDIDATES] = object;
	return 0;
}

/* Returns a zeroed frame. The caller increments `frame_count` to keep it. */
static UNWIND_INLINE struct raw_frame *context_get_next_frame(struct raw_context *context)
{
	struct raw_frame *frame = &context->frames[context->frame_count % CONTEXT_MAX_FRAMES];

	*frame = (struct raw_frame){};
	return frame;
}

/* Copies `entry_count` entries at `address` into the view. Returns 0 on failure. */
static UNWIND_INLINE int view_load_entries(struct context_reader *reader, __u64 address,
					   __u64 entry_count, __u32 entry_words, __u32 key_index)
{
	struct object_view *view = &reader->view;
	__u64 size = entry_count * entry_words * sizeof(__u64);

	UNWIND_BARRIER(size);
	if (entry_count > MAX_OBJECT_KEYS || size > sizeof(view->words) ||
	    unwind_read(reader->unwinder.memory_fd, address, view->words, size))
		return 0;
	view->entry_count = entry_count;
	view->entry_words = entry_words;
	view->key_index = key_index;
	return 1;
}

static UNWIND_INLINE __u64 view_get_word(const struct object_view *view, __u32 entry_index,
					 __u32 word_index)
{
	return view->words[(entry_index * view->entry_words + word_index) % (4 * MAX_OBJECT_KEYS)];
}

/* Appends `count` Latin-1 characters at `address` to a field. Returns 0 if they do not all fit, or
 * are unreadable. */
UNWIND_FUNCTION int context_append_text(struct context_reader *reader, struct raw_context *context,
					__u64 field, __u64 address, __u64 count)
{
	if (!reader || !context || field >= REQUEST_FIELD_COUNT)
		return 0;
	struct raw_text *text = &context->request[field];
	__u64 offset = text->size;

	if (offset >= REQUEST_TEXT_BYTES)
		return !count;
	__u64 size = count < REQUEST_TEXT_BYTES - offset ? count : REQUEST_TEXT_BYTES - offset;

	UNWIND_BARRIER(size);
	if (size > REQUEST_TEXT_BYTES ||
	    unwind_read(reader->unwinder.memory_fd, address, &text->bytes[offset], size))
		return 0;
	text->size += size;
	return size == count;
}
