/* The recording format, as data that the writer and the decoder share. See docs/recording.md.
 *
 * A tag, a field's index and an enum's wire value never change their meaning: append new ones. */
#pragma once

#include "model/event.h"

#define RECORDING_MAGIC "\x89looplat"
enum {
	RECORDING_VERSION = 4,
	MAX_BLOCK_BYTES = 16 << 20,
	MAX_FIELD_COUNT = 64,
	MAX_TAG_COUNT = 32
};

/* Little-endian, like every architecture that looplat supports. */
struct recording_header {
	char magic[8];
	uint32_t version;
	uint32_t version_complement;
};

struct block_header {
	uint32_t size;
	uint32_t size_complement;
	uint32_t crc;
};

/* An item of the first DEFINITION_TYPE_COUNT types defines an object with the type's next id. */
enum item_type {
	ITEM_TEXT,
	ITEM_FUNCTION,
	ITEM_FRAME,
	ITEM_CALL,
	ITEM_LABEL,
	DEFINITION_TYPE_COUNT,
	ITEM_CHECKPOINT = DEFINITION_TYPE_COUNT,
	ITEM_EVENT,
};

/* The memory that a schema's field offsets refer to. */
struct item {
	union {
		struct function function;
		struct { /* struct stack has bit fields, which have no offset */
			const struct stack *caller;
			const struct function *function;
			uint32_t line;
			bool is_forwarding, is_async, is_approximate;
		} frame;
		struct blocking_call call;
		struct label_set label;
		struct event event;
	};
	/* Fields of a version 1 sample that the model no longer has. */
	struct {
		const char *waits_on;
		uint32_t sleep_cause;
		bool is_asleep;
	} v1;
};

enum field_type { FIELD_NUMBER, FIELD_BOOL, FIELD_ENUM, FIELD_FLAGS, FIELD_ID, FIELD_IGNORED };

struct field {
	const uint32_t *values; /* FIELD_ENUM: by wire value. FIELD_FLAGS: by wire bit. */
	uint16_t offset;
	uint8_t size;
	uint8_t type;
	uint8_t value_count;
	uint8_t target; /* FIELD_ID: the enum item_type of the object */
};

struct schema {
	enum item_type type;
	enum event_kind kind; /* of an ITEM_EVENT */
	const struct field *fields;
	size_t field_count;
	size_t histogram_offset; /* of a histogram whose buckets follow the fields, or 0 */
};

struct format_version {
	const struct schema *schemas; /* by tag */
	size_t tag_count;
	bool has_item_sizes; /* which make unknown tags and fields skippable */
	/* Optional. Completes a decoded item from fields that the model no longer has. */
	void (*convert_item)(struct stack_table *stacks, enum item_type type, struct item *item);
};

/* Versions 3 and 4 only append fields to version 2, so `format_v3` reads all three. */
extern const struct format_version format_v1, format_v3;

struct recording_header make_recording_header(uint32_t version);
struct block_header make_block_header(const uint8_t *items, uint32_t size);
