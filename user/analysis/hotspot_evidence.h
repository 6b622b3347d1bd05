/* Derives a hotspot's description and verdict from its stacks. */
#pragma once

#include "analysis/result.h"

/* Needs the hotspot's thread, culprit, task, cause, class and stats. */
void hotspot_describe(struct hotspot *hotspot, struct profile profile,
		      struct function_weight_table *scratch, const struct analyzer *analyzer,
		      const struct costs *costs);
