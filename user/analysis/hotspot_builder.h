/* Turns groups of runs into the ranked hotspots of a result. */
#pragma once

#include "analysis/result.h"

/* Sets `hotspots`, `hotspots_by_cluster` and `weights`. Needs the loops and pools of `result`. */
void hotspots_build(struct result *result, const struct analyzer *analyzer,
		    struct function_weight_table *scratch);
