/* Every threshold of the analysis. docs/analysis.md has the same table. */
#pragma once

#include "util/units.h"

struct parameters {
	/* A function below this share of some runs is absent from them. */
	double negligible_share;
	/* Evidence counts from this share: of a run that was observed, or of a profile. */
	double significant_share;
	/* A group is split on an absence whose probability by chance is below this. */
	double split_probability;

	uint32_t min_repeat_count;  /* steps of a chain, or short runs that get a verdict */
	uint64_t max_step_ns;	    /* a longer step is not part of a chain or burst */
	uint32_t steps_per_event;   /* callbacks, microtasks or turns that one event explains */
	uint64_t max_sample_gap_ns; /* a longer gap between samples is no evidence of load */

	uint32_t max_healthy_budgets; /* the longest stall of a healthy loop */
	double max_healthy_excess;    /* as a share of the capture */
	double saturated_utilization;
	double starved_share; /* of the capture, spent waiting for a CPU */

	uint64_t start_up_gap_ns; /* a longer wait ends start-up */
	uint64_t stuck_ns;	  /* for a start-up or a full pool without progress */
};

static const struct parameters parameters = {
	.negligible_share = 0.05,
	.significant_share = 0.25,
	.split_probability = 0.001,
	.min_repeat_count = 4,
	.max_step_ns = 10 * NS_PER_MS,
	.steps_per_event = 8,
	.max_sample_gap_ns = 100 * NS_PER_MS,
	.max_healthy_budgets = 5,
	.max_healthy_excess = 0.01,
	.saturated_utilization = 0.85,
	.starved_share = 0.3,
	.start_up_gap_ns = 250 * NS_PER_MS,
	.stuck_ns = NS_PER_S,
};

static inline bool is_majority(uint64_t part, uint64_t whole)
{
	return part > whole / 2;
}

static inline bool is_significant(uint64_t part, uint64_t whole)
{
	return compute_ratio(part, whole) >= parameters.significant_share;
}

static inline bool is_negligible(uint64_t part, uint64_t whole)
{
	return compute_ratio(part, whole) < parameters.negligible_share;
}
