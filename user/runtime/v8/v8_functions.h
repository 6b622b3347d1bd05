/* Symbolizes the functions of one Isolate. The cache key is the script id and the function literal
 * id, which do not change when the garbage collector moves a function. */
#pragma once

#include "runtime/v8/v8_positions.h"
#include "runtime/v8/v8_script.h"
#include "bpf/abi/raw_stack.h"

struct v8_function {
	const struct function *function;
	const struct v8_script *script; /* NULL for a builtin */
	const struct source_map *map;	/* the script's, unless it does not match this function */
	const char *file;		/* the source file of the function's start */
	uint32_t script_id, literal_id;
	GArray *bytecode_positions; /* read on first use */
	GArray *forwarding_calls;   /* their uint32_t script offsets, or NULL */
};

struct v8_function_cache {
	struct v8_heap heap;
	const struct symbolizer *symbolizer;
	uint32_t pid;
	GHashTable *scripts;
	GHashTable *by_identity;
	GHashTable *by_address; /* builtins, which have no script id */
	uint64_t by_address_since_ns;
};

void v8_function_cache_init(struct v8_function_cache *functions, int memory_fd,
			    const struct v8_layout *layout, const struct symbolizer *symbolizer,
			    uint32_t pid);
void v8_function_cache_clear(struct v8_function_cache *functions);
/* Removes the entries that may be stale. It invalidates pointers, so call it between stacks. */
void v8_function_cache_expire(struct v8_function_cache *functions, uint64_t now_ns);

/* These return NULL if the function fails validation. */
struct v8_function *v8_function_cache_find_by_frame(struct v8_function_cache *functions,
						    const struct raw_frame *frame);
struct v8_function *v8_function_cache_find_by_address(struct v8_function_cache *functions,
						      uint64_t shared);

/* Returns the function's BytecodeArray, or 0. `shared` is its last observed address. */
uint64_t v8_function_read_bytecode(const struct v8_function_cache *functions,
				   const struct v8_function *function, uint64_t shared);
const GArray *v8_function_get_positions(const struct v8_function_cache *functions,
					struct v8_function *function, uint64_t shared);
struct symbolized_frame v8_function_get_frame(const struct v8_function *function,
					      int32_t script_offset);
