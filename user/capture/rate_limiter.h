/* Limits the CPU time that user space spends on samples. The BPF programs limit their own time, but
 * cannot know the cost of symbolization: a new function takes tens of reads of the target. */
#pragma once

#include "bpf/abi/token_bucket.h"
#include "util/units.h"

/* Zero to initialize. */
struct rate_limiter {
	struct token_bucket bucket;
	uint64_t interval_ns;
};

/* Accounts for cpu_ns. Returns the minimum interval between one thread's samples, or 0. */
uint64_t rate_limiter_update(struct rate_limiter *limiter, uint64_t cpu_ns, uint32_t process_count,
			     uint64_t now_ns);
