#include "analysis/lock_holder.h"

/* A sample is taken as a wait begins, so it represents the time until the next sample. The first
 * also represents the waits before it. */
bool lock_holder_collect(struct turn_context *context, const struct thread_state *loop,
			 uint64_t total_ns)
{
	const struct turn_event *turn = &context->timeline.turn->turn;
	const struct sample *samples = (const struct sample *)loop->lock_holder_samples->data;
	guint count = sample_buffer_count(loop->lock_holder_samples, turn->start_ns);
	uint64_t assigned_ns = 0;

	if (!count)
		return false;
	g_array_set_size(context->durations, count);
	for (guint i = 0; i < count; i++) {
		double share = i + 1 < count ? compute_ratio(samples[i + 1].event.waits.gil_ns,
							     turn->waits.gil_ns)
					     : 1;
		uint64_t ns = subtract_saturating(scale_ns(total_ns, MIN(share, 1)), assigned_ns);

		g_array_index(context->durations, struct stack_duration, i) =
			(struct stack_duration){samples[i].leaf, .cause = CAUSE_GIL, .ns = ns};
		assigned_ns += ns;
	}
	return true;
}
