#include "recording/writer.h"

#include "bpf/abi/histogram.h"

enum {
	MAX_VARINT_BYTES = 10,
	MAX_PAYLOAD_BYTES = MAX_VARINT_BYTES * (2 + MAX_FIELD_COUNT + 2 * HISTOGRAM_BUCKETS)
};

/* Returns the end of the encoded number. */
static uint8_t *encode_varint(uint8_t *output, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*output++ = (uint8_t)(number | 0x80);
	*output++ = (uint8_t)number;
	return output;
}

static uint8_t *encode_buckets(uint8_t *output, const struct histogram *histogram)
{
	const struct bucket *buckets = histogram->buckets;

	output = encode_varint(output, histogram->bucket_count);
	for (uint32_t i = 0; i < histogram->bucket_count; i++) {
		output = encode_varint(output, buckets[i].index - (i ? buckets[i - 1].index : 0));
		output = encode_varint(output, buckets[i].count);
	}
	return output;
}

/* `kind` matters only for ITEM_EVENT. */
static size_t find_tag(enum item_type type, enum event_kind kind)
{
	const struct schema *schema = format_v3.schemas;

	while (schema->type != type || (type == ITEM_EVENT && schema->kind != kind))
		schema++;
	return (size_t)(schema - format_v3.schemas);
}

static void append_item(struct writer *writer, size_t tag, const void *payload, size_t size)
{
	uint8_t prefix[2 * MAX_VARINT_BYTES];
	const uint8_t *end = encode_varint(encode_varint(prefix, tag), size);

	g_byte_array_append(writer->block, prefix, (guint)(end - prefix));
	g_byte_array_append(writer->block, payload, (guint)size);
}

static void write_item(struct writer *writer, size_t tag, const struct item *item);

static void write_definition(struct writer *writer, enum item_type type, const void *object)
{
	const struct stack *frame = object;
	size_t tag = find_tag(type, 0);
	struct item item;

	if (type == ITEM_TEXT) {
		append_item(writer, tag, object, strlen(object) + 1);
		return;
	}
	if (type == ITEM_FRAME)
		item.frame = (typeof(item.frame)){frame->caller,   frame->function,
						  frame->line,	   frame->is_forwarding,
						  frame->is_async, frame->is_approximate};
	else if (type == ITEM_FUNCTION)
		item.function = *(const struct function *)object;
	else if (type == ITEM_CALL)
		item.call = *(const struct blocking_call *)object;
	else
		item.label = *(const struct label_set *)object;
	write_item(writer, tag, &item);
}

/* Writes the object's definition on its first use. */
static uint32_t get_object_id(struct writer *writer, enum item_type type, const void *object)
{
	GHashTable *ids = writer->ids[type];
	uint32_t id = object ? GPOINTER_TO_UINT(g_hash_table_lookup(ids, object)) : 0;

	if (id || !object)
		return id;
	write_definition(writer, type, object);
	id = g_hash_table_size(ids) + 1;
	g_hash_table_insert(ids, type == ITEM_TEXT ? g_strdup(object) : (void *)object,
			    GUINT_TO_POINTER(id));
	return id;
}

static uint64_t get_wire_value(struct writer *writer, const struct field *field,
			       const struct item *item)
{
	uint64_t value = 0, wire_value = 0;

	memcpy(&value, (const char *)item + field->offset, field->size);
	if (field->type == FIELD_ID)
		return get_object_id(writer, field->target, (const void *)value);
	if (!field->values)
		return value;
	for (uint32_t i = 0; i < field->value_count; i++) {
		if (field->type == FIELD_ENUM && value == field->values[i])
			wire_value = i;
		else if (field->type == FIELD_FLAGS && value & field->values[i])
			wire_value |= 1ULL << i;
	}
	return wire_value;
}

/* Not inlined: write_item() recurses once for each frame, and `payload` is large. */
G_GNUC_NO_INLINE static void write_values(struct writer *writer, size_t tag, const uint64_t *values,
					  const struct item *item)
{
	const struct schema *schema = &format_v3.schemas[tag];
	uint64_t *previous = writer->previous_values[tag], mask = 0;
	uint8_t payload[MAX_PAYLOAD_BYTES];

	for (size_t i = 0; i < schema->field_count; i++)
		mask |= (uint64_t)(values[i] != previous[i]) << i;
	uint8_t *end = encode_varint(payload, mask);

	for (; mask; mask &= mask - 1) {
		int index = __builtin_ctzll(mask);
		uint64_t delta = values[index] - previous[index];

		end = encode_varint(end, delta << 1 ^ -(delta >> 63));
		previous[index] = values[index];
	}
	if (schema->histogram_offset)
		end = encode_buckets(end,
				     (const void *)((const char *)item + schema->histogram_offset));
	append_item(writer, tag, payload, (size_t)(end - payload));
}

static void write_item(struct writer *writer, size_t tag, const struct item *item)
{
	const struct schema *schema = &format_v3.schemas[tag];
	uint64_t values[schema->field_count];

	for (size_t i = 0; i < schema->field_count; i++)
		values[i] = get_wire_value(writer, &schema->fields[i], item);
	write_values(writer, tag, values, item);
}

static void start_block(struct writer *writer)
{
	writer->block = g_byte_array_set_size(g_byte_array_new(), sizeof(struct block_header));
}

void writer_init(struct writer *writer)
{
	*writer = (struct writer){0};
	/* An event's strings need not be interned, so they are compared by value. */
	for (int type = 0; type < DEFINITION_TYPE_COUNT; type++)
		writer->ids[type] =
			type == ITEM_TEXT
				? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)
				: g_hash_table_new(NULL, NULL);
	start_block(writer);
	append_item(writer, find_tag(ITEM_CHECKPOINT, 0), "", 0);
}

void writer_clear(struct writer *writer)
{
	for (int type = 0; type < DEFINITION_TYPE_COUNT; type++)
		g_hash_table_unref(writer->ids[type]);
	g_byte_array_unref(writer->block);
}

void writer_add_event(struct writer *writer, const struct event *event)
{
	write_item(writer, find_tag(ITEM_EVENT, event->kind), &(struct item){.event = *event});
}

GBytes *writer_finish_block(struct writer *writer)
{
	GByteArray *block = writer->block;
	struct block_header header = make_block_header(block->data + sizeof(header),
						       block->len - (uint32_t)sizeof(header));

	memcpy(block->data, &header, sizeof(header));
	start_block(writer);
	return g_byte_array_free_to_bytes(block);
}
