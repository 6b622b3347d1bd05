/* The samples of one thread's open turn. */
#pragma once

#include "analysis/frame_table.h"

struct sample {
	struct sample_event event;
	uint64_t at_ns;
	const struct frame_info *leaf; /* of `event.stack`; set by the next EVENT_TURN */
	const char *child; /* the program that the thread started in this turn, or NULL */
};

/* Returns an array of struct sample. */
GArray *sample_buffer_new(void);
/* Discards the samples of an earlier turn, and downsamples those of a very long one. */
void sample_buffer_append(GArray *buffer, const struct sample *sample);
/* Returns the number of samples of the turn that began at `start_ns`: all, or none. */
guint sample_buffer_count(const GArray *buffer, uint64_t start_ns);

static inline struct sample *sample_buffer_get_last(const GArray *buffer)
{
	return buffer->len ? &g_array_index(buffer, struct sample, buffer->len - 1) : NULL;
}
