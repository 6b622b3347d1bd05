/* Consumes a capture's events, live or replayed, and keeps what a result is built from. */
#pragma once

#include "analysis/thread_pool_model.h"
#include "analysis/turn_analyzer.h"

struct analysis_options {
	struct costs costs; /* a field of 0 is as in the capture */
	/* Comma-separated lists, or NULL. `app` replaces the capture's own, and the other hints are
	 * applied together with it. `functions` and `routes` narrow the result. */
	char *pure, *stateful, *app, *ignore, *functions, *routes;
	/* Optional. Called for each stall as it ends, and about once a second while it lasts. */
	void (*on_stall)(void *context, const struct stall_notice *notice);
	void *context;
};

struct analyzer {
	struct analysis_options options;
	struct stack_table *stacks;
	struct frame_table *frames;
	const struct stack *placeholders[CAUSE_COUNT]; /* one frame that names each cause */
	struct begin_event begin;
	uint64_t begin_ns, now_ns;
	struct tick_event tick;

	GHashTable *threads_by_id;
	GPtrArray *threads; /* struct thread_state */
	GTree *pools;	    /* struct pool_model, by struct pool_key */
	struct run_aggregator aggregator;
	struct turn_context context;
	GPtrArray *notes;     /* interned strings */
	uint64_t stall_count; /* that were passed to `on_stall`, or would have been */
};

void analyzer_init(struct analyzer *analyzer, const struct analysis_options *options,
		   struct stack_table *stacks);
void analyzer_clear(struct analyzer *analyzer);
/* For a struct event_sink. */
void analyzer_handle_event(void *context, const struct event *event);
/* Discards everything that has ended, so that a capture can continue indefinitely. */
void analyzer_restart(struct analyzer *analyzer);
