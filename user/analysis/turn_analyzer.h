/* Applies the budget to a loop's turn. Each part of a stall gets a share of its excess in
 * proportion to its length: runs, pauses, waits for a CPU, load, and time without evidence. */
#pragma once

#include "analysis/attribution.h"
#include "analysis/turn_context.h"

/* A stall as it happens, attributed by its own samples alone. */
struct stall_notice {
	struct stall stall; /* `ns` is 0 if the turn is not a stall; it has no intervals */
	const struct function_info *culprit; /* or NULL */
	struct example example;
	enum cause cause;
	const char *child;
};

/* Where the results go. An open turn is analyzed into temporary ones. */
struct turn_output {
	struct run_aggregator *aggregator;
	struct loop_totals *totals;
	struct start_up *start_up;
	struct stall_notice *notice; /* optional */
};

/* Returns false if the turn is excluded, because it delays nothing. */
bool analyze_turn(struct turn_context *context, const struct thread_state *loop,
		  const struct event *turn, const struct turn_output *output);
