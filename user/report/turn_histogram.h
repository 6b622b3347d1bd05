/* The turns of all loops by length, as the text report and the HTML page show them. */
#pragma once

#include "analysis/result.h"

struct turn_histogram_row {
	char label[sizeof("over ") + sizeof(struct formatted_number)];
	uint64_t turn_count;
	double share; /* of busy time: one long turn matters more than a thousand short ones */
	bool is_stall;
};

/* Returns struct turn_histogram_row, from the first that has a turn to the last. */
GArray *turn_histogram_list_rows(const struct result *result);
