#include "analysis/sample_buffer.h"

enum { MAX_SAMPLE_COUNT = 2048 };

GArray *sample_buffer_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct sample));
}

/* Keeps about half at most: evenly spaced samples, and any that represents a long time. */
static void downsample_buffer(GArray *buffer)
{
	struct sample *samples = (struct sample *)buffer->data;
	uint64_t span_ns = samples[buffer->len - 1].at_ns - samples[0].at_ns;
	uint64_t gap_ns = span_ns / (MAX_SAMPLE_COUNT / 4) + 1;
	guint kept_count = 1;

	for (guint i = 1; i < buffer->len; i++) {
		if (i + 1 == buffer->len ||
		    samples[i].at_ns - samples[kept_count - 1].at_ns >= gap_ns ||
		    samples[i + 1].at_ns - samples[i].at_ns >= gap_ns)
			samples[kept_count++] = samples[i];
		else if (samples[i].event.previous_step.mark.at_ns &&
			 samples[i - 1].event.step_serial ==
				 samples[kept_count - 1].event.step_serial)
			samples[i + 1].event.previous_step = samples[i].event.previous_step;
	}
	g_array_set_size(buffer, kept_count);
}

guint sample_buffer_count(const GArray *buffer, uint64_t start_ns)
{
	const struct sample *last = sample_buffer_get_last(buffer);

	return last && last->event.turn_start_ns == start_ns ? buffer->len : 0;
}

void sample_buffer_append(GArray *buffer, const struct sample *sample)
{
	if (!sample_buffer_count(buffer, sample->event.turn_start_ns))
		g_array_set_size(buffer, 0);
	if (buffer->len >= MAX_SAMPLE_COUNT)
		downsample_buffer(buffer);
	const struct sample *last = sample_buffer_get_last(buffer);
	uint64_t at_ns = last ? MAX(sample->at_ns, last->at_ns) : sample->at_ns;

	g_array_append_vals(buffer, sample, 1);
	sample_buffer_get_last(buffer)->at_ns = at_ns;
}
