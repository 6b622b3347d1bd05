#include "symbols/segment_index.h"

#include "util/binary_search.h"
#include "util/error.h"

enum field { GENERATED_COLUMN, SOURCE, ORIGINAL_LINE, ORIGINAL_COLUMN, NAME, FIELD_COUNT };
enum { BLOCK_SEGMENTS = 64, MAX_BLOCKS = 3 << 20, VLQ_BITS = 5, VLQ_CONTINUES = 1 << VLQ_BITS };

/* The state after decoding one segment. Fields are sums of deltas, modulo 2^32. */
struct decoder {
	const char *cursor;
	uint32_t line;
	uint32_t fields[FIELD_COUNT];
	uint32_t field_count;
};

/* Consecutive segments of one section, in ascending order. */
struct block {
	struct decoder first;
	uint32_t section, segment_count;
	size_t first_number;
};

struct segment_index {
	GPtrArray *texts;
	GArray *blocks;
	size_t segment_count;
};

struct segment_index *segment_index_new(void)
{
	struct segment_index index = {g_ptr_array_new_with_free_func(g_free),
				      g_array_new(FALSE, FALSE, sizeof(struct block))};

	return g_memdup2(&index, sizeof(index));
}

void segment_index_free(struct segment_index *index)
{
	g_ptr_array_unref(index->texts);
	g_array_unref(index->blocks);
	g_free(index);
}

/* Returns -1 if `character` is not a base64 digit. */
static int decode_digit(char character)
{
#define RUN_2(first, value) [first] = (value), [(first) + 1] = (value) + 1
#define RUN_8(first, value)                                                                    \
	RUN_2(first, value), RUN_2((first) + 2, (value) + 2), RUN_2((first) + 4, (value) + 4), \
		RUN_2((first) + 6, (value) + 6)
	/* Each value is one more than the digit. Range comparisons would mispredict. */
	static const uint8_t values[256] = {RUN_8('A', 1),  RUN_8('I', 9),  RUN_8('Q', 17),
					    RUN_2('Y', 25), RUN_8('a', 27), RUN_8('i', 35),
					    RUN_8('q', 43), RUN_2('y', 51), RUN_8('0', 53),
					    RUN_2('8', 61), ['+'] = 63,	    ['/'] = 64};

	return values[(uint8_t)character] - 1;
}

/* A VLQ can have any number of digits, but its value must fit in 32 bits. */
static bool decode_vlq(const char **cursor, uint32_t *delta)
{
	uint64_t bits = 0;

	for (int shift = 0;; shift = MIN(shift + VLQ_BITS, 32)) {
		int digit = decode_digit(**cursor);

		if (digit < 0)
			return false;
		++*cursor;
		bits |= (uint64_t)(digit & (VLQ_CONTINUES - 1)) << shift;
		if (!(digit & VLQ_CONTINUES))
			break;
	}
	*delta = (uint32_t)(bits & 1 ? -(bits >> 1) : bits >> 1);
	return bits <= UINT32_MAX;
}

/* Returns false at the end of the text, with `field_count` 0, or at a malformed segment. */
static bool decode_segment(struct decoder *decoder)
{
	const char *cursor = decoder->cursor;
	uint32_t count = 0;

	for (; *cursor == ',' || *cursor == ';'; cursor++) {
		if (*cursor == ';') {
			decoder->line++;
			decoder->fields[GENERATED_COLUMN] = 0;
		}
	}
	for (uint32_t delta; *cursor && *cursor != ',' && *cursor != ';'; count++) {
		if (count == FIELD_COUNT || !decode_vlq(&cursor, &delta)) {
			decoder->field_count = FIELD_COUNT + 1;
			return false;
		}
		decoder->fields[count] += delta;
	}
	decoder->cursor = cursor;
	decoder->field_count = count;
	return (count == 1 || count >= NAME) && decoder->fields[GENERATED_COLUMN] <= INT32_MAX;
}

static uint64_t pack_position(uint32_t line, uint32_t column)
{
	return (uint64_t)line << 32 | column;
}

static uint64_t get_position(const struct decoder *decoder)
{
	return pack_position(decoder->line, decoder->fields[GENERATED_COLUMN]);
}

enum scan_result { SCAN_COMPLETE, SCAN_UNSORTED, SCAN_MALFORMED, SCAN_TOO_LARGE };

