/* Sums over a set of runs. */
#pragma once

#include "analysis/timeline.h"

/* The first six fields sum to the whole. */
struct time_breakdown {
	uint64_t running_ns, gc_ns, blocked_ns, queued_ns, throttled_ns, gil_ns;
	uint64_t minor_gc_ns, major_gc_ns; /* of `gc_ns`, where the stacks show the kind */
};

/* Time by cause, and by the thread's activity. Each sums to `total_ns`. */
struct cause_durations {
	uint64_t total_ns;
	uint64_t cause_ns[CAUSE_COUNT];
	uint64_t requested_gc_ns;
	struct time_breakdown parts;
};

/* The length of one run. `own_ns` is an estimate between the two bounds. */
struct run_length {
	uint64_t wall_ns, own_ns, lower_ns, upper_ns;
};

/* The same for many runs. */
struct run_lengths {
	struct histogram wall, own, lower, upper;
};

/* All zero is empty. */
struct run_stats {
	uint64_t run_count;
	uint64_t sample_count;
	uint64_t excess_ns; /* its share of the stalls' excess, or of a pool's starvation */
	struct cause_durations durations;
	struct run_lengths lengths;
	struct run_lengths partial_lengths; /* of runs with an end outside the capture */
	uint64_t stateful_run_count, microtask_chain_count, divisible_task_count;
	uint64_t max_step_count;
	uint64_t waiting_count; /* connections, at the ends of the stalls that the runs explain */
	const char *child;	/* a program that the runs started, or NULL */
};

void time_breakdown_merge(struct time_breakdown *sum, const struct time_breakdown *parts);

void cause_durations_add(struct cause_durations *durations, const struct interval *interval,
			 uint64_t ns);
/* Returns the cause with the most time. Time that the code did not ask for counts only if there is
 * no other. */
enum cause cause_durations_select(const struct cause_durations *durations);

/* `weight` is the number of times that the run counts in the percentiles. */
void run_lengths_add(struct run_lengths *lengths, const struct run_length *length, uint64_t weight);
void run_lengths_merge(struct run_lengths *sum, const struct run_lengths *lengths);
void run_lengths_clear(struct run_lengths *lengths);

/* Multiplies the durations of `stats` by `scale`. */
void run_stats_merge(struct run_stats *sum, const struct run_stats *stats, double scale);
void run_stats_clear(struct run_stats *stats);

static inline uint64_t scale_ns(uint64_t ns, double scale)
{
	return scale == 1 ? ns : (uint64_t)((double)ns * scale);
}
