#include "analysis/hotspot_evidence.h"

#include "analysis/parameters.h"
#include "analysis/remedy.h"
#include "rules/runtime_advice.h"
#include "util/string_util.h"

static uint32_t find_majority_flags(struct profile profile)
{
	uint64_t flag_ns[32] = {0}, total_ns = profile_sum_ns(profile);
	uint32_t majority_flags = 0;

	for (guint i = 0; i < profile.count; i++) {
		const struct frame_info *leaf = profile.durations[i].leaf;
		uint32_t flags = frame_get_annotation(leaf).flags;

		/* What a module does as it loads is part of loading it, unless that is all there
		 * is. */
		if (leaf && !leaf->has_loader_root)
			flags |= leaf->stack_flags & FRAME_IS_LOADER;
		for (; flags; flags &= flags - 1)
			flag_ns[__builtin_ctz(flags)] += profile.durations[i].ns;
	}
	for (int bit = 0; bit < 32; bit++)
		majority_flags |= (uint32_t)is_majority(flag_ns[bit], total_ns) << bit;
	return majority_flags;
}

static void find_other_call(struct hotspot *hotspot, struct profile profile)
{
	const uint64_t *cause_ns = hotspot->stats.durations.cause_ns;
	uint64_t longest_ns = hotspot->costs.budget_ns;

	if (cause_has_flag(hotspot->cause, CAUSE_INDIVISIBLE) || hotspot->task ||
	    hotspot->class != RUN_OVER_BUDGET)
		return;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		uint64_t mean_ns = cause_ns[cause] / MAX(hotspot->stats.run_count, 1);

		if (!cause_has_flag(cause, CAUSE_INDIVISIBLE) || mean_ns <= longest_ns)
			continue;
		struct example example = attribution_find_example(profile, NULL, cause);

		hotspot->other_call =
			frame_get_annotation(example.duration.leaf).call ?: cause_get_name(cause);
		hotspot->other_call_ns = longest_ns = mean_ns;
	}
}

/* The options of this analysis take priority over those of the capture. */
static enum purity select_purity(const struct hotspot *hotspot, const struct analyzer *analyzer)
{
	const struct {
		const char *names;
		enum purity purity;
	} hints[] = {{analyzer->options.stateful, STATE_STATED},
		     {analyzer->options.pure, PURITY_STATED},
		     {analyzer->begin.hints.stateful, STATE_STATED},
		     {analyzer->begin.hints.pure, PURITY_STATED}};
	const struct run_stats *stats = &hotspot->stats;

	for (size_t i = 0; hotspot->culprit && i < G_N_ELEMENTS(hints); i++)
		if (matches_function_name(hotspot->function, hints[i].names))
			return hints[i].purity;
	if (stats->stateful_run_count && 2 * stats->stateful_run_count >= stats->run_count)
		return STATE_SEEN;
	return PURITY_ASSUMED;
}

static void set_location(struct hotspot *hotspot)
{
	const struct function_info *culprit = hotspot->culprit;
	const struct frame_info *frame = hotspot->example.frame;

	if (!culprit) {
		hotspot->function = cause_get_label(hotspot->is_pause ? hotspot->cause : CAUSE_CPU);
		return;
	}
	hotspot->function = culprit->function->name;
	hotspot->file = culprit->function->file;
	hotspot->line = frame ? frame->stack->line ?: frame->function->function->line : 0;
	if (!culprit->is_in_main_package || hotspot->thread->has_app_code)
		hotspot->package = culprit->package;
}

void hotspot_describe(struct hotspot *hotspot, struct profile profile,
		      struct function_weight_table *scratch, const struct analyzer *analyzer,
		      const struct costs *costs)
{
	const struct run_stats *stats = &hotspot->stats;
	struct job *job = &hotspot->job;

	hotspot->costs = runtime_advice_get_costs(
		runtime_advice_find(hotspot->thread->identity.runtime), *costs);
	hotspot->example = attribution_find_example(profile, hotspot->culprit,
						    cause_durations_select(&stats->durations));
	hotspot->flags = find_majority_flags(profile);
	hotspot->hot_path = hot_path_find(scratch, profile);
	set_location(hotspot);
	hotspot->callees =
		hot_path_find_callees(scratch, profile, hotspot->example.frame, hotspot->package);
	find_other_call(hotspot, profile);

	job->own_ns = histogram_get_percentile(&stats->lengths.own, 50);
	job->cause = hotspot->cause;
	job->purity = select_purity(hotspot, analyzer);
	job->is_opaque_call = hotspot->flags & (FRAME_IS_OPAQUE | FRAME_IS_LOADER);
	job->is_copying = hotspot->flags & FRAME_COPIES;
	job->is_in_worker = hotspot->thread->identity.is_worker;
	job->is_runtime_work = hotspot->class != RUN_OVER_BUDGET && hotspot->culprit &&
			       !is_user_code(hotspot->culprit);
	job->holds_gil = hotspot->cause == CAUSE_GIL && hotspot->culprit && !hotspot->task;
	job->is_on_pool = hotspot->task;
	job->is_divisible_task = hotspot->class != RUN_OVER_BUDGET ||
				 is_majority(stats->divisible_task_count, stats->run_count);
	hotspot->placement = place(job, &hotspot->costs);
	/* A pause that is shorter than the budget can still be most of a stall. */
	if (hotspot->is_pause && hotspot->class == RUN_OVER_BUDGET && !job->is_queued_job)
		hotspot->placement.is_within_budget = false;
	remedy_select(hotspot, profile, scratch);
}
