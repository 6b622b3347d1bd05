/* The object layout of one V8 build. docs/runtimes.md describes how to add a version. */
#pragma once

#include "runtime/v8/v8_heap_usage.h"

#include <glib.h>

#include "bpf/abi/v8_layout.h"
#include "bpf/abi/arch.h"

enum { V8_MAX_BYTECODES = 256 };

struct v8_layout {
	uint32_t major, minor;
	struct v8_unwind_layout unwind;

	uint32_t isolate_context;
	uint32_t shared_name, shared_length;
	uint32_t scope_variables;
	uint32_t scope_position; /* 0 where it follows the variable part */
	uint32_t scope_flags_shift;
	uint32_t bytecode_positions, bytecode_header;
	uint32_t code_deopt, code_positions, code_size;
	uint32_t stream_header;
	uint32_t deopt_literals, deopt_shared, deopt_inlining; /* indices */
	uint32_t position_flag_bits; /* 0 where the code delta's sign is the flag */

	uint32_t type_scope;
	uint32_t type_stream; /* 0 where instructions are inside the Code object */
	uint32_t type_code;

	struct v8_heap_offsets heap;

	uint32_t bytecode_count;
	uint8_t bytecode_sizes[3 * V8_MAX_BYTECODES];
};

bool v8_is_in_file(const struct elf_file *file);
/* Sets `major` and `minor` even on failure. */
bool v8_layout_read(struct v8_layout *layout, const struct elf_file *file, GError **error);
