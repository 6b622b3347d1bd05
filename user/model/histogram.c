#include "model/histogram.h"

#include "bpf/abi/histogram.h"
#include "util/binary_search.h"

#include <math.h>

uint32_t histogram_get_bucket_index(uint64_t ns)
{
	return (uint32_t)histogram_bucket(ns);
}

uint64_t histogram_get_midpoint_ns(uint32_t index)
{
	uint32_t octave = MAX(index / HISTOGRAM_STEPS, 1) - 1;
	uint64_t step = index - octave * HISTOGRAM_STEPS;

	return (2 * step + 1) << (octave + HISTOGRAM_UNIT_SHIFT - 1);
}

static bool is_bucket_below(const void *buckets, size_t position, uint64_t index)
{
	return ((const struct bucket *)buckets)[position].index < index;
}

static struct bucket *get_bucket(struct histogram *histogram, uint32_t index)
{
	size_t position = find_partition_point(histogram->bucket_count, histogram->buckets, index,
					       is_bucket_below);

	if (position < histogram->bucket_count && histogram->buckets[position].index == index)
		return &histogram->buckets[position];
	histogram->buckets =
		g_renew(struct bucket, histogram->buckets, histogram->bucket_count + 1);
	struct bucket *bucket = &histogram->buckets[position];

	memmove(bucket + 1, bucket, (histogram->bucket_count++ - position) * sizeof(*bucket));
	*bucket = (struct bucket){.index = index};
	return bucket;
}

void histogram_add_bucket(struct histogram *histogram, uint32_t index, uint64_t count)
{
	get_bucket(histogram, index)->count += count;
	histogram->count += count;
}

void histogram_add(struct histogram *histogram, uint64_t ns)
{
	histogram_add_weighted(histogram, ns, 1);
}

void histogram_add_weighted(struct histogram *histogram, uint64_t ns, uint64_t weight)
{
	histogram->min_ns = histogram->count ? MIN(histogram->min_ns, ns) : ns;
	histogram->max_ns = MAX(histogram->max_ns, ns);
	histogram->total_ns += ns * weight;
	histogram_add_bucket(histogram, histogram_get_bucket_index(ns), weight);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->count)
		return;
	into->min_ns = into->count ? MIN(into->min_ns, from->min_ns) : from->min_ns;
	into->max_ns = MAX(into->max_ns, from->max_ns);
	into->total_ns += from->total_ns;
	for (uint32_t i = 0; i < from->bucket_count; i++)
		histogram_add_bucket(into, from->buckets[i].index, from->buckets[i].count);
}

void histogram_subtract(struct histogram *from, const struct histogram *values)
{
	for (uint32_t i = 0; i < values->bucket_count; i++) {
		struct bucket *bucket = get_bucket(from, values->buckets[i].index);
		uint64_t removed = MIN(bucket->count, values->buckets[i].count);

		bucket->count -= removed;
		from->count -= removed;
	}
	from->total_ns = subtract_saturating(from->total_ns, values->total_ns);
	while (from->bucket_count && !from->buckets[from->bucket_count - 1].count)
		from->bucket_count--;
	if (!from->bucket_count)
		from->max_ns = 0;
	else if (from->buckets[from->bucket_count - 1].index !=
		 histogram_get_bucket_index(from->max_ns))
		from->max_ns =
			histogram_get_midpoint_ns(from->buckets[from->bucket_count - 1].index);
}

uint64_t histogram_get_percentile(const struct histogram *histogram, double percent)
{
	uint64_t rank = (uint64_t)ceil((double)histogram->count * percent / 100),
		 cumulative_count = 0;

	for (uint32_t i = 0; rank < histogram->count && i < histogram->bucket_count; i++) {
		cumulative_count += histogram->buckets[i].count;
		if (cumulative_count && cumulative_count >= rank)
			return CLAMP(histogram_get_midpoint_ns(histogram->buckets[i].index),
				     histogram->min_ns, histogram->max_ns);
	}
	return histogram->max_ns;
}

void histogram_clear(struct histogram *histogram)
{
	g_free(histogram->buckets);
	*histogram = (struct histogram){0};
}
