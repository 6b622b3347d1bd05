/* Divides clusters of runs into groups that each do the same work. */
#pragma once

#include "analysis/run_aggregator.h"

/* Takes an array of struct run_cluster pointers, and returns an array of such arrays. */
GPtrArray *grouping_split(struct function_weight_table *scratch, const GPtrArray *clusters);
