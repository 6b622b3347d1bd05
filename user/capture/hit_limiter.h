/* The limit on the rate of one process's uprobe hits. */
#pragma once

#include "bpf/abi/token_bucket.h"
#include "util/units.h"

/* At about 10 µs a hit, 1,000 hits a second cost the target 1% of a core. A task makes three. */
#define HIT_COST_NS (NS_PER_S / 1000)
#define HIT_CAPACITY_NS (3000 * HIT_COST_NS)

struct hit_limiter {
	struct token_bucket bucket;
	uint64_t checked_ns, checked_hit_count; /* at the latest check of the rate */
};

/* `hit_count` is process_state.probe_hits. Returns whether the rate is within the limit. */
static inline bool hit_limiter_update(struct hit_limiter *limiter, uint64_t hit_count,
				      uint64_t now_ns)
{
	/* The hits date from the previous check, so the refill since then offsets them. */
	token_bucket_consume(&limiter->bucket, limiter->checked_ns,
			     subtract_saturating(hit_count, limiter->checked_hit_count) *
				     HIT_COST_NS);
	limiter->checked_hit_count = hit_count;
	limiter->checked_ns = now_ns;
	return token_bucket_allows(&limiter->bucket, now_ns, HIT_CAPACITY_NS);
}
