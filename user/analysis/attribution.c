#include "analysis/attribution.h"

#include "analysis/parameters.h"
#include "util/majority_vote.h"

struct selection {
	struct function_weight_table *table;
	struct profile profile;
	bool skips_imprecise;
	uint64_t total_ns;
};

static const struct frame_info *find_in_tiers(const struct frame_info *candidate, unsigned tiers)
{
	while (candidate && !(candidate->tiers & tiers))
		candidate = candidate->next_candidate;
	return candidate;
}

/* Returns the deepest candidate of `tiers` in a stack that takes part in the selection, or NULL. */
static const struct frame_info *get_deepest(const struct selection *selection, guint index,
					    unsigned tiers)
{
	const struct stack_duration *duration = &selection->profile.durations[index];

	if (!duration->leaf || (selection->skips_imprecise && duration->is_leaf_imprecise))
		return NULL;
	return find_in_tiers(duration->leaf->candidate, tiers);
}

/* Without source lines, the utilities that are linked into an executable look like application
 * code. Such a function is one part of its caller's work if the other parts are significant. */
static bool is_native_helper(struct function_weight_table *table, const struct frame_info *frame)
{
	const struct frame_info *caller = find_in_tiers(frame->next_candidate, TIER_APP);
	const struct function *function = frame->stack->function;

	if (!caller || !(frame->tiers & TIER_APP) || !(function->flags & FUNCTION_NATIVE) ||
	    function->line || frame->stack->line)
		return false;
	const struct function_weight *outer = function_weights_find(table, caller->owner);
	uint64_t own_ns = function_weights_find(table, frame->owner)->inclusive_ns;

	return outer && outer->inclusive_ns > own_ns &&
	       is_significant(outer->inclusive_ns - own_ns, outer->inclusive_ns);
}

/* Each stack votes for its deepest function that has more than `min_ns`. Returns the winner. */
static const struct function_weight *select_deepest(const struct selection *selection,
						    unsigned tiers, uint64_t min_ns)
{
	struct function_weight_table *table = selection->table;
	const struct function_weight *winner = NULL;

	function_weights_reset(table);
	for (guint i = 0; i < selection->profile.count; i++)
		for (const struct frame_info *frame = get_deepest(selection, i, tiers); frame;
		     frame = find_in_tiers(frame->next_candidate, tiers))
			function_weights_add(table, frame->owner, frame,
					     &selection->profile.durations[i]);
	for (guint i = 0; table->weights->len && i < selection->profile.count; i++) {
		for (const struct frame_info *frame = get_deepest(selection, i, tiers); frame;
		     frame = find_in_tiers(frame->next_candidate, tiers)) {
			struct function_weight *weight = function_weights_find(table, frame->owner);

			if (weight->inclusive_ns <= min_ns || is_native_helper(table, frame))
				continue;
			weight->deepest_ns += selection->profile.durations[i].ns;
			if (!winner || weight->deepest_ns > winner->deepest_ns)
				winner = weight;
			break;
		}
	}
	return winner;
}

/* Asynchronous work has no common root, so no one function need be on its hot path. Its heaviest
 * function stands for it if that has a significant share, or if its package has most. */
static const struct function_weight *select_heaviest(const struct selection *selection)
{
	enum tier tiers = TIER_APP | TIER_PACKAGE_ENTRY;
	uint64_t max_ns = 0, package_ns = 0;

	select_deepest(selection, tiers, 0);
	for (guint i = 0; i < selection->table->weights->len; i++)
		max_ns = MAX(max_ns, function_weights_get(selection->table, i)->inclusive_ns);
	/* Of the functions with about that time, the deepest. */
	const struct function_weight *heaviest = select_deepest(
		selection, tiers, (uint64_t)((double)max_ns * (1 - parameters.negligible_share)));

	if (!heaviest || is_significant(heaviest->inclusive_ns, selection->total_ns))
		return heaviest;
	for (guint i = 0; heaviest->function->package && i < selection->table->weights->len; i++) {
		const struct function_weight *weight = function_weights_get(selection->table, i);

		if (weight->function->package == heaviest->function->package)
			package_ns += weight->inclusive_ns;
	}
	return is_majority(package_ns, selection->total_ns) ? heaviest : NULL;
}

static const struct function_info *select_culprit(const struct selection *selection,
						  bool has_app_code)
{
	uint64_t half_ns = selection->total_ns / 2;
	const struct function_weight *weight = select_deepest(selection, TIER_APP, half_ns);

	if (!weight && !has_app_code)
		weight = select_deepest(selection, TIER_MAIN_PACKAGE, half_ns);
	if (!weight)
		weight = select_deepest(selection, TIER_PACKAGE_ENTRY, half_ns);
	if (!weight)
		weight = select_heaviest(selection);
	if (!weight)
		weight = select_deepest(selection, TIER_RUNTIME_ENTRY, half_ns);
	return weight ? weight->function : NULL;
}

const struct function_info *attribution_find_culprit(struct function_weight_table *scratch,
						     struct profile profile, bool has_app_code)
{
	struct selection all = {scratch, profile, false, profile_sum_ns(profile)};
	struct selection precise = {scratch, profile, true, 0};
	const struct function_info *culprit = select_culprit(&all, has_app_code);

	for (guint i = 0; i < profile.count; i++)
		precise.total_ns +=
			profile.durations[i].is_leaf_imprecise ? 0 : profile.durations[i].ns;
	if (precise.total_ns == all.total_ns || !is_significant(precise.total_ns, all.total_ns))
		return culprit;
	/* An imprecise stack is evidence for the functions that it shows, but not against a callee
	 * that it may hide. */
	const struct function_info *callee = select_culprit(&precise, has_app_code);

