/* What the analysis keeps about one thread, of a loop or of a pool. */
#pragma once

#include "analysis/cpu_holders.h"
#include "analysis/sample_buffer.h"

/* Loading modules, before the program serves anything. */
struct start_up {
	uint64_t ns, end_ns;
	uint64_t longest_run_ns;
	const struct function_info *culprit; /* of the longest run, or NULL */
	bool is_over, is_ongoing;
};

/* Sums over the turns of a loop that the kernel reported individually. */
struct loop_totals {
	uint64_t excess_ns[CLASS_COUNT];
	uint64_t stall_count, stalled_ns, longest_stall_ns;
	uint64_t gc_ns; /* of `stalled_ns` */
	uint64_t stopped_ns, longest_stop_ns;
	uint64_t long_run_count;
	uint32_t long_run_flags; /* enum frame_flag, of their stacks */
	uint64_t measured_ns;	 /* in runs and pauses whose length was observed */
	uint64_t sampled_ns;	 /* what the samples of all other runs represent */
};

struct thread_state {
	uint32_t id, pid;
	struct thread_event identity; /* its strings are interned */
	uint64_t start_ns;	      /* 0 if it predates the capture */
	uint64_t exit_ns;	      /* 0 while it lives */

	struct histogram turns;
	struct histogram excluded_turns; /* in `turns`, but they delayed nothing */
	uint64_t ready;
	uint64_t queued_ns, throttled_ns;
	struct quota quota;
	struct heap_usage heap; /* at its largest */
	GArray *cpu_holders;	/* struct cpu_holder_share */
	struct callbacks_event callbacks;
	struct loop_totals totals;
	struct start_up start_up;

	/* Over all of its samples. */
	uint32_t stack_flags;
	bool has_app_code;

	GArray *samples;	     /* a sample buffer */
	GArray *lock_holder_samples; /* another, of the threads that it waited for */
	struct event open_turn;	     /* as last observed, if `at_ns` is not 0 */
	const char *child;
	uint64_t child_ns;
	uint64_t notice_ns; /* when an open turn was last reported */
};
