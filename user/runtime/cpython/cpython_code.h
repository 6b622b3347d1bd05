/* Reads a CPython code object. It can have been freed since the sample, and the memory is
 * untrusted, so each length is bounded. */
#pragma once

#include "runtime/symbolizer.h"
#include "runtime/cpython/cpython_layout.h"
#include "bpf/abi/raw_stack.h"

enum cpython_code_flag {
	CODE_RUNS_LOOP = 1 << 0,
	CODE_IS_REACTOR = 1 << 1, /* the loop is Twisted's */
	CODE_FORKS = 1 << 2,
};

struct cpython_code {
	const struct function *function;
	uint32_t name_id;
	uint32_t flags; /* enum cpython_code_flag */
	GBytes *line_table;
	uint32_t forwarding_line; /* where a decorator's wrapper forwards its arguments, or 0 */
	bool is_coroutine;
};

/* Returns NULL unless the object is still the one that `frame` was running. */
struct cpython_code *cpython_code_read(int memory_fd, const struct cpython_layout *layout,
				       const struct raw_frame *frame,
				       const struct symbolizer *symbolizer);
void cpython_code_free(struct cpython_code *code);

/* `offset` is in bytes from the first instruction. Returns 0 if there is no line for it. */
uint32_t cpython_code_get_line(const struct cpython_code *code, uint64_t offset);
