/* The limits and measured costs that place() uses. A recording stores those of its host. */
#pragma once

#include "util/units.h"

#include <stdbool.h>

#define DEFAULT_BUDGET_NS (10 * NS_PER_MS)
#define DEFAULT_LEAVE_NS NS_PER_MS
#define ASSUMED_WORKER_START_NS (22 * NS_PER_MS)
/* From a new ProcessPoolExecutor to its first answer, where it has to start an interpreter. */
#define ASSUMED_PROCESS_START_NS (45 * NS_PER_MS)
/* From submitting an empty task to a JVM's idle executor until its result arrives. */
#define ASSUMED_HAND_OFF_NS (100 * NS_PER_US)
/* Forty slices made 290 ms of work take 1.03 times as long. */
#define ASSUMED_YIELD_NS (220 * NS_PER_US)

enum cost_source { COST_ASSUMED, COST_CALIBRATED, COST_SEEN, COST_GIVEN, COST_SOURCE_COUNT };

/* A field of 0 is not yet known. */
struct costs {
	uint64_t budget_ns, leave_ns;
	uint64_t worker_start_ns, yield_ns;
	enum cost_source worker_start_source;
	uint64_t process_start_ns; /* for a runtime whose workers are processes */
	enum cost_source process_start_source;
	uint64_t hand_off_ns; /* for a runtime whose workers are the threads of an executor */
	enum cost_source hand_off_source;
	bool is_worker_running; /* worker_start_ns is the cost of a hand-off */
};

static inline struct costs costs_get_defaults(void)
{
	return (struct costs){DEFAULT_BUDGET_NS, DEFAULT_LEAVE_NS,    ASSUMED_WORKER_START_NS,
			      ASSUMED_YIELD_NS,	 COST_ASSUMED,	      ASSUMED_PROCESS_START_NS,
			      COST_ASSUMED,	 ASSUMED_HAND_OFF_NS, COST_ASSUMED};
}

static inline struct costs costs_merge(struct costs costs, struct costs defaults)
{
	return (struct costs){
		costs.budget_ns ?: defaults.budget_ns,
		costs.leave_ns ?: defaults.leave_ns,
		costs.worker_start_ns ?: defaults.worker_start_ns,
		costs.yield_ns ?: defaults.yield_ns,
		costs.worker_start_ns ? costs.worker_start_source : defaults.worker_start_source,
		costs.process_start_ns ?: defaults.process_start_ns,
		costs.process_start_ns ? costs.process_start_source : defaults.process_start_source,
		costs.hand_off_ns ?: defaults.hand_off_ns,
		costs.hand_off_ns ? costs.hand_off_source : defaults.hand_off_source};
}
