#include "analysis/excluded_turns.h"

#include "analysis/parameters.h"

static bool has_callback_sample(const struct turn_context *context)
{
	for (guint i = 0; i < context->timeline.intervals->len; i++) {
		const struct sample *sample = timeline_get_interval(&context->timeline, i)->sample;

		if (sample && sample->leaf && !sample->event.is_leaf_imprecise &&
		    sample->leaf->user_frame && !sample->leaf->has_loader_root)
			return true;
	}
	return false;
}

/* Modules load over several turns, with no long wait between them. */
static bool continues_start_up(const struct start_up *start_up, const struct turn_context *context,
			       const struct thread_state *loop)
{
	return !start_up->is_over && loop->identity.is_new &&
	       context->timeline.turn->turn.start_ns <=
		       MAX(start_up->end_ns, loop->start_ns) + parameters.start_up_gap_ns &&
	       !has_callback_sample(context);
}

bool start_up_add_turn(struct start_up *start_up, struct turn_context *context,
		       const struct thread_state *loop)
{
	const struct event *turn = context->timeline.turn;

	if (!turn->turn.is_start_up && !continues_start_up(start_up, context, loop)) {
		start_up->is_over = true;
		return false;
	}
	/* Until it ends, a long start-up cannot be told from a hang. */
	if (turn->turn.is_ongoing && get_turn_length_ns(turn) > parameters.stuck_ns)
		return false;
	start_up->ns += get_turn_length_ns(turn);
	start_up->end_ns = turn->at_ns;
	start_up->is_ongoing = turn->turn.is_ongoing;
	for (guint i = 0; i < context->runs->len; i++) {
		const struct run *run = turn_context_get_run(context, i);

		if (run->upper_ns <= start_up->longest_run_ns)
			continue;
		turn_context_collect(context, run->first_interval, run->end_interval, OWNER_WORK,
				     1);
		start_up->longest_run_ns = run->upper_ns;
		start_up->culprit = turn_context_find_culprit(context, loop);
	}
	return true;
}

static bool is_idle_sample(const struct sample *sample, const struct thread_state *loop,
			   bool is_last_turn)
{
	const struct frame_info *leaf = sample->leaf;

	if (is_last_turn && (!leaf || !leaf->user_frame || leaf->stack_flags & FRAME_EXITS))
		return true;
	return loop->identity.is_worker && frame_get_annotation(leaf).flags & FRAME_PARKS &&
	       !(leaf->user_frame && leaf->user_frame->function->origin == ORIGIN_APP);
}

bool is_idle_turn(struct turn_context *context, const struct thread_state *loop)
{
	bool is_last_turn = context->timeline.turn->turn.is_last;
	uint64_t sampled_ns = 0, idle_ns = 0;

	if (!is_last_turn && !loop->identity.is_worker)
		return false;
	for (guint i = 0; i < context->timeline.intervals->len; i++) {
		const struct interval *interval = timeline_get_interval(&context->timeline, i);

		if (!interval->sample)
			continue;
		sampled_ns += interval->ns;
		idle_ns += is_idle_sample(interval->sample, loop, is_last_turn) ? interval->ns : 0;
	}
	return sampled_ns ? is_majority(idle_ns, sampled_ns) : is_last_turn;
}
