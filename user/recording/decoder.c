#include "recording/decoder.h"

#include "bpf/abi/histogram.h"

enum { MAX_LABEL_COUNT = 64 };

struct definition {
	const void *object;
	uint32_t depth; /* the length of a stack or a label set */
};

/* The previous item with a tag, to which the next item's deltas apply. */
struct tag_state {
	uint64_t wire_values[MAX_FIELD_COUNT];
	struct item item;
	bool is_initialized;
};

struct decoder {
	const struct format_version *format;
	struct stack_table *stacks;
	struct validator *validator;

	const uint8_t *cursor, *end;
	const char *error;
	bool skips_events; /* the block is a checkpoint that repeats earlier events */
	GArray *definitions[DEFINITION_TYPE_COUNT]; /* by id; id 0 is NULL */
	struct tag_state states[MAX_TAG_COUNT];
};

static void set_error(struct decoder *decoder, const char *error)
{
	decoder->error = decoder->error ?: error;
}

static inline uint64_t decode_varint(struct decoder *decoder)
{
	uint64_t number = 0;

	for (int shift = 0; decoder->cursor < decoder->end && shift < 64; shift += 7) {
		uint8_t byte = *decoder->cursor++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	set_error(decoder, "a number is truncated or longer than 10 bytes");
	return 0;
}

static const struct definition *get_definition(struct decoder *decoder, enum item_type type,
					       uint64_t id)
{
	const GArray *definitions = decoder->definitions[type];

	if (id >= definitions->len)
		set_error(decoder, "an id refers to an undefined object");
	return &g_array_index(definitions, struct definition, id < definitions->len ? id : 0);
}

static uint64_t convert_wire_value(struct decoder *decoder, const struct field *field,
				   uint64_t wire_value)
{
	uint64_t flags = 0;

	switch (field->type) {
	case FIELD_BOOL:
		return wire_value != 0;
	case FIELD_ENUM:
		return field->values[wire_value < field->value_count ? wire_value : 0];
	case FIELD_FLAGS:
		for (uint32_t bit = 0; bit < field->value_count; bit++)
			flags |= wire_value >> bit & 1 ? field->values[bit] : 0;
		return flags;
	case FIELD_ID:
		return (uint64_t)get_definition(decoder, field->target, wire_value)->object;
	default:
		return wire_value;
	}
}

static void store_field(struct decoder *decoder, const struct field *field, uint64_t wire_value,
			struct item *item)
{
	uint64_t value = convert_wire_value(decoder, field, wire_value);
	char *member = (char *)item + field->offset;

	if (field->size == sizeof(uint64_t))
		memcpy(member, &value, sizeof(uint64_t));
	else if (field->size == sizeof(bool))
		memcpy(member, &value, sizeof(bool));
	else if (field->size && value > UINT32_MAX)
		set_error(decoder, "a 32-bit field is out of range");
	else if (field->size)
		memcpy(member, &value, sizeof(uint32_t));
}

static void decode_fields(struct decoder *decoder, const struct schema *schema,
			  struct tag_state *state)
{
	/* Wire value 0 need not be enumerator 0. */
	for (size_t i = 0; !state->is_initialized && i < schema->field_count; i++)
		store_field(decoder, &schema->fields[i], 0, &state->item);
	state->is_initialized = true;

	for (uint64_t mask = decode_varint(decoder); mask; mask &= mask - 1) {
		size_t index = (size_t)__builtin_ctzll(mask);
		uint64_t zigzag = decode_varint(decoder);

		state->wire_values[index] += zigzag >> 1 ^ -(zigzag & 1);
		if (index < schema->field_count)
			store_field(decoder, &schema->fields[index], state->wire_values[index],
				    &state->item);
		else if (!decoder->format->has_item_sizes)
			set_error(decoder, "an item has an unknown field");
	}
}

static void decode_buckets(struct decoder *decoder, struct histogram *histogram)
{
	uint64_t index = 0;

	for (uint64_t left = decode_varint(decoder); left && !decoder->error; left--) {
		uint64_t step = decode_varint(decoder), count = decode_varint(decoder);

		if (step >= HISTOGRAM_BUCKETS - index || (!step && histogram->bucket_count))
			set_error(decoder,
				  "a histogram's bucket index is out of range or repeated");
		else if (count > UINT32_MAX)
			set_error(decoder, "a histogram's bucket count exceeds 32 bits");
		else
			histogram_add_bucket(histogram, (uint32_t)(index += step), count);
	}
}

static void decode_text(struct decoder *decoder)
{
	const char *text = (const char *)decoder->cursor;
	const uint8_t *terminator = memchr(text, '\0', (size_t)(decoder->end - decoder->cursor));

	if (!terminator) {
		set_error(decoder, "a string has no terminator");
		return;
	}
	g_array_append_val(decoder->definitions[ITEM_TEXT],
			   ((struct definition){stack_table_intern_text(decoder->stacks, text)}));
	decoder->cursor = terminator + 1;
}

/* Returns NULL if a required field is missing. */
static const void *intern_object(struct stack_table *stacks, enum item_type type,
				 const struct item *item)
{
	if (type == ITEM_FUNCTION && item->function.name)
		return stack_table_intern_function(stacks, &item->function);
	if (type == ITEM_FRAME && item->frame.function)
		return stack_table_intern_frame(
			stacks, &(struct stack){item->frame.caller, item->frame.function,
						item->frame.line, item->frame.is_forwarding,
						item->frame.is_async, item->frame.is_approximate});
	if (type == ITEM_LABEL && item->label.key && item->label.value)
		return stack_table_add_label(stacks, item->label.next, item->label.key,
					     item->label.value);
	return type == ITEM_CALL ? stack_table_intern_call(stacks, &item->call) : NULL;
}

/* `parent_id` is the item's first field: in a frame or a label, the rest of its list. */
static void define_object(struct decoder *decoder, enum item_type type, const struct item *item,
			  uint64_t parent_id)
{
	struct definition definition = {intern_object(decoder->stacks, type, item)};

	if (type == ITEM_FRAME || type == ITEM_LABEL)
		definition.depth = get_definition(decoder, type, parent_id)->depth + 1;
	if (!definition.object)
		set_error(decoder, "a function, frame or label lacks a required field");
	else if (definition.depth > (type == ITEM_FRAME ? MAX_STACK_DEPTH : MAX_LABEL_COUNT))
		set_error(decoder, "a stack or a label set exceeds its maximum length");
	g_array_append_val(decoder->definitions[type], definition);
}

static void decode_structured_item(struct decoder *decoder, size_t tag)
{
	const struct schema *schema = &decoder->format->schemas[tag];
	struct tag_state *state = &decoder->states[tag];

	decode_fields(decoder, schema, state);
	struct item item = state->item;
	struct histogram *histogram = (void *)((char *)&item + schema->histogram_offset);

	if (schema->type == ITEM_EVENT)
		item.event.kind = schema->kind;
	if (schema->histogram_offset)
		decode_buckets(decoder, histogram);
	if (decoder->format->convert_item)
		decoder->format->convert_item(decoder->stacks, schema->type, &item);
	if (!decoder->error && schema->type != ITEM_EVENT)
		define_object(decoder, schema->type, &item, state->wire_values[0]);
	else if (!decoder->error && !decoder->skips_events)
		decoder->error = validator_forward_event(decoder->validator, &item.event);
	if (schema->histogram_offset)
		histogram_clear(histogram);
}

static void reset_state(struct decoder *decoder)
{
	for (int type = 0; type < DEFINITION_TYPE_COUNT; type++)
		g_array_set_size(decoder->definitions[type], 1);
	memset(decoder->states, 0, sizeof(decoder->states));
	decoder->skips_events = decoder->validator->has_begun;
}

static void decode_payload(struct decoder *decoder, uint64_t tag)
{
	if (tag >= decoder->format->tag_count) {
		if (!decoder->format->has_item_sizes)
			set_error(decoder, "an item has an unknown tag");
	} else if (decoder->format->schemas[tag].type == ITEM_CHECKPOINT) {
		reset_state(decoder);
	} else if (decoder->format->schemas[tag].type == ITEM_TEXT) {
		decode_text(decoder);
	} else {
		decode_structured_item(decoder, tag);
	}
}

const char *decoder_decode_block(struct decoder *decoder, const uint8_t *items, size_t size)
{
	const uint8_t *block_end = items + size;
	bool has_sizes = decoder->format->has_item_sizes;

	decoder->skips_events = false;
	for (decoder->cursor = items; decoder->cursor < block_end && !decoder->error;) {
		decoder->end = block_end;
		uint64_t tag = decode_varint(decoder);
		uint64_t payload_size = has_sizes ? decode_varint(decoder) : 0;

		if (decoder->error || payload_size > (size_t)(block_end - decoder->cursor))
			return decoder->error ?: "an item's size exceeds its block";
		if (has_sizes)
			decoder->end = decoder->cursor + payload_size;
		decode_payload(decoder, tag);
		if (has_sizes)
			decoder->cursor = decoder->end;
	}
	return decoder->error;
}

struct decoder *decoder_new(const struct format_version *format, struct stack_table *stacks,
			    struct validator *validator)
{
	struct decoder *decoder = g_new(struct decoder, 1);

	*decoder = (struct decoder){format, stacks, validator};
	for (int type = 0; type < DEFINITION_TYPE_COUNT; type++)
		decoder->definitions[type] = g_array_new(FALSE, TRUE, sizeof(struct definition));
	reset_state(decoder);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	for (int type = 0; type < DEFINITION_TYPE_COUNT; type++)
		g_array_unref(decoder->definitions[type]);
	g_free(decoder);
}
