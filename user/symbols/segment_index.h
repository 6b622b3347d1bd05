/* Random access to the segments in the `mappings` fields of a source map.
 *
 * A decoded segment is five times the size of its text. So the text stays encoded, and the index
 * stores the decoder's state at every 64th segment. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Lines and columns count from 0. */
struct text_position {
	uint32_t line, column;
};

struct segment {
	struct text_position generated;
	/* Negative if the segment lacks the field. The indices are not checked against any list. */
	int32_t source, line, column, name;
	uint32_t section; /* the number of earlier segment_index_add_section() calls */
};

struct segment_index;

struct segment_index *segment_index_new(void);
void segment_index_free(struct segment_index *index);

/* Takes ownership of `mappings`. `offset` is the generated position of the section's start. */
bool segment_index_add_section(struct segment_index *index, char *mappings,
			       struct text_position offset, GError **error);
/* Numbers the segments by generated position. Call it once, after the last section. */
void segment_index_sort(struct segment_index *index);

size_t segment_index_get_count(const struct segment_index *index);
/* Returns the number of segments that start at or before `position`. */
size_t segment_index_count_up_to(const struct segment_index *index, struct text_position position);
struct segment segment_index_get(const struct segment_index *index, size_t number);
