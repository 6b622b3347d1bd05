/* Source maps as in ECMA-426, including index maps. */
#pragma once

#include "symbols/json_reader.h"
#include "symbols/segment_index.h"

struct source_map;

struct original_position {
	const char *file; /* NULL if the map does not name it. Equal paths have equal addresses. */
	uint32_t line, column; /* from 0 */
	const char *name;      /* NULL unless the position is the start of a named token */
	bool is_ignored;       /* the file is third-party code, or the bundler's own */
};

/* Relative source paths are resolved against `directory`. */
struct source_map *source_map_parse(struct json_reader *reader, const char *directory,
				    GError **error);
void source_map_free(struct source_map *map);

/* Returns false if the generated code at `position` has no original position. */
bool source_map_find(const struct source_map *map, struct text_position position,
		     struct original_position *original);

const struct segment_index *source_map_get_segments(const struct source_map *map);
