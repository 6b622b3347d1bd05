/* The configuration that user space writes and the BPF programs read.
 *
 * A pid or tid belongs to looplat's PID namespace. A global_tid belongs to the initial namespace,
 * and is cheaper to get in a hook. */
#pragma once

#include "bpf/abi/runtime_layout.h"
#include "bpf/abi/types.h"

/* Constant after the programs are loaded. */
struct settings {
	__u64 budget_ns;
	__u64 leave_ns;
	__u64 background_period_ns; /* of the low-rate samples that identify short callbacks */
	__u64 tick_ns;		    /* the period of the kernel's tick */
	__u64 substitute_tick_ns;   /* nonzero if that tick is too slow, or can stop */
	__u32 times_callbacks;	    /* --callbacks */
	__u32 padding;
};

enum process_flag {
	PROCESS_IGNORED = 1 << 0, /* not measured, although its children are followed */
	PROCESS_POOL_PROBED = 1 << 1,
	PROCESS_NON_EPOLL_WAITS = 1 << 2, /* it may loop on poll, select or io_uring_enter */
	PROCESS_SHARES_LOOP = 1 << 3, /* one thread at a time waits; the others park on a futex */
};

/* What a sleep on a futex means, if the runtime has declared the futex's address. */
enum known_wait {
	KNOWN_WAIT_RUNTIME_LOCK, /* a wait for a lock that serializes the runtime's threads */
	KNOWN_WAIT_POOL_IDLE,	 /* a pool thread waits for a task */
	KNOWN_WAIT_COUNT,
};

struct futex_range {
	__u64 start;
	__u64 size;
};

static inline bool futex_range_contains(const struct futex_range *range, __u64 address)
{
	return address - range->start < range->size;
}

struct process_config {
	/* The entry applies only while this equals process_state.image_id. So an exec invalidates
	 * it, even if user space writes it concurrently. */
	__u64 image_id;
	struct runtime_layout layout;
	struct futex_range known_waits[KNOWN_WAIT_COUNT];
	__u32 flags; /* enum process_flag */
	__u32 padding;
};
