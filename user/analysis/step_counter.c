#include "analysis/step_counter.h"

/* No callback is faster, so a higher rate comes from an id of another queue. */
enum { MIN_CALLBACK_NS = 20 };
/* Where `callbacks_created - callback_id` is below this, the chain scheduled that callback itself.
 */
enum { MIN_ID_AGE = 64 };

uint64_t step_counter_get_own_ns(const struct sample *first, const struct sample *last)
{
	const struct waits *before = &first->event.waits, *after = &last->event.waits;

	return subtract_saturating(
		last->at_ns - first->at_ns,
		subtract_saturating(get_scheduling_delay_ns(after) + after->stopped_ns,
				    get_scheduling_delay_ns(before) + before->stopped_ns));
}

static int compare_rates(const void *first, const void *second)
{
	double a = *(const double *)first, b = *(const double *)second;

	return (a > b) - (a < b);
}

/* Estimates callbacks per ns from `callback_id` deltas, or returns -1. Uses the 33rd percentile,
 * because ids from other queues produce large outliers. */
static double estimate_rate(const struct sample *samples, guint count, uint64_t min_id_age)
{
	g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
	const struct sample *previous = NULL;

	for (const struct sample *sample = samples; sample < samples + count; sample++) {
		uint64_t id = sample->event.callback_id;

		if (!id || subtract_saturating(sample->event.callbacks_created, id) < min_id_age)
			continue;
		if (previous) {
			double rate =
				compute_ratio(subtract_saturating(id, previous->event.callback_id),
					      step_counter_get_own_ns(previous, sample));

			if (rate * MIN_CALLBACK_NS <= 1)
				g_array_append_val(rates, rate);
		}
		previous = sample;
	}
	g_array_sort(rates, compare_rates);
	return rates->len ? g_array_index(rates, double, (rates->len - 1) / 3) : -1;
}

uint64_t step_counter_estimate_callbacks(const struct sample *samples, guint count)
{
	double rate = estimate_rate(samples, count, MIN_ID_AGE);

	if (rate < 0)
		rate = MAX(estimate_rate(samples, count, 0), 0);
	return (uint64_t)(rate * (double)step_counter_get_own_ns(samples, &samples[count - 1]));
}
