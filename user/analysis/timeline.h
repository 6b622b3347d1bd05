/* Partitions a turn into intervals, which sum to its length exactly. Time in which the process was
 * stopped is not part of a turn. */
#pragma once

#include "analysis/sample_buffer.h"

enum thread_activity {
	ACTIVITY_RUNNING,
	ACTIVITY_BLOCKED,
	ACTIVITY_QUEUED,
	ACTIVITY_THROTTLED,
	ACTIVITY_GIL_WAIT,
	ACTIVITY_COUNT
};

/* What an interval is counted as. */
enum interval_owner {
	OWNER_NONE,
	OWNER_WORK,	 /* the work of a run */
	OWNER_PAUSE,	 /* it interrupted a run, and blames no function */
	OWNER_SCHEDULER, /* a wait for a CPU that is not counted in a run */
	OWNER_ANY,	 /* as a filter */
};

struct interval {
	const struct sample *sample; /* NULL for unsampled time */
	uint64_t ns;
	enum thread_activity activity;

	/* Set by the later steps. */
	enum interval_owner owner;
	enum cause cause;
	bool is_requested; /* a collection that the program asked for */
};

/* One sampled callback or microtask. The time between two steps is unsampled. */
struct step {
	const struct sample *samples;
	guint sample_count;
	guint first_interval, end_interval;
	/* Own time. The kernel polls for step boundaries, so they are known only to within a tick.
	 */
	uint64_t lower_ns, upper_ns;
};

struct timeline {
	const struct event *turn;
	GArray *intervals, *steps;
};

void timeline_init(struct timeline *timeline);
void timeline_clear(struct timeline *timeline);
/* Replaces the contents with the turn of a loop, preceded by the turn's `wake_waits` if
 * `includes_wakeup`. `samples` is a sample buffer. */
void timeline_build_turn(struct timeline *timeline, const struct event *turn, const GArray *samples,
			 bool includes_wakeup);
/* The same for a pool task, which is at most one step. */
void timeline_build_task(struct timeline *timeline, const struct event *turn,
			 const GArray *samples);
/* Returns the own time in intervals [first, end). */
uint64_t timeline_sum_own_ns(const struct timeline *timeline, guint first, guint end);

static inline struct interval *timeline_get_interval(const struct timeline *timeline, guint index)
{
	return &g_array_index(timeline->intervals, struct interval, index);
}

/* The kernel reads a step's request only once the turn is long, so its last sample knows most. */
static inline const struct label_set *step_get_labels(const struct step *step)
{
	return step->samples[step->sample_count - 1].event.labels;
}

/* Own time excludes the waits for a CPU and for the GIL. */
static inline bool is_own_time(const struct interval *interval)
{
	return interval->activity == ACTIVITY_RUNNING || interval->activity == ACTIVITY_BLOCKED;
}

static inline uint64_t get_turn_length_ns(const struct event *turn)
{
	return subtract_saturating(turn->at_ns - turn->turn.start_ns, turn->turn.waits.stopped_ns);
}
