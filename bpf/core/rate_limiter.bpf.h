/* Limits the share of a thread's time that is spent on taking its stack samples. */
#pragma once

#include "bpf/abi/token_bucket.h"
#include "bpf/core/maps.bpf.h"

/* A sample that takes 1 µs consumes 200 µs of tokens: 0.5% for each enum sample_class. */
enum { SAMPLE_COST_RATIO = 200 };
#define SAMPLE_BUCKET_CAPACITY_NS (250 * NS_PER_MS)
/* Without a maximum, a hypervisor pause during a sample would suspend sampling for seconds. */
#define MAX_SAMPLE_COST_NS (NS_PER_MS / 4)

/* Written by user space: nonzero while symbolization exceeds its own CPU limit. */
__u64 min_sample_interval_ns;

/* The interval between a loop's samples is the turn's age divided by this, within bounds. */
enum { SAMPLE_BACKOFF_DIVISOR = 8 };
#define MAX_LOOP_SAMPLE_INTERVAL_NS (16 * NS_PER_MS)

static __always_inline __u64 get_sample_interval_ns(__u64 turn_age_ns)
{
	return MAX(settings.leave_ns,
		   MIN(turn_age_ns / SAMPLE_BACKOFF_DIVISOR, MAX_LOOP_SAMPLE_INTERVAL_NS));
}

static __always_inline bool rate_limit_allows(const struct measured_thread *thread,
					      enum sample_class class, __u64 now)
{
	if (token_bucket_allows(&thread->sampler.rate_limits[class], now,
				SAMPLE_BUCKET_CAPACITY_NS))
		return true;
	__sync_fetch_and_add(&loss_counters.thinned_samples, 1);
	return false;
}

/* Accounts for a sample that began at start_ns and has just ended. */
static __always_inline void rate_limit_consume(struct measured_thread *thread,
					       enum sample_class class, __u64 start_ns)
{
	struct token_bucket *bucket = &thread->sampler.rate_limits[class];
	__u64 cost_ns = bpf_ktime_get_ns() - start_ns;

	if (min_sample_interval_ns)
		token_bucket_reset(bucket, start_ns,
				   SAMPLE_BUCKET_CAPACITY_NS + min_sample_interval_ns);
	else
		token_bucket_consume(bucket, start_ns,
				     MIN(cost_ns, MAX_SAMPLE_COST_NS) * SAMPLE_COST_RATIO);
}
