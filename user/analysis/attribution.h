/* Selects the function that the user would edit. */
#pragma once

#include "analysis/profile.h"

/* The most typical stack of a profile. */
struct example {
	struct stack_duration duration;
	const struct frame_info *frame; /* the culprit's, or NULL */
};

/* Returns the deepest function on the hot path, of the most preferred tier that has one; or NULL.
 * `has_app_code` is false for a program that lives wholly in its main package. */
const struct function_info *attribution_find_culprit(struct function_weight_table *scratch,
						     struct profile profile, bool has_app_code);
/* Returns the entry point of `package` with the most time, or NULL. */
const struct function_info *attribution_find_package_entry(struct function_weight_table *scratch,
							   struct profile profile,
							   const char *package);
/* Prefers a stack that shows both `culprit`, which can be NULL, and `cause`. */
struct example attribution_find_example(struct profile profile, const struct function_info *culprit,
					enum cause cause);
/* Returns the line on which `culprit` spends most of its time, if there is one; else any line. */
uint32_t attribution_find_line(struct profile profile, const struct function_info *culprit);
