/* Chooses a hotspot's remedy from its cause and its stacks. */
#pragma once

#include "analysis/result.h"

/* Sets `remedy`, `remedy_frame` and `is_in_dependency`, and removes a slice plan that the user
 * could not follow. Needs the hotspot's placement. */
void remedy_select(struct hotspot *hotspot, struct profile profile,
		   struct function_weight_table *scratch);
