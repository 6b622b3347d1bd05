/* One script of an Isolate: its file name, line table and source map. */
#pragma once

#include "runtime/v8/js_lexer.h"
#include "runtime/symbolizer.h"
#include "symbols/generated_code.h"
#include "symbols/source_map_cache.h"
#include "runtime/v8/v8_heap.h"

struct v8_script {
	char *file;
	enum origin origin;
	int32_t first_line;
	struct generated_code code;
	struct shared_source_map *shared_map; /* or NULL */
	const struct source_map *map;	      /* or NULL */
	/* The length of the text that is the same in the script's file, which the map describes. */
	uint32_t unchanged_length;
	const struct symbolizer *symbolizer;
	uint32_t pid;
	bool has_note;
};

/* Lines and columns count from 1, and are 0 if unknown. */
struct v8_source_location {
	const char *file;
	uint32_t line, column;
	const char *name; /* the original name of an identifier that starts here, or NULL */
	bool is_ignored;  /* the source map lists `file` as third-party code */
};

enum { V8_SCRIPT_SOURCE = 8 };

/* Returns NULL if the script moved while it was read. */
struct v8_script *v8_script_read(const struct v8_heap *heap, uint64_t script,
				 const struct symbolizer *symbolizer, uint32_t pid);
void v8_script_free(struct v8_script *script);

/* Returns the script's map if it describes the code from offset `start` to `end`, or NULL. Emits a
 * note for the first range that it does not describe. */
const struct source_map *v8_script_validate_map(struct v8_script *script, uint32_t start,
						uint32_t end);
/* Whether `offset` is in minified code of the application. Emits a note about source maps if so. */
bool v8_script_check_minified(struct v8_script *script, uint32_t offset);

/* Returns the generated location if `map` is NULL or has no original one. */
struct v8_source_location v8_script_get_location(const struct v8_script *script,
						 const struct source_map *map, int32_t offset);
enum origin v8_get_origin(const char *file);
