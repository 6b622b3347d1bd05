/* A sparse histogram of durations, in the kernel side's buckets. All zero is an empty one. */
#pragma once

#include "util/units.h"

#include <glib.h>

struct bucket {
	uint32_t index;
	uint64_t count;
};

struct histogram {
	struct bucket *buckets; /* in order */
	uint32_t bucket_count;
	uint64_t count;
	uint64_t total_ns;
	uint64_t min_ns, max_ns;
};

uint32_t histogram_get_bucket_index(uint64_t ns);
uint64_t histogram_get_midpoint_ns(uint32_t index);

void histogram_add(struct histogram *histogram, uint64_t ns);
/* Counts `ns` as `weight` values. */
void histogram_add_weighted(struct histogram *histogram, uint64_t ns, uint64_t weight);
/* Counts only: the caller sets `total_ns` and `max_ns`, which it knows exactly. */
void histogram_add_bucket(struct histogram *histogram, uint32_t index, uint64_t count);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* Removes values that were added earlier. */
void histogram_subtract(struct histogram *from, const struct histogram *values);
uint64_t histogram_get_percentile(const struct histogram *histogram, double percent);
void histogram_clear(struct histogram *histogram);
