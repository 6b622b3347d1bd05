/* Assigns each cluster of runs to the hotspot that it is reported under. */
#pragma once

#include "analysis/result.h"

/* What the clusters of a group have in common. A field that does not apply is 0. */
struct group_key {
	const char *runtime;
	const struct label_set *labels;
	const char *task;
	const char *package; /* set for all the callbacks of one package */
	const struct function_info *culprit;
	uint64_t call_path; /* a hash */
	uint32_t line;
	enum cause cause;
	bool is_over_budget, is_pause, is_worker, is_job_runner;
};

struct cluster_group {
	struct group_key key;
	GPtrArray *clusters;
};

/* `loops` has the struct loop_summary of each loop's thread. Returns struct cluster_group pointers.
 */
GPtrArray *hotspot_groups_build(struct function_weight_table *scratch, const GPtrArray *clusters,
				GHashTable *loops);
/* Returns the factor by which a cluster's durations count. It is below 1 where the samples of a
 * loop's short runs would otherwise exceed its busy time. */
double cluster_get_scale(const struct run_cluster *cluster, GHashTable *loops);
/* Returns the scaled durations of `clusters`, as an array of struct stack_duration. */
GArray *clusters_merge_durations(const GPtrArray *clusters, GHashTable *loops);
