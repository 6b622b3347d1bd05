/* Sums runs into clusters of alike runs, and keeps the longest stalls individually. Its size
 * follows the number of distinct stacks, not the length of the capture. */
#pragma once

#include "analysis/profile.h"
#include "analysis/run_stats.h"
#include "analysis/thread_state.h"

enum { MAX_STALL_COUNT = 2000 };

enum run_class {
	RUN_SAMPLED_ONLY, /* too short to be timed; its sample represents other such runs too */
	RUN_WITHIN_BUDGET,
	RUN_OVER_BUDGET,
};

struct cluster_key {
	const struct thread_state *thread;
	/* By the run's own samples. Grouping decides on the aggregate whether it stands. */
	const struct function_info *culprit;
	const struct label_set *labels;
	const char *task; /* the kind of pool task; NULL on a loop */
	uint32_t line;
	enum cause cause;
	enum run_class class;
	bool is_pause;
};

struct run_cluster {
	struct cluster_key key;
	struct run_stats stats;
	GArray *durations;   /* struct stack_duration, each distinct */
	GHashTable *indexes; /* into `durations`, plus 1, by a digest of the other fields */
};

struct stack_interval {
	const struct stack *stack; /* or NULL */
	enum cause cause;
	uint64_t ns;
};

/* On a pool thread, a long task. */
struct stall {
	const struct thread_state *thread;
	struct run_cluster *cluster; /* NULL if no single run explains it */
	uint64_t start_ns, ns;
	struct time_breakdown parts;
	uint32_t ready, waiting_count;
	bool is_partial; /* it started before the capture */
	bool is_ongoing; /* it had not ended, or its thread exited in it */
	guint interval_count;
	struct stack_interval *intervals; /* in order; they sum to `ns` */
};

struct run_aggregator {
	GHashTable *clusters_by_key;
	GPtrArray *clusters;
	GPtrArray *stalls, *long_tasks;
};

void aggregator_init(struct run_aggregator *aggregator);
void aggregator_clear(struct run_aggregator *aggregator);

/* Adds the stacks of one run to its cluster. The caller adds the rest to the cluster's `stats`. */
struct run_cluster *aggregator_add_profile(struct run_aggregator *aggregator,
					   const struct cluster_key *key, struct profile profile);
/* Copies `stall`, with intervals from `profile`, whose durations are in order of time. */
void aggregator_add_stall(struct run_aggregator *aggregator, const struct stall *stall,
			  struct profile profile);
/* Sorts an array of struct stall pointers, and truncates it to MAX_STALL_COUNT. */
void aggregator_keep_longest(GPtrArray *stalls);
