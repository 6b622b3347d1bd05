#include "analysis/comparison.h"

#include "analysis/exercise.h"
#include "analysis/parameters.h"

#include <math.h>

/* Two counts of random events differ by fewer standard deviations than this. */
#define NOISE_DEVIATIONS 3

const char *change_get_name(enum change change)
{
	static const char *const names[CHANGE_COUNT] = {"gone",	 "better", "same",
							"worse", "new",	   "not exercised"};

	return names[change];
}

static bool is_over_budget(const struct hotspot *hotspot)
{
	return hotspot && !hotspot->placement.is_within_budget;
}

static bool is_anonymous(const struct hotspot *hotspot)
{
	return g_str_has_prefix(hotspot->function, "(anonymous");
}

static bool has_on_hot_path(const struct hotspot *hotspot, const struct hotspot *other)
{
	for (guint i = 0; i < hotspot->hot_path->len; i++) {
		const struct function *function =
			g_array_index(hotspot->hot_path, struct frame_share, i)
				.frame->stack->function;

		if (g_str_equal(function->name, other->function) &&
		    is_same_file_name(function->file, other->file))
			return true;
	}
	return false;
}

/* Which function stands for the same work can differ between two captures: another of its package,
 * or its caller. */
static bool is_same_work(const struct hotspot *first, const struct hotspot *second)
{
	return is_over_budget(first) && is_over_budget(second) &&
	       ((first->package && !g_strcmp0(first->package, second->package)) ||
		has_on_hot_path(first, second) || has_on_hot_path(second, first));
}

/* Returns 0 for different work, and a higher score for a closer match. Lines move, a deploy changes
 * directories, and an anonymous function is named by its position. */
static int compute_match_score(const struct hotspot *first, const struct hotspot *second)
{
	bool is_same_name = g_str_equal(first->function, second->function);

	if (g_strcmp0(first->task, second->task) ||
	    (first->cause == CAUSE_GC) != (second->cause == CAUSE_GC))
		return 0;
	if (!is_same_file_name(first->file, second->file) ||
	    !(is_same_name || (is_anonymous(first) && is_anonymous(second))))
		return is_same_work(first, second);
	return 2 + 32 * is_same_name + 16 * (is_over_budget(first) && is_over_budget(second)) +
	       8 * (first->line == second->line) + 4 * !g_strcmp0(first->file, second->file) +
	       2 * (first->cause == second->cause);
}

/* Returns an array with the match of each hotspot of `before`, or NULL for one. The closest pairs
 * are taken first. */
static const struct hotspot **match_hotspots(const GPtrArray *before, GPtrArray *unmatched)
{
	const struct hotspot **matches = g_new0(const struct hotspot *, before->len);

	for (;;) {
		guint best_before = 0, best_after = 0;
		int best_score = 0;

		for (guint i = 0; i < before->len; i++) {
			for (guint j = 0; !matches[i] && j < unmatched->len; j++) {
				int score = is_over_budget(before->pdata[i]) ||
							    is_over_budget(unmatched->pdata[j])
						    ? compute_match_score(before->pdata[i],
									  unmatched->pdata[j])
						    : 0;

				if (score > best_score) {
					best_score = score;
					best_before = i;
					best_after = j;
				}
			}
		}
		if (!best_score)
			return matches;
		matches[best_before] = g_ptr_array_remove_index(unmatched, best_after);
	}
}

static bool is_microtask_chain(const struct hotspot *hotspot)
{
	return hotspot &&
	       is_majority(hotspot->stats.microtask_chain_count, hotspot->stats.run_count);
}

/* Returns NULL if the figures say it all. */
static const char *describe_structure(const struct hotspot *before, const struct hotspot *after)
{
	if (!after)
		return "It was too short or too rare to be listed.";
	if (after->job.is_queued_job)
		return "It now runs in a worker that only takes jobs, and delays no loop.";
	if (!is_over_budget(after))
		return after->job.is_on_pool
			       ? "Its tasks keep no others waiting now."
			       : "It still runs, and now gives the loop a turn within the budget.";
	if (is_microtask_chain(after) && !is_microtask_chain(before) && !after->package)
		return "It awaits, but never yields: all of its steps run in one turn.";
	if (after->cause == CAUSE_MANY_CALLBACKS && before && before->cause != CAUSE_MANY_CALLBACKS)
		return "It is in pieces now, but all of them are queued for the same turn.";
	return NULL;
}

