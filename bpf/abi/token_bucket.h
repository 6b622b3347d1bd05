/* A token bucket whose unit is time: it refills at one nanosecond per nanosecond. For a rate of R
 * events per second, each event costs 1/R seconds. The caller passes the capacity, so the state is
 * one word, and a zeroed bucket is full. */
#pragma once

#include "bpf/abi/types.h"

struct token_bucket {
	__u64 full_at_ns;
};

/* Whether the tokens consumed and not yet refilled are within capacity_ns. */
static inline bool token_bucket_allows(const struct token_bucket *bucket, __u64 now_ns,
				       __u64 capacity_ns)
{
	return bucket->full_at_ns <= now_ns + capacity_ns;
}

/* The balance may become negative. */
static inline void token_bucket_consume(struct token_bucket *bucket, __u64 now_ns, __u64 cost_ns)
{
	if (bucket->full_at_ns < now_ns)
		bucket->full_at_ns = now_ns;
	bucket->full_at_ns += cost_ns;
}

/* Sets the bucket to consumed_ns below full, whatever it held. */
static inline void token_bucket_reset(struct token_bucket *bucket, __u64 now_ns, __u64 consumed_ns)
{
	bucket->full_at_ns = now_ns + consumed_ns;
}
