#include "report/turn_histogram.h"

static const uint64_t upper_bounds_us[] = {100,	  300,	  1000,	  3000,	   10000,
					   30000, 100000, 300000, 1000000, UINT64_MAX / NS_PER_US};
enum { ROW_COUNT = G_N_ELEMENTS(upper_bounds_us) };

GArray *turn_histogram_list_rows(const struct result *result)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct turn_histogram_row));
	uint64_t counts[ROW_COUNT] = {0}, times_ns[ROW_COUNT] = {0}, total_ns = 0;
	guint first = ROW_COUNT, last = 0;

	for (guint i = 0; i < result->loops->len; i++) {
		const struct histogram *turns = &result_get_loop(result, i)->turns;

		for (guint j = 0, index = 0; j < turns->bucket_count; j++) {
			uint64_t ns = histogram_get_midpoint_ns(turns->buckets[j].index),
				 count = turns->buckets[j].count;

			while (ns > upper_bounds_us[index] * NS_PER_US)
				index++;
			counts[index] += count;
			times_ns[index] += count * ns;
			total_ns += count * ns;
			first = MIN(first, index);
			last = count ? MAX(last, index) : last;
		}
	}
	for (guint index = first; total_ns && index <= last; index++) {
		struct turn_histogram_row row = {
			.turn_count = counts[index],
			.share = compute_ratio(times_ns[index], total_ns),
			.is_stall = index && upper_bounds_us[index - 1] * NS_PER_US >=
						     result->costs.budget_ns};

		g_snprintf(row.label, sizeof(row.label), "%s %s",
			   index < ROW_COUNT - 1 ? "to" : "over",
			   format_duration(upper_bounds_us[MIN(index, ROW_COUNT - 2)] * NS_PER_US)
				   .text);
		g_array_append_val(rows, row);
	}
	return rows;
}
