/* Counts callbacks that were not sampled, from the ids of those that were. */
#pragma once

#include "analysis/sample_buffer.h"

/* Estimates the number of callbacks from the first of `samples` to the last. */
uint64_t step_counter_estimate_callbacks(const struct sample *samples, guint count);
/* Returns the own time from one sample to a later one of the same turn. */
uint64_t step_counter_get_own_ns(const struct sample *first, const struct sample *last);
