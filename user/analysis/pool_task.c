#include "analysis/pool_task.h"

#include "analysis/attribution.h"
#include "analysis/cause_classifier.h"
#include "rules/system_rules.h"

/* A frame that could not be symbolized may be the function to blame, in place of its caller. */
static bool has_unknown_callee(const struct frame_info *frame, const struct frame_info *leaf)
{
	while (leaf != frame && leaf->function->origin != ORIGIN_UNKNOWN)
		leaf = leaf->caller;
	return leaf != frame;
}

/* Returns the frame that a single stack is blamed on, or NULL. */
static const struct frame_info *find_submitter_frame(const struct frame_info *leaf)
{
	const struct frame_info *selected = NULL, *frame = leaf ? leaf->candidate : NULL;

	for (; frame && !(frame->tiers & TIER_APP); frame = frame->next_candidate)
		if (!selected && frame->tiers & (TIER_PACKAGE_ENTRY | TIER_RUNTIME_ENTRY))
			selected = frame;
	selected = frame ?: selected;
	return selected && !has_unknown_callee(selected, leaf) ? selected : NULL;
}

static const struct function_info *find_submitter(const struct frame_info *leaf)
{
	const struct frame_info *frame = find_submitter_frame(leaf);

	return frame ? frame->owner : NULL;
}

struct pool_task_info pool_task_describe(struct stack_table *stacks, const struct task_event *event,
					 const struct frame_info *submitter)
{
	struct frame_annotation annotation = frame_get_annotation(submitter);
	struct pool_task_info task = {annotation.task, submitter, .is_dns = event->is_dns,
				      .is_divisible = annotation.flags & FRAME_IS_DIVISIBLE};

	if (event->operation) {
		task.kind = stack_table_intern_text(stacks, event->operation);
		task.is_divisible = system_rules_is_divisible_operation(event->operation);
	}
	return task;
}

static void add_submitter(struct submitter_history *history, const char *kind,
			  const struct frame_info *submitter)
{
	void *earlier;

	if (!g_hash_table_lookup_extended(history->by_kind, kind, NULL, &earlier))
		g_hash_table_insert(history->by_kind, (void *)kind, (void *)submitter);
	else if (find_submitter(earlier) != find_submitter(submitter))
		g_hash_table_insert(history->by_kind, (void *)kind, NULL);
}

void submitter_history_add(struct submitter_history *history, struct stack_table *stacks,
			   const struct pool_task_info *task)
{
	enum cause cause = frame_get_annotation(task->submitter).cause;

	history->is_incomplete |= !task->kind && !task->submitter;
	/* Lookups are observed only in the probe windows. */
	if (!task->kind || task->is_dns)
		return;
	add_submitter(history, task->kind, task->submitter);
	/* A pool thread's stack may show only the cause, as "crypto" for "pbkdf2". */
	if (cause)
		add_submitter(history, stack_table_intern_text(stacks, cause_get_name(cause)),
			      task->submitter);
}

void pool_task_add_wait(const struct task_output *output, const struct pool_task_info *task,
			const char *kind, uint64_t until_ns)
{
	struct pool_summary *summary = output->summary;
	uint64_t wait_ns = subtract_saturating(until_ns, task->submit_ns);

	if (!task->submit_ns)
		return;
	kind = kind ?: stack_table_intern_text(output->stacks, "unknown");
	histogram_add(&summary->waits, wait_ns);
	histogram_add(&pool_summary_get_kind(summary, kind)->waits, wait_ns);
	if (wait_ns > output->context->costs->budget_ns)
		histogram_add(&pool_summary_get_delayed(summary,
							find_submitter_frame(task->submitter), kind)
				       ->waits,
			      wait_ns);
}

/* A managed pool's task is named after the function that the pool called. */
static const char *find_task_function(const struct task_output *output, enum cause cause)
{
	const struct frame_info *leaf =
		attribution_find_example(profile_from_array(output->context->durations), NULL,
					 cause)
			.duration.leaf;
	const struct frame_info *frame = leaf ? leaf->candidate : NULL;

	while (frame && frame->next_candidate)
		frame = frame->next_candidate;
	return frame ? frame->function->function->name
		     : stack_table_intern_text(output->stacks, "unknown");
}

/* Sets the kind from the pool thread's own stacks. A specific kind replaces a cause's name. */
static void infer_kind(const struct task_output *output, struct pool_task_info *task,
		       enum cause cause)
{
	struct profile profile = profile_from_array(output->context->durations);

