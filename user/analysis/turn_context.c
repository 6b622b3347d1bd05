#include "analysis/turn_context.h"

#include "analysis/attribution.h"
#include "analysis/cause_classifier.h"

void turn_context_init(struct turn_context *context, const struct costs *costs)
{
	context->costs = costs;
	timeline_init(&context->timeline);
	context->runs = g_array_new(FALSE, FALSE, sizeof(struct run));
	context->durations = g_array_new(FALSE, FALSE, sizeof(struct stack_duration));
	function_weights_init(&context->functions);
}

void turn_context_clear(struct turn_context *context)
{
	timeline_clear(&context->timeline);
	g_array_unref(context->runs);
	g_array_unref(context->durations);
	function_weights_clear(&context->functions);
}

/* Without the program's own frames, computation may as well be a collection or many short
 * callbacks, and a lock may be the runtime's. */
static void discard_guessed_causes(struct timeline *timeline)
{
	for (guint i = 0; i < timeline->intervals->len; i++) {
		struct interval *interval = timeline_get_interval(timeline, i);
		const struct frame_info *leaf = interval->sample ? interval->sample->leaf : NULL;

		if ((interval->cause == CAUSE_CPU || interval->cause == CAUSE_LOCK) &&
		    !(leaf && leaf->user_frame))
			interval->cause = CAUSE_UNKNOWN;
	}
}

void turn_context_load(struct turn_context *context, const struct thread_state *loop,
		       const struct event *turn)
{
	uint64_t budget_ns = context->costs->budget_ns;
	/* Events also wait for a loop that is woken late. But a short delay is no part of a stall
	 * that has its own cause. */
	bool includes_wakeup = get_turn_length_ns(turn) <= budget_ns ||
			       get_scheduling_delay_ns(&turn->turn.wake_waits) > budget_ns;

	timeline_build_turn(&context->timeline, turn, loop->samples, includes_wakeup);
	segment_turn(&context->timeline, context->costs->leave_ns, context->runs);
	classify_intervals(&context->timeline);
	if (label_set_find(loop->identity.labels, LABEL_UNREAD_LANGUAGE))
		discard_guessed_causes(&context->timeline);
	for (guint i = 0; i < context->runs->len; i++)
		classify_run(&context->timeline, turn_context_get_run(context, i),
			     context->costs->budget_ns);
}

struct cause_durations turn_context_collect(struct turn_context *context, guint first, guint end,
					    enum interval_owner owner, double scale)
{
	struct cause_durations sums = {0};
	guint count = 0;

	g_array_set_size(context->durations, end - first);
	for (guint i = first; i < end; i++) {
		const struct interval *interval = timeline_get_interval(&context->timeline, i);
		const struct sample *sample = interval->sample ?: &(const struct sample){0};
		uint64_t ns = scale_ns(interval->ns, scale);

		if (owner != OWNER_ANY && interval->owner != owner)
			continue;
		cause_durations_add(&sums, interval, ns);
		g_array_index(context->durations, struct stack_duration, count++) =
			(struct stack_duration){sample->leaf, sample->event.call, interval->cause,
						sample->event.is_leaf_imprecise, ns};
	}
	g_array_set_size(context->durations, count);
	return sums;
}

const struct function_info *turn_context_find_culprit(struct turn_context *context,
						      const struct thread_state *thread)
{
	return attribution_find_culprit(&context->functions, profile_from_array(context->durations),
					thread->has_app_code);
}