/* Three quarters of its runs must be shorter than three quarters of the other's, and shorter beyond
 * noise than the lower bound of the other's median. A chain's lower bound is only its sampled
 * steps.
 */
static bool has_shorter_runs(const struct hotspot *hotspot, const struct hotspot *other)
{
	const struct run_lengths *lengths = &other->stats.lengths;
	uint64_t quartile_ns = histogram_get_percentile(&hotspot->stats.lengths.own, 75);
	uint64_t lower_ns = cause_has_flag(other->cause, CAUSE_IS_CHAIN) || other->is_pause
				    ? other->job.own_ns
				    : histogram_get_percentile(&lengths->lower, 50);

	return (double)quartile_ns * NOISE_RATIO < (double)lower_ns &&
	       quartile_ns < histogram_get_percentile(&lengths->own, 25);
}

static struct time_breakdown sum_parts(const struct result *result)
{
	struct time_breakdown sum = {0};

	for (guint i = 0; i < result->hotspots->len; i++) {
		const struct hotspot *hotspot = result->hotspots->pdata[i];

		time_breakdown_merge(&sum, &hotspot->stats.durations.parts);
	}
	return sum;
}

/* Minor collections follow the load. If they continue while repeated major ones stop, the heap has
 * gained room. */
static bool has_ended_major_gc(const struct comparison_side *side,
			       const struct comparison_side *other)
{
	struct time_breakdown parts = sum_parts(side->result),
			      other_parts = sum_parts(other->result);

	return other->hotspot->cause == CAUSE_GC &&
	       get_rate_per_s(parts.minor_gc_ns, side->result) >=
		       parameters.significant_share *
			       get_rate_per_s(other_parts.gc_ns, other->result) &&
	       other_parts.major_gc_ns > 2 * other->hotspot->stats.lengths.own.max_ns &&
	       is_negligible(parts.major_gc_ns, other_parts.major_gc_ns);
}

static bool is_less_frequent(const struct comparison_side *side,
			     const struct comparison_side *other)
{
	double variance = side->runs_per_s * get_rate_per_s(1, side->result) +
			  other->runs_per_s * get_rate_per_s(1, other->result);

	return side->runs_per_s * NOISE_RATIO < other->runs_per_s &&
	       other->runs_per_s - side->runs_per_s > NOISE_DEVIATIONS * sqrt(variance);
}

/* A few runs that leave a loop healthy, or that are a fragment of another hotspot, come and go by
 * chance. */
static bool is_incidental(const struct comparison_side *side)
{
	const struct hotspot *hotspot = side->hotspot, *worst = side->result->hotspots->pdata[0];

	return is_over_budget(hotspot) && hotspot->run_count < parameters.min_repeat_count &&
	       (hotspot->job.own_ns <= parameters.max_healthy_budgets * hotspot->costs.budget_ns ||
		!is_significant(hotspot->stats.excess_ns, worst->stats.excess_ns));
}

/* The code decides its collections and who holds the GIL, but not the other pauses. */
static bool is_environmental(const struct hotspot *hotspot)
{
	return hotspot->is_pause && hotspot->cause != CAUSE_GC && hotspot->cause != CAUSE_GIL;
}

/* Whether `side` is an improvement on `other`, which is over the budget. */
static bool is_improvement(const struct comparison_side *side, const struct comparison_side *other)
{
	const struct hotspot *hotspot = side->hotspot, *slow = other->hotspot;
	bool has_same_load = exercise_has_same_load(slow, other->result, side->result);

	if (is_incidental(other))
		return false;
	if (!hotspot || hotspot->job.is_queued_job != slow->job.is_queued_job)
		return true;
	/* A pool can recover without shorter tasks, but also because fewer arrive. */
	if (slow->task && !is_over_budget(hotspot))
		return has_shorter_runs(hotspot, slow) ||
		       side->runs_per_s * NOISE_RATIO >= other->runs_per_s;
	if (has_ended_major_gc(side, other))
		return true;
	if (slow->is_pause && has_same_load && is_over_budget(hotspot) &&
	    is_less_frequent(side, other))
		return true;
	return has_shorter_runs(hotspot, slow) && (!slow->is_pause || has_same_load);
}

