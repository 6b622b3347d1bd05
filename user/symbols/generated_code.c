#include "symbols/generated_code.h"

#include "util/binary_search.h"

enum { MIN_CHECKED_SEGMENTS = 48, MAX_CHECKED_SEGMENTS = 256, MIN_FINAL_SEGMENTS = 12 };
enum { MAX_SAMPLED_LENGTH = 1024 };
/* A map of other code misplaces segments at the rate of chance. Minifiers and string
 * replacements also misplace a few, so a matching map can reach this fraction of that rate. */
#define MAX_FRACTION_OF_CHANCE 0.3

static bool line_starts_by(const void *line_starts, size_t index, uint64_t offset)
{
	return ((const uint32_t *)line_starts)[index] <= offset;
}

struct text_position generated_code_get_position(const struct generated_code *code, uint32_t offset)
{
	const uint32_t *starts = (void *)code->line_starts->data;

	g_assert(code->line_starts->len && starts[0] == 0);
	size_t count = find_partition_point(code->line_starts->len, starts, offset, line_starts_by);

	return (struct text_position){(uint32_t)count - 1, offset - starts[count - 1]};
}

uint32_t generated_code_get_line_length(const struct generated_code *code, uint32_t line)
{
	const uint32_t *starts = (void *)code->line_starts->data;

	if (line >= code->line_starts->len)
		return 0;
	return (line + 1 < code->line_starts->len ? starts[line + 1] : code->length + 1) -
	       starts[line];
}

enum character_class { OUTSIDE_WORD, WORD_START, INSIDE_WORD, CLASS_COUNT };

static bool is_word_part(const struct generated_code *code, uint32_t offset)
{
	return code->word_bits[offset / 8] >> offset % 8 & 1;
}

static enum character_class classify_offset(const struct generated_code *code, uint32_t offset)
{
	if (!is_word_part(code, offset))
		return OUTSIDE_WORD;
	return offset && is_word_part(code, offset - 1) ? INSIDE_WORD : WORD_START;
}

/* Sets `rates` to the share of each class among the offsets near `start`. */
static void measure_class_rates(const struct generated_code *code, uint32_t start,
				double rates[static CLASS_COUNT])
{
	uint32_t length = MIN(code->length, MAX_SAMPLED_LENGTH);

	start = MIN(start, code->length - length);
	for (uint32_t offset = start; offset < start + length; offset++)
		rates[classify_offset(code, offset)] += 1.0 / length;
}

/* A segment must not split a word, and one with a name must start a word. */
static bool is_misplaced(const struct generated_code *code, struct segment segment,
			 struct text_position previous)
{
	struct text_position position = segment.generated;

	if (position.column >= generated_code_get_line_length(code, position.line))
		return true;
	enum character_class class = classify_offset(
		code, g_array_index(code->line_starts, uint32_t, position.line) + position.column);

	if (segment.name >= 0)
		return class != WORD_START;
	/* A high-resolution map has a segment for every character. */
	return class == INSIDE_WORD &&
	       (previous.line != position.line || previous.column + 1 != position.column);
}

bool generated_code_matches(const struct generated_code *code, const struct segment_index *segments,
			    uint32_t start, uint32_t end)
{
	size_t first =
		segment_index_count_up_to(segments, generated_code_get_position(code, start));
	size_t last = segment_index_count_up_to(segments, generated_code_get_position(code, end));
	/* Extend a short range forwards, since an edit displaces the code that follows it. */
	size_t count = CLAMP(last - MIN(first, last), MIN_CHECKED_SEGMENTS, MAX_CHECKED_SEGMENTS);
	double rates[CLASS_COUNT] = {0}, misplaced_count = 0, chance_count = 0;

	/* At the end of the map, only the preceding segments are left as evidence. */
	last = MIN(first + count, segment_index_get_count(segments));
	first = MIN(first, last - MIN(last, MIN_FINAL_SEGMENTS));
	struct segment previous =
		first ? segment_index_get(segments, first - 1) : (struct segment){0};

	measure_class_rates(code, start, rates);
	for (size_t number = first; number < last; number++) {
		struct segment segment = segment_index_get(segments, number);

		misplaced_count += is_misplaced(code, segment, previous.generated);
		chance_count += segment.name >= 0 ? 1 - rates[WORD_START] : rates[INSIDE_WORD];
		previous = segment;
	}
	return misplaced_count <= MAX_FRACTION_OF_CHANCE * chance_count;
}
