/* Encodes events into the blocks of a recording, in the current format version. */
#pragma once

#include "recording/format.h"

struct writer {
	GByteArray *block;			/* starts with space for its header */
	GHashTable *ids[DEFINITION_TYPE_COUNT]; /* of the objects defined since the checkpoint */
	uint64_t previous_values[MAX_TAG_COUNT][MAX_FIELD_COUNT];
};

/* The first block starts with a checkpoint. */
void writer_init(struct writer *writer);
void writer_clear(struct writer *writer);
void writer_add_event(struct writer *writer, const struct event *event);
/* Returns the current block with its header, and starts the next. */
GBytes *writer_finish_block(struct writer *writer);