	for (guint i = 0; i < profile.count; i++) {
		struct frame_annotation annotation =
			frame_get_annotation(profile.durations[i].leaf);

		if (annotation.task &&
		    (!task->kind || g_str_equal(task->kind, cause_get_name(annotation.cause))))
			task->kind = annotation.task;
		task->is_divisible |= (annotation.flags & FRAME_IS_DIVISIBLE) != 0;
	}
	if (!task->kind)
		task->kind = stack_table_intern_text(output->stacks,
						     cause == CAUSE_SYNC_IO ? "fs" : "unknown");
}

/* Time in a task without samples is taken to have the cause of the call that queued it. */
static struct cause_durations load_task(struct turn_context *context,
					const struct pool_task_info *task,
					const struct thread_state *thread, const struct event *turn)
{
	struct timeline *timeline = &context->timeline;

	timeline_build_task(timeline, turn, thread->samples);
	classify_intervals(timeline);
	for (guint i = 0; i < timeline->intervals->len; i++) {
		struct interval *interval = timeline_get_interval(timeline, i);

		if (interval->cause == CAUSE_UNKNOWN || interval->cause == CAUSE_CPU)
			interval->cause = frame_get_annotation(task->submitter).cause;
	}
	return turn_context_collect(context, 0, timeline->intervals->len, OWNER_ANY, 1);
}

static struct run_cluster *add_to_cluster(const struct task_output *output,
					  const struct pool_task_info *task, struct stall *stall,
					  enum cause cause)
{
	bool is_long = stall->ns > output->context->costs->budget_ns;
	struct cluster_key key = {stall->thread, find_submitter(task->submitter),
				  .task = task->kind,
				  .class = is_long ? RUN_OVER_BUDGET : RUN_WITHIN_BUDGET};
	struct stack_duration duration = {0};
	struct profile profile = {&duration, 1};

	if (stall->thread->identity.pool_name) {
		key.culprit = turn_context_find_culprit(output->context, stall->thread);
		profile = profile_from_array(output->context->durations);
	} else if (output->context->timeline.steps->len) {
		duration = attribution_find_example(profile_from_array(output->context->durations),
						    NULL, cause)
				   .duration;
	}
	duration = (struct stack_duration){task->submitter ?: duration.leaf, duration.call, cause,
					   .ns = stall->ns};
	struct run_cluster *cluster = aggregator_add_profile(output->aggregator, &key, profile);

	stall->cluster = cluster;
	if (is_long)
		aggregator_add_stall(output->aggregator, stall, profile);
	return cluster;
}

uint64_t pool_task_add(const struct task_output *output, const struct pool_task_info *observed,
		       const struct thread_state *thread, const struct event *turn,
		       uint64_t excess_ns)
{
	struct pool_task_info task = *observed;
	uint64_t budget_ns = output->context->costs->budget_ns, wall_ns = get_turn_length_ns(turn);
	uint64_t own_ns = subtract_saturating(wall_ns, get_scheduling_delay_ns(&turn->turn.waits));
	bool has_managed_stacks = thread->identity.pool_name &&
				  sample_buffer_count(thread->samples, turn->turn.start_ns);

	if (task.is_span && own_ns <= budget_ns && !has_managed_stacks)
		return 0;
	struct cause_durations durations = load_task(output->context, &task, thread, turn);
	enum cause cause = cause_durations_select(&durations);
	struct stall stall = {thread,
			      NULL,
			      task.start_ns,
			      wall_ns,
			      durations.parts,
			      .is_partial = turn->turn.is_partial,
			      .is_ongoing = turn->turn.is_ongoing || turn->turn.is_last};

	if (has_managed_stacks)
		task.kind = find_task_function(output, cause);
	if (!task.kind)
		infer_kind(output, &task, cause);
	if (task.is_span && !stall.is_partial && !output->history->is_incomplete) {
		task.submitter = g_hash_table_lookup(output->history->by_kind, task.kind);
		task.kind = frame_get_annotation(task.submitter).task ?: task.kind;
	}
	struct run_stats *stats = &add_to_cluster(output, &task, &stall, cause)->stats;
	struct task_kind *kind = pool_summary_get_kind(output->summary, task.kind);
	bool is_partial = wall_ns > budget_ns && (stall.is_partial || stall.is_ongoing);

	run_stats_merge(stats,
			&(struct run_stats){.run_count = 1,
					    .excess_ns = excess_ns,
					    .durations = durations,
					    .divisible_task_count = task.is_divisible},
			1);
	run_lengths_add(is_partial ? &stats->partial_lengths : &stats->lengths,
			&(struct run_length){wall_ns, own_ns, own_ns, own_ns}, 1);
	histogram_add(&kind->runs, wall_ns);
	time_breakdown_merge(&kind->parts, &durations.parts);
	histogram_add(&output->summary->runs, wall_ns);
	pool_task_add_wait(output, &task, task.kind, task.start_ns);
	return wall_ns > budget_ns ? wall_ns : 0;
}
