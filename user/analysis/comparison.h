/* Pairs the hotspots of two captures, and classifies the change of each. */
#pragma once

#include "analysis/result.h"

enum change {
	CHANGE_GONE,
	CHANGE_BETTER,
	CHANGE_SAME,
	CHANGE_WORSE,
	CHANGE_NEW,
	CHANGE_NOT_EXERCISED,
	CHANGE_COUNT
};

struct comparison_side {
	const struct result *result;
	const struct hotspot *hotspot; /* or NULL */
	double runs_per_s;
	uint64_t excess_ns_per_s;
};

struct comparison {
	enum change change;
	struct comparison_side before, after;
	const char *remark; /* or NULL */
};

/* Returns struct comparison for each hotspot that is over the budget in either. */
GArray *compare_results(const struct result *before, const struct result *after);
const char *change_get_name(enum change change);
