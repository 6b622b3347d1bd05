/* Maps an address in generated code to its functions and source lines.
 *
 * The Code object is found from the address, because after on-stack replacement a function's own
 * code is not the code that is running. */
#pragma once

#include "runtime/v8/v8_functions.h"

struct v8_code_cache {
	GTree *by_start;
	uint64_t header_map; /* the Map of every code header, or 0 until one is found */
};

void v8_code_cache_init(struct v8_code_cache *codes);
void v8_code_cache_clear(struct v8_code_cache *codes);

/* Appends struct symbolized_frame, leaf first: the functions inlined at `pc`, then `function`.
 * Returns false, and appends nothing, unless the code at `pc` was compiled for `function`. */
bool v8_code_expand(struct v8_code_cache *codes, struct v8_function_cache *functions,
		    struct v8_function *function, uint64_t shared, uint64_t pc, uint64_t now_ns,
		    GArray *frames);
