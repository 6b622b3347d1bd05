/* Applies request_rules.h to the candidates. The request nearest to the leaf wins. */
#pragma once

#include "bpf/runtime/object_access.h"

/* A reply wraps a request, which wraps Node's, which wraps the headers of HTTP/2. */
enum { MAX_WRAPPER_DEPTH = 4 };

static UNWIND_INLINE int find_shape(__u64 keys)
{
	for (int i = 0; i < SHAPE_RULE_COUNT; i++)
		if (!(shape_rules[i].keys & ~keys))
			return (int)shape_rules[i].shape;
	return SHAPE_NONE;
}

/* Adds the keys of up to SHAPE_KEY_COUNT entries from `first_index` to `reader->key_set`. */
UNWIND_FUNCTION int request_collect_keys(struct context_reader *reader, __u32 first_index)
{
	for (__u32 i = 0;
	     reader && i < SHAPE_KEY_COUNT && first_index + i < reader->view.entry_count; i++)
		reader->key_set |= 1ULL << (object_get_key(reader, first_index + i, -1) & 63);
	return 0;
}

/* Returns the shape of the object at the cursor. */
UNWIND_FUNCTION int request_classify(struct context_reader *reader)
{
	if (!reader || !object_load(reader))
		return SHAPE_NONE;
	reader->key_set = 0;
	for (__u32 first = 0; first < MAX_OBJECT_KEYS && first < reader->view.entry_count;
	     first += SHAPE_KEY_COUNT) {
		request_collect_keys(reader, first);
		if (!reader->view.is_unordered)
			break;
	}
	return find_shape(reader->key_set);
}

/* Returns 0 if the value at the cursor has no such property or element. */
static UNWIND_INLINE int request_follow_step(struct context_reader *reader, __u32 step)
{

	if (step >= KEY_COUNT)
		return object_get_element(reader, step);
	return object_load(reader) && object_get_property(reader, (int)step);
}

/* Fills the rule's slot from `object`, if it is empty. */
UNWIND_FUNCTION int request_apply_rule(struct context_reader *reader, __u64 rule_index,
				       __u64 object)
{
	if (!reader || rule_index >= FIELD_RULE_COUNT)
		return 0;
	const struct field_rule *rule = &field_rules[rule_index];
	__u64 slot = rule->slot % SLOT_COUNT;

	if (reader->slots[slot] || (slot == SLOT_SELF && !reader->is_in_closure))
		return 0;
	reader->cursor = object;
	for (int i = 0; i < MAX_PATH_LENGTH && rule->path[i]; i++)
		if (!request_follow_step(reader, rule->path[i]))
			return 0;
	if (slot == SLOT_SELF)
		reader->is_open = reader->cursor == object;
	else if (slot >= REQUEST_FIELD_COUNT || object_is_string(reader, reader->cursor))
		reader->slots[slot] = reader->cursor;
	return 0;
}

/* Keeps the first request. A wrapper of it, or an object that has no request of its own, can add
 * the fields that it lacks. */
static UNWIND_INLINE void request_accept(struct context_reader *reader, __u64 object)
{
	/* A closure can outlive its request, as a shared connection's listener does. */
	if (reader->is_in_closure && !reader->is_open && object != reader->request)
		return;
	if (reader->slots[REQUEST_METHOD]) {
		if (reader->request)
			return;
		reader->request = object;
	}
	for (int field = 0; field < REQUEST_FIELD_COUNT; field++)
		reader->fields[field] = reader->fields[field] ?: reader->slots[field];
}

UNWIND_FUNCTION int request_match_candidate(struct context_reader *reader, __u64 object)
{
	if (!reader)
		return 0;
	__builtin_memset(reader->slots, 0, sizeof(reader->slots));
	reader->is_open = 0;
	for (int depth = 0; depth < MAX_WRAPPER_DEPTH && object != reader->request; depth++) {
		reader->cursor = object;
		int shape = request_classify(reader);

		if (shape == SHAPE_NONE)
			return 0;
		reader->slots[SLOT_INNER] = 0;
		for (int i = 0; i < FIELD_RULE_COUNT; i++)
			if (field_rules[i].shape == shape)
				request_apply_rule(reader, i, object);
		if (!reader->slots[SLOT_INNER])
			break;
		object = reader->slots[SLOT_INNER];
	}
	request_accept(reader, object);
	return 0;
}

static UNWIND_INLINE void request_match_candidates(struct context_reader *reader)
{
	for (__u32 i = 0; i < MAX_CANDIDATES; i++) {
		if (i >= reader->candidate_count ||
		    (reader->request && reader->fields[REQUEST_ROUTE]))
			break;
		request_match_candidate(reader, reader->candidates[i]);
	}
}