	if (!culprit)
		return callee;
	const struct function_weight *caller = function_weights_find(scratch, culprit);

	return callee && caller && is_majority(caller->inclusive_ns, precise.total_ns) ? callee
										       : culprit;
}

const struct function_info *attribution_find_package_entry(struct function_weight_table *scratch,
							   struct profile profile,
							   const char *package)
{
	const struct function_weight *heaviest = NULL;

	select_deepest(&(struct selection){scratch, profile}, TIER_PACKAGE_ENTRY, 0);
	for (guint i = 0; i < scratch->weights->len; i++) {
		const struct function_weight *weight = function_weights_get(scratch, i);

		if (weight->function->package == package &&
		    (!heaviest || weight->inclusive_ns > heaviest->inclusive_ns))
			heaviest = weight;
	}
	return heaviest ? heaviest->function : NULL;
}

uint32_t attribution_find_line(struct profile profile, const struct function_info *culprit)
{
	struct majority_vote vote = {0};

	for (guint i = 0; i < profile.count; i++) {
		const struct frame_info *frame =
			frame_find_candidate(profile.durations[i].leaf, culprit);

		if (frame && frame->stack->line)
			majority_vote_add(&vote, frame->stack->line, profile.durations[i].ns);
	}
	return (uint32_t)vote.leader;
}

/* Keeps the durations that satisfy `predicate`, unless none does. */
static void filter_durations(GPtrArray *durations, const void *argument,
			     bool (*predicate)(const struct stack_duration *, const void *))
{
	guint kept_count = 0;

	for (guint i = 0; i < durations->len; i++)
		if (predicate(durations->pdata[i], argument))
			durations->pdata[kept_count++] = durations->pdata[i];
	if (kept_count)
		g_ptr_array_set_size(durations, (int)kept_count);
}

/* Returns the time of the durations that satisfy `predicate`, or of all if it is NULL. */
static uint64_t sum_durations(const GPtrArray *durations,
			      bool (*predicate)(const struct stack_duration *, const void *))
{
	uint64_t total_ns = 0;

	for (guint i = 0; i < durations->len; i++) {
		const struct stack_duration *duration = durations->pdata[i];

		total_ns += !predicate || predicate(duration, NULL) ? duration->ns : 0;
	}
	return total_ns;
}

static bool has_function(const struct stack_duration *duration, const void *function)
{
	return frame_find_candidate(duration->leaf, function);
}

static bool has_cause(const struct stack_duration *duration, const void *cause)
{
	return duration->cause == *(const enum cause *)cause;
}

static bool is_asleep(const struct stack_duration *duration, const void *unused)
{
	return duration->call;
}

static bool is_precise(const struct stack_duration *duration, const void *unused)
{
	return duration->leaf && !duration->is_leaf_imprecise;
}

/* Keeps the durations that share the frame with the most time. That is the frame of `culprit`, or
 * if that is NULL the deepest frame of user code. */
static void keep_heaviest_frame(GPtrArray *durations, const struct function_info *culprit)
{
	g_autoptr(GHashTable) ns_by_frame = g_hash_table_new(NULL, NULL);
	g_autofree const struct frame_info **frames = g_new0(typeof(*frames), durations->len);
	const struct frame_info *heaviest = NULL;
	gsize heaviest_ns = 0;
	guint kept_count = 0;

	for (guint i = 0; i < durations->len; i++) {
		const struct stack_duration *duration = durations->pdata[i];

		if (duration->leaf)
			frames[i] = culprit ? frame_find_candidate(duration->leaf, culprit)
					    : duration->leaf->user_frame;
		gsize ns = GPOINTER_TO_SIZE(g_hash_table_lookup(ns_by_frame, frames[i])) +
			   duration->ns;

		g_hash_table_insert(ns_by_frame, (void *)frames[i], GSIZE_TO_POINTER(ns));
		if (ns >= heaviest_ns) {
			heaviest_ns = ns;
			heaviest = frames[i];
		}
	}
	for (guint i = 0; i < durations->len; i++)
		if (frames[i] == heaviest)
			durations->pdata[kept_count++] = durations->pdata[i];
	g_ptr_array_set_size(durations, (int)kept_count);
}

struct example attribution_find_example(struct profile profile, const struct function_info *culprit,
					enum cause cause)
{
	g_autoptr(GPtrArray) durations = g_ptr_array_sized_new(profile.count);
	struct example example = {0};

	for (guint i = 0; i < profile.count; i++)
		g_ptr_array_add(durations, (void *)&profile.durations[i]);
	filter_durations(durations, culprit, has_function);
	filter_durations(durations, &cause, has_cause);
	/* A sleep shows what the thread waited for. */
	if (cause_has_flag(cause, CAUSE_IS_WAIT) || cause == CAUSE_HOUSEKEEPING)
		filter_durations(durations, NULL, is_asleep);
	if (is_significant(sum_durations(durations, is_precise), sum_durations(durations, NULL)))
		filter_durations(durations, NULL, is_precise);
	if (culprit)
		keep_heaviest_frame(durations, culprit);
	keep_heaviest_frame(durations, NULL);
	for (guint i = 0; i < durations->len; i++) {
		const struct stack_duration *duration = durations->pdata[i];

		if (duration->ns >= example.duration.ns)
			example.duration = *duration;
	}
	example.frame = frame_find_candidate(example.duration.leaf, culprit);
	return example;
}
