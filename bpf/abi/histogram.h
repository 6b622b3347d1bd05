/* The log-linear bucket index, shared by the kernel side and user space.
 *
 * Each power of two has 32 buckets, so a bucket's midpoint is within 1.6% of any value in it, from
 * 1 µs to 4.8 hours. Longer values share the last bucket; the maximum is stored separately. */
#pragma once

#include "bpf/abi/types.h"

enum {
	HISTOGRAM_UNIT_SHIFT = 5,
	HISTOGRAM_STEP_SHIFT = 5,
	HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_SHIFT,
	HISTOGRAM_BUCKETS = 35 * HISTOGRAM_STEPS,
};

/* BPF cannot count leading zeros. This has no branches, which keeps verification short too. */
static inline __u64 histogram_log2(__u64 value)
{
	__u64 bit = 0;

#pragma GCC unroll 6
	for (int order = 5; order >= 0; order--) {
		__u64 shift = ((0 - (value >> (1 << order))) >> 63) << order;

		value >>= shift;
		bit += shift;
	}
	return bit;
}

static inline __u64 histogram_bucket(__u64 ns)
{
	__u64 units = ns >> HISTOGRAM_UNIT_SHIFT;
	__u64 octave = histogram_log2(units | HISTOGRAM_STEPS) - HISTOGRAM_STEP_SHIFT;
	__u64 bucket = octave * HISTOGRAM_STEPS + (units >> octave);

	return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}