static enum scan_result append_blocks(struct segment_index *index, struct decoder decoder,
				      uint32_t block_segments)
{
	struct block *block = NULL;

	for (uint64_t previous = 0; decode_segment(&decoder); previous = get_position(&decoder)) {
		if (block_segments > 1 && get_position(&decoder) < previous)
			return SCAN_UNSORTED;
		if (!block || block->segment_count == block_segments) {
			if (index->blocks->len == MAX_BLOCKS)
				return SCAN_TOO_LARGE;
			g_array_append_vals(index->blocks,
					    &(struct block){decoder, index->texts->len - 1}, 1);
			block = &g_array_index(index->blocks, struct block, index->blocks->len - 1);
		}
		block->segment_count++;
	}
	return decoder.field_count ? SCAN_MALFORMED : SCAN_COMPLETE;
}

bool segment_index_add_section(struct segment_index *index, char *mappings,
			       struct text_position offset, GError **error)
{
	struct decoder start = {mappings, offset.line, {[GENERATED_COLUMN] = offset.column}};
	guint block_count = index->blocks->len;

	g_ptr_array_add(index->texts, mappings);
	enum scan_result result = append_blocks(index, start, BLOCK_SEGMENTS);

	/* A line can list its segments in any order. Blocks of one segment can be sorted. */
	if (result == SCAN_UNSORTED) {
		g_array_set_size(index->blocks, block_count);
		result = append_blocks(index, start, 1);
	}
	if (result == SCAN_TOO_LARGE)
		return fail(error, "it has more than %d unsorted segments", MAX_BLOCKS);
	return result == SCAN_COMPLETE || fail(error, "its mappings are malformed");
}

static int compare_blocks(const void *first, const void *second)
{
	uint64_t a = get_position(&((const struct block *)first)->first);
	uint64_t b = get_position(&((const struct block *)second)->first);

	return (a > b) - (a < b);
}

void segment_index_sort(struct segment_index *index)
{
	g_array_sort(index->blocks, compare_blocks);
	for (guint i = 0; i < index->blocks->len; i++) {
		struct block *block = &g_array_index(index->blocks, struct block, i);

		block->first_number = index->segment_count;
		index->segment_count += block->segment_count;
	}
}

size_t segment_index_get_count(const struct segment_index *index)
{
	return index->segment_count;
}

static bool block_starts_by_position(const void *blocks, size_t index, uint64_t position)
{
	return get_position(&((const struct block *)blocks)[index].first) <= position;
}

size_t segment_index_count_up_to(const struct segment_index *index, struct text_position position)
{
	const struct block *blocks = (void *)index->blocks->data;
	uint64_t limit = pack_position(position.line, position.column);
	size_t block_count =
		find_partition_point(index->blocks->len, blocks, limit, block_starts_by_position);

	if (!block_count)
		return 0;
	const struct block *block = &blocks[block_count - 1];
	struct decoder decoder = block->first;
	size_t count = 1;

	while (count < block->segment_count && decode_segment(&decoder) &&
	       get_position(&decoder) <= limit)
		count++;
	return block->first_number + count;
}

static bool block_starts_by_number(const void *blocks, size_t index, uint64_t number)
{
	return ((const struct block *)blocks)[index].first_number <= number;
}

struct segment segment_index_get(const struct segment_index *index, size_t number)
{
	g_assert(number < index->segment_count);
	const struct block *blocks = (void *)index->blocks->data;
	size_t block_count =
		find_partition_point(index->blocks->len, blocks, number, block_starts_by_number);
	const struct block *block = &blocks[block_count - 1];
	struct decoder decoder = block->first;

	for (size_t i = block->first_number; i < number; i++)
		decode_segment(&decoder);
	return (struct segment){
		.generated = {decoder.line, decoder.fields[GENERATED_COLUMN]},
		.source = decoder.field_count > SOURCE ? (int32_t)decoder.fields[SOURCE] : -1,
		.line = (int32_t)decoder.fields[ORIGINAL_LINE],
		.column = (int32_t)decoder.fields[ORIGINAL_COLUMN],
		.name = decoder.field_count > NAME ? (int32_t)decoder.fields[NAME] : -1,
		.section = block->section};
}
