/* What the samples of a run show besides its time. */
#pragma once

#include "analysis/run_segmentation.h"

/* Whether `culprit` wrote to a descriptor or scheduled work as it ran. */
bool run_shows_state(const struct run *run, const struct function_info *culprit);
/* Returns the program that the run started, or NULL. `run` can be NULL. */
const char *run_find_child(const struct run *run);
/* Returns the labels that hold for most of the run, or NULL. */
const struct label_set *run_find_labels(const struct run *run);
