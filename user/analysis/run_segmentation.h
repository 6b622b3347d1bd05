/* Joins the steps of a turn into runs. The budget plays no part.
 *
 * Microtasks belong to the callback that drains them. Short callbacks that the program queued for
 * one turn are a burst, which is one run; those that ready events explain are separate runs. */
#pragma once

#include "analysis/timeline.h"

struct run {
	const struct step *steps;
	guint sampled_step_count;
	const struct sample *samples;
	guint sample_count;
	guint first_interval, end_interval;
	uint64_t lower_ns, upper_ns; /* own time, as in struct step */
	uint64_t pause_lower_ns; /* the same for its pauses, once classify_run() separates them */
	enum cause chain;	 /* CAUSE_MICROTASKS or CAUSE_MANY_CALLBACKS; else CAUSE_CPU */
	uint64_t step_count;	 /* an estimate, for a chain */
};

/* Replaces the contents of `runs`. Unsampled intervals inside a run get its nearest sample. */
void segment_turn(struct timeline *timeline, uint64_t leave_ns, GArray *runs);
