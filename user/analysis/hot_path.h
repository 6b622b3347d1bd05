/* The functions that explain a hotspot's time. */
#pragma once

#include "analysis/profile.h"

struct frame_share {
	const struct frame_info *frame; /* the function's, in its longest stack */
	double share;
	double depth; /* the mean */
};

/* Both return an array of struct frame_share. */

/* The functions that are on the stack for at least half of the time, root first. */
GArray *hot_path_find(struct function_weight_table *scratch, struct profile profile);
/* Up to five calls below the culprit, largest share first: the entry to each package or builtin,
 * the culprit's own callees, and the deepest call with a significant share. `culprit` is its frame
 * in any stack, or NULL. */
GArray *hot_path_find_callees(struct function_weight_table *scratch, struct profile profile,
			      const struct frame_info *culprit, bool is_package);
