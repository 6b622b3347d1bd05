/* How time is accounted for. Plain data, which the event model shares with the kernel side. */
#pragma once

#include "bpf/abi/types.h"

/* Time that a thread spent off the CPU since its turn began. */
struct waits {
	__u64 blocked_ns;
	__u64 queued_ns;
	__u64 throttled_ns;
	__u64 stopped_ns;
	__u64 gil_ns; /* waiting for a runtime's global lock */
};

/* An instant in a turn, with the off-CPU time up to it. */
struct mark {
	__u64 at_ns;
	struct waits waits;
};

/* How the latest sampled run ended. It is sent with the next record of its turn. */
struct run_end {
	struct mark mark;
	__u64 held_ns; /* active time between its first and last polls: a lower bound */
};

struct quota {
	__u32 quota_us;
	__u32 period_us;
};

/* libuv's phases, for --callbacks. Close callbacks count as `check`, pending ones as `timers`. */
enum phase { PHASE_POLL, PHASE_CHECK, PHASE_TIMERS, PHASE_PREPARE, PHASES };
