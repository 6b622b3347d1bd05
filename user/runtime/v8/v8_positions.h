/* Decodes V8's source position tables, which map code offsets to script offsets. */
#pragma once

#include "runtime/v8/v8_layout.h"

enum { V8_NOT_INLINED = -1, V8_NO_OFFSET = -1 };

struct v8_position {
	int32_t code_offset;
	int32_t script_offset; /* or V8_NO_OFFSET */
	int32_t inlining_id;   /* or V8_NOT_INLINED */
};

/* Unpacks V8's SourcePosition. */
struct v8_position v8_position_unpack(uint64_t bits);

/* These return arrays of struct v8_position, sorted by `code_offset`. */
GArray *v8_positions_decode(GBytes *table, uint32_t flag_bits);
/* Sparkplug's `offset_table` has only the machine code length of each bytecode, so the positions
 * come from `bytecode_positions`. */
GArray *v8_positions_decode_baseline(GBytes *offset_table, GBytes *bytecode,
				     const GArray *bytecode_positions,
				     const struct v8_layout *layout);

struct v8_position v8_positions_find(const GArray *positions, int64_t code_offset);