static enum change select_change(const struct comparison_side *before,
				 const struct comparison_side *after)
{
	bool was_slow = is_over_budget(before->hotspot), is_slow = is_over_budget(after->hotspot);
	const struct comparison_side *slow = was_slow ? before : after,
				     *other = was_slow ? after : before;

	if (is_environmental(slow->hotspot))
		return CHANGE_SAME;
	if (was_slow && is_slow)
		return is_improvement(after, before)   ? CHANGE_BETTER
		       : is_improvement(before, after) ? CHANGE_WORSE
						       : CHANGE_SAME;
	if (!is_improvement(other, slow))
		return CHANGE_SAME;
	if (!(other->hotspot && (other->hotspot->task || other->hotspot->job.is_queued_job)) &&
	    !exercise_was_triggered(slow->hotspot, slow->result, other->result))
		return CHANGE_NOT_EXERCISED;
	return was_slow ? CHANGE_GONE : CHANGE_NEW;
}

static const char *select_remark(const struct comparison *comparison)
{
	const struct hotspot *before = comparison->before.hotspot,
			     *after = comparison->after.hotspot;

	if (comparison->change == CHANGE_NOT_EXERCISED)
		return is_over_budget(before) ? "Nothing shows that the second capture ran this "
						"work. Repeat it with the first one's load."
					      : "Nothing shows that the first capture ran this "
						"work, so it may not be new.";
	if (is_environmental(before ?: after))
		return "This time is not the code's, so it shows no change in the code.";
	if (comparison->change == CHANGE_BETTER &&
	    has_ended_major_gc(&comparison->after, &comparison->before))
		return "Its major collections have stopped.";
	if (comparison->change != CHANGE_SAME || (is_over_budget(before) && is_over_budget(after)))
		return describe_structure(before, after);
	if (is_incidental(is_over_budget(before) ? &comparison->before : &comparison->after))
		return "It has too few runs to compare.";
	return "It is over the budget in only one capture, but the load or noise can explain that.";
}

static struct comparison_side describe_side(const struct result *result,
					    const struct hotspot *hotspot)
{
	if (!hotspot)
		return (struct comparison_side){result};
	return (struct comparison_side){result, hotspot, get_rate_per_s(hotspot->run_count, result),
					(uint64_t)get_rate_per_s(hotspot->stats.excess_ns, result)};
}

static void add_comparison(GArray *comparisons, struct comparison_side before,
			   struct comparison_side after)
{
	struct comparison comparison = {select_change(&before, &after), before, after};

	comparison.remark = select_remark(&comparison);
	g_array_append_val(comparisons, comparison);
}

GArray *compare_results(const struct result *before, const struct result *after)
{
	GArray *comparisons = g_array_new(FALSE, FALSE, sizeof(struct comparison));
	g_autoptr(GPtrArray) unmatched = g_ptr_array_new();

	g_ptr_array_extend(unmatched, after->hotspots, NULL, NULL);
	g_autofree const struct hotspot **matches = match_hotspots(before->hotspots, unmatched);

	for (guint i = 0; i < before->hotspots->len; i++)
		if (is_over_budget(before->hotspots->pdata[i]) || matches[i])
			add_comparison(comparisons,
				       describe_side(before, before->hotspots->pdata[i]),
				       describe_side(after, matches[i]));
	for (guint i = 0; i < unmatched->len; i++)
		if (is_over_budget(unmatched->pdata[i]))
			add_comparison(comparisons, describe_side(before, NULL),
				       describe_side(after, unmatched->pdata[i]));
	return comparisons;
}
