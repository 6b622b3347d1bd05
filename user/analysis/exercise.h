/* Decides whether the work of one capture's hotspot was triggered in another capture. Short runs
 * are rarely sampled, so its absence there proves nothing by itself. */
#pragma once

#include "analysis/result.h"

/* `hotspot` is from `result`. */
bool exercise_has_same_load(const struct hotspot *hotspot, const struct result *result,
			    const struct result *other);
bool exercise_was_triggered(const struct hotspot *hotspot, const struct result *result,
			    const struct result *other);

/* Two captures of unchanged code differ by less than this. */
#define NOISE_RATIO 1.33

static inline double get_rate_per_s(uint64_t count, const struct result *result)
{
	return compute_ratio(count, result->duration_ns) * NS_PER_S;
}

/* A deploy changes directories, so a file is identified by its name. */
static inline bool is_same_file_name(const char *first, const char *second)
{
	return first && second ? g_str_equal(basename(first), basename(second)) : first == second;
}
