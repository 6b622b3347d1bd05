/* Prometheus metrics, accumulated over the results of consecutive windows. Processes are grouped
 * by cgroup and program, never by pid, so that restarts add no series. */
#pragma once

#include "analysis/result.h"

struct recording_stats {
	uint64_t saved_count, failure_count;
	bool is_recording;
};

struct prometheus_update {
	const struct result *result; /* since the window began */
	double elapsed_share;	     /* of the window; 1 if the analyzer is restarted next */
	GHashTable *cgroups;	     /* the path of each pid */
	const struct recording_stats *recording; /* NULL without --record-on */
};

struct prometheus *prometheus_new(void);
void prometheus_free(struct prometheus *metrics);

void prometheus_apply_update(struct prometheus *metrics, const struct prometheus_update *update);
/* See metric_store_render(). */
GBytes *prometheus_render(struct prometheus *metrics, const char *client, uint64_t now_ns);
