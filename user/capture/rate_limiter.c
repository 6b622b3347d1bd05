#include "capture/rate_limiter.h"

#include <glib.h>

/* 1% of a core for each process, up to half a core. */
enum { CPU_COST_RATIO = 100, MAX_PROCESS_COUNT = 50 };
#define BUCKET_CAPACITY_NS (50 * NS_PER_S)
#define MIN_INTERVAL_NS (16 * NS_PER_MS)
#define MAX_INTERVAL_NS NS_PER_S

uint64_t rate_limiter_update(struct rate_limiter *limiter, uint64_t cpu_ns, uint32_t process_count,
			     uint64_t now_ns)
{
	token_bucket_consume(&limiter->bucket, now_ns,
			     cpu_ns * CPU_COST_RATIO / CLAMP(process_count, 1, MAX_PROCESS_COUNT));
	if (!token_bucket_allows(&limiter->bucket, now_ns, BUCKET_CAPACITY_NS))
		limiter->interval_ns =
			CLAMP(2 * limiter->interval_ns, MIN_INTERVAL_NS, MAX_INTERVAL_NS);
	else if (limiter->interval_ns > MIN_INTERVAL_NS)
		limiter->interval_ns /= 2;
	else
		limiter->interval_ns = 0;
	return limiter->interval_ns;
}
