#include "runtime/v8/v8_positions.h"
#include "util/binary_search.h"

/* These two bytecodes widen the operands of the next. */
enum { BYTECODE_WIDE, BYTECODE_EXTRA_WIDE };

struct reader {
	const uint8_t *bytes;
	size_t size, offset;
};

static struct reader make_reader(GBytes *bytes)
{
	struct reader reader = {0};

	reader.bytes = g_bytes_get_data(bytes, &reader.size);
	return reader;
}

static bool read_varint(struct reader *reader, uint64_t *value)
{
	*value = 0;
	for (int shift = 0; shift < 64 && reader->offset < reader->size; shift += 7) {
		uint8_t byte = reader->bytes[reader->offset++];

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

struct v8_position v8_position_unpack(uint64_t bits)
{
	bool is_external = bits & 1;

	return (struct v8_position){
		.script_offset = is_external ? V8_NO_OFFSET : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
		.inlining_id = (int32_t)(bits >> 31 & 0xffff) - 1};
}

GArray *v8_positions_decode(GBytes *table, uint32_t flag_bits)
{
	GArray *positions = g_array_new(FALSE, FALSE, sizeof(struct v8_position));
	struct reader reader = make_reader(table);
	uint64_t code_offset = (uint64_t)-1, bits = 0, code_delta, position_delta;

	while (read_varint(&reader, &code_delta) && read_varint(&reader, &position_delta)) {
		/* With `flag_bits` 0, the flag is the sign, which zigzag encoding puts in bit 0. */
		code_offset += code_delta >> (flag_bits ?: 1);
		bits += (position_delta >> 1) ^ -(position_delta & 1);
		struct v8_position position = v8_position_unpack(bits);

		position.code_offset = (int32_t)code_offset;
		g_array_append_val(positions, position);
	}
	return positions;
}

/* Returns 0 at the end, or for a bytecode that does not exist. */
static size_t get_bytecode_size(const struct reader *code, const struct v8_layout *layout)
{
	size_t scale = 0, offset = code->offset;

	if (offset < code->size && code->bytes[offset] <= BYTECODE_EXTRA_WIDE)
		scale = code->bytes[offset++] + 1;
	if (offset >= code->size || code->bytes[offset] >= layout->bytecode_count)
		return 0;
	return offset - code->offset +
	       layout->bytecode_sizes[scale * layout->bytecode_count + code->bytes[offset]];
}

GArray *v8_positions_decode_baseline(GBytes *offset_table, GBytes *bytecode,
				     const GArray *bytecode_positions,
				     const struct v8_layout *layout)
{
	GArray *positions = g_array_new(FALSE, FALSE, sizeof(struct v8_position));
	struct reader reader = make_reader(offset_table), code = make_reader(bytecode);
	uint64_t start, length;
	int32_t previous = V8_NO_OFFSET;

	/* The first length is the prologue's. */
	if (!read_varint(&reader, &start))
		return positions;
	for (size_t size;
	     (size = get_bytecode_size(&code, layout)) && read_varint(&reader, &length);) {
		struct v8_position position =
			v8_positions_find(bytecode_positions, (int64_t)code.offset);

		position.code_offset = (int32_t)start;
		if (position.script_offset != previous)
			g_array_append_val(positions, position);
		previous = position.script_offset;
		start += length;
		code.offset += size;
	}
	return positions;
}

static bool position_starts_by(const void *positions, size_t index, uint64_t code_offset)
{
	return ((const struct v8_position *)positions)[index].code_offset <= (int64_t)code_offset;
}

struct v8_position v8_positions_find(const GArray *positions, int64_t code_offset)
{
	size_t count = find_partition_point(positions->len, positions->data, (uint64_t)code_offset,
					    position_starts_by);

	if (!count)
		return (struct v8_position){0, V8_NO_OFFSET, V8_NOT_INLINED};
	return g_array_index(positions, struct v8_position, count - 1);
}
