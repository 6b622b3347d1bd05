/* Finds the comments that name a script or its source map, as in `//# sourceURL=a.js`. */
#pragma once

#include "runtime/v8/v8_heap.h"

/* Returns the value of the last comment with this `name` after the code's end, or NULL.
 * `line_starts` has the uint32_t offset of each line of `source`. */
char *js_find_directive(const struct v8_text *source, const GArray *line_starts, const char *name);
