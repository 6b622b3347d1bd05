/* What remains in memory of a script's text: enough to convert offsets to positions, and to check
 * whether a source map describes a range of it. Offsets count UTF-16 code units. */
#pragma once

#include "symbols/segment_index.h"

struct generated_code {
	GArray *line_starts; /* uint32_t; empty if the text is unreadable */
	uint32_t length;
	/* One bit for each offset from 0 to `length`, least significant first: set in a word, which
	 * is an identifier, a keyword or a number. NULL if there is no source map. */
	uint8_t *word_bits;
};

struct text_position generated_code_get_position(const struct generated_code *code,
						 uint32_t offset);
/* Includes the line terminator. */
uint32_t generated_code_get_line_length(const struct generated_code *code, uint32_t line);

/* Whether `segments` describe the code from offset `start` to `end`. */
bool generated_code_matches(const struct generated_code *code, const struct segment_index *segments,
			    uint32_t start, uint32_t end);
