/* The state of one CPU's sample clock, which the kernel side and user space map together.
 *
 * The clock is a perf event that interrupts its CPU periodically. The kernel side only extends a
 * lease; user space enables the event while a lease is valid. Each field has one writer. */
#pragma once

#include "bpf/abi/types.h"

/* No option makes a clock interrupt more than 4,000 times a second. */
#define MIN_CLOCK_PERIOD_NS 250000ULL

/* How long a CLOCK_RATE_TICK lease outlasts its period, so that the next interrupt can renew it. */
#define TICK_LEASE_MARGIN_NS 5000000ULL

enum clock_rate {
	CLOCK_RATE_FAST, /* settings.leave_ns: after a sample, if the next is due before the tick */
	CLOCK_RATE_TICK, /* settings.substitute_tick_ns: while a target thread runs */
	CLOCK_RATE_COUNT,
};

struct sample_clock {
	__u64 lease_end_ns[CLOCK_RATE_COUNT];
	__u64 last_request_ns;
	__u64 next_poll_ns; /* on_timer() ignores earlier expiries on this CPU */
	__u64 period_ns;    /* written by user space: the event's period, or 0 while disabled */
	/* Nonzero while a target thread runs, which keeps the CLOCK_RATE_TICK lease valid. User
	 * space sets the initial value. */
	__u64 is_held;
	__u64 padding[2];
};
_Static_assert(sizeof(struct sample_clock) == 64, "one cache line for each CPU");
