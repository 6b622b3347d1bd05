#include "analysis/run_evidence.h"

#include "analysis/parameters.h"
#include "util/majority_vote.h"

/* libuv wakes its own threads with 8-byte writes, which are not the program's output. */
enum { MAX_WAKEUP_BYTES = 16 };

/* What the callback does before and after the culprit says nothing about the culprit. */
bool run_shows_state(const struct run *run, const struct function_info *culprit)
{
	const struct sample_event *first = NULL, *last = NULL;
	guint inside_count = 0, stateful_count = 0;

	for (const struct sample *sample = run->samples; sample < run->samples + run->sample_count;
	     sample++) {
		const struct frame_info *frame = frame_find_candidate(sample->leaf, culprit);

		if (!frame)
			continue;
		inside_count++;
		if (sample->leaf->stack_flags & ~frame->stack_flags & FRAME_HAS_STATE) {
			stateful_count++;
			continue;
		}
		first = first ?: &sample->event;
		last = &sample->event;
	}
	/* A single stateful sample may be the reply, after the work. */
	if (stateful_count > 1 && is_significant(stateful_count, inside_count))
		return true;
	return first && (last->callbacks_created != first->callbacks_created ||
			 last->written_bytes - first->written_bytes > MAX_WAKEUP_BYTES);
}

const char *run_find_child(const struct run *run)
{
	for (guint i = run ? run->sample_count : 0; i--;)
		if (run->samples[i].child)
			return run->samples[i].child;
	return NULL;
}

const struct label_set *run_find_labels(const struct run *run)
{
	const struct step *end = run->steps + run->sampled_step_count;
	struct majority_vote vote = {0};
	uint64_t total_ns = 0, labelled_ns = 0;

	for (const struct step *step = run->steps; step < end; step++)
		if (step_get_labels(step))
			majority_vote_add(&vote, (uintptr_t)step_get_labels(step), step->upper_ns);
	const struct label_set *labels = (const struct label_set *)vote.leader;

	for (const struct step *step = run->steps; labels && step < end; step++) {
		total_ns += step->upper_ns;
		labelled_ns += step_get_labels(step) == labels ? step->upper_ns : 0;
	}
	return is_majority(labelled_ns, total_ns) ? labels : NULL;
}
