/* Requests timer interrupts between the kernel's ticks.
 *
 * The callers run with interrupts disabled, one of them under the run queue's lock. There,
 * bpf_timer_start() takes timer locks, and from Linux 7.0 allocates memory. So no program starts a
 * timer: it extends a lease, and user space operates the clock. */
#pragma once

#include "bpf/abi/sample_clock.h"
#include "bpf/core/maps.bpf.h"

#define MIN_REQUEST_INTERVAL_NS NS_PER_MS

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* user space sets the number of possible CPUs */
	__type(key, __u32);
	__type(value, struct sample_clock);
} sample_clocks SEC(".maps");

/* A record only wakes the controller thread, which then reads every lease. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} clock_requests SEC(".maps");

static __always_inline struct sample_clock *get_sample_clock(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&sample_clocks, &cpu);
}

/* If user space disables the clock concurrently, the next call sees period_ns == 0 and repeats the
 * request. */
static void extend_clock_lease(enum clock_rate rate, __u64 now, __u64 duration_ns)
{
	struct sample_clock *clock = get_sample_clock();
	__u64 period_ns = rate == CLOCK_RATE_FAST ? settings.leave_ns : settings.substitute_tick_ns;

	if (!clock)
		return;
	if (rate == CLOCK_RATE_FAST)
		clock->lease_end_ns[CLOCK_RATE_FAST] = now + duration_ns;
	else
		clock->lease_end_ns[CLOCK_RATE_TICK] = now + duration_ns;
	if ((clock->period_ns && clock->period_ns <= period_ns) ||
	    now - clock->last_request_ns < MIN_REQUEST_INTERVAL_NS)
		return;
	clock->last_request_ns = now;
	bpf_ringbuf_output(&clock_requests, &now, sizeof(now), BPF_RB_FORCE_WAKEUP);
}

/* Replaces the kernel's tick where that is too slow for the budget, or can stop. */
static __always_inline void request_substitute_tick(__u64 now)
{
	if (settings.substitute_tick_ns)
		extend_clock_lease(CLOCK_RATE_TICK, now,
				   settings.substitute_tick_ns + TICK_LEASE_MARGIN_NS);
}

/* If the lease expired while a target thread runs, as when user space is delayed, a CPU whose tick
 * has stopped would have no interrupt that renews it. */
static __always_inline void set_substitute_tick_held(bool is_held)
{
	struct sample_clock *clock = settings.substitute_tick_ns ? get_sample_clock() : NULL;

	if (clock)
		clock->is_held = is_held;
}
