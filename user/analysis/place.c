#include "analysis/place.h"

/* Measured: where a worker starts in 22 ms, offloading begins to pay at 50 ms. */
#define REFERENCE_LINE_NS (50 * NS_PER_MS)
/* A slice shares its turn with other callbacks. */
enum { SLICE_PERCENT_OF_BUDGET = 80 };

static const enum verdict verdicts[REASON_COUNT] = {
	[REASON_SHORT] = VERDICT_LEAVE,
	[REASON_QUEUED_JOB] = VERDICT_LEAVE,
	[REASON_NO_EVIDENCE] = VERDICT_LEAVE,
	[REASON_EXTERNAL] = VERDICT_LEAVE,
	[REASON_HOLDS_GIL] = VERDICT_OFFLOAD,
	[REASON_INDIVISIBLE] = VERDICT_OFFLOAD,
	[REASON_NEEDS_STATE] = VERDICT_SLICE,
	[REASON_COPY_COSTS] = VERDICT_SLICE,
	[REASON_ALREADY_STEPS] = VERDICT_SLICE,
	[REASON_ALREADY_IN_WORKER] = VERDICT_SLICE,
	[REASON_PAYS_FOR_WORKER] = VERDICT_OFFLOAD,
	[REASON_BELOW_LINE] = VERDICT_SLICE,
	[REASON_DELAYS_NOBODY] = VERDICT_LEAVE,
	[REASON_DIVISIBLE_TASK] = VERDICT_SLICE,
	[REASON_INDIVISIBLE_TASK] = VERDICT_OFFLOAD,
};

const char *verdict_get_name(enum verdict verdict)
{
	static const char *const names[] = {"leave", "slice", "offload"};

	return names[verdict];
}

const char *cost_source_get_name(enum cost_source source)
{
	static const char *const names[] = {"assumed", "calibrated", "seen", "given"};

	return names[source];
}

uint64_t get_offload_line_ns(const struct costs *costs)
{
	return (uint64_t)((unsigned __int128)costs->worker_start_ns * REFERENCE_LINE_NS /
			  ASSUMED_WORKER_START_NS);
}

static enum reason select_loop_reason(const struct job *job, const struct costs *costs)
{
	if (job->own_ns <= costs->leave_ns && cause_get_class(job->cause) != CLASS_CPU_WAIT)
		return REASON_SHORT;
	if (job->is_queued_job)
		return REASON_QUEUED_JOB;
	if (job->cause == CAUSE_UNKNOWN)
		return REASON_NO_EVIDENCE;
	if (job->holds_gil)
		return REASON_HOLDS_GIL;
	if (cause_has_flag(job->cause, CAUSE_IS_EXTERNAL) || job->is_runtime_work)
		return REASON_EXTERNAL;
	if (cause_has_flag(job->cause, CAUSE_INDIVISIBLE) || job->is_opaque_call)
		return REASON_INDIVISIBLE;
	if (cause_has_flag(job->cause, CAUSE_COPIES_DATA) || job->is_copying)
		return REASON_COPY_COSTS;
	if (cause_has_flag(job->cause, CAUSE_IS_CHAIN))
		return REASON_ALREADY_STEPS;
	if (job->is_in_worker)
		return REASON_ALREADY_IN_WORKER;
	if (job->purity == STATE_SEEN || job->purity == STATE_STATED)
		return REASON_NEEDS_STATE;
	return job->own_ns >= get_offload_line_ns(costs) ? REASON_PAYS_FOR_WORKER
							 : REASON_BELOW_LINE;
}

static enum reason select_pool_reason(const struct job *job)
{
	if (job->cause != CAUSE_POOL_STARVED)
		return REASON_DELAYS_NOBODY;
	return job->is_divisible_task ? REASON_DIVISIBLE_TASK : REASON_INDIVISIBLE_TASK;
}

static struct slice_plan plan_slices(uint64_t run_ns, const struct costs *costs)
{
	uint64_t longest_ns = costs->budget_ns * SLICE_PERCENT_OF_BUDGET / 100 ?: 1;
	uint64_t count = (run_ns + longest_ns - 1) / longest_ns;

	return (struct slice_plan){count, run_ns / count, (count - 1) * costs->yield_ns};
}

struct placement place(const struct job *job, const struct costs *costs)
{
	enum reason reason =
		job->is_on_pool ? select_pool_reason(job) : select_loop_reason(job, costs);
	struct placement placement = {.verdict = verdicts[reason], .reason = reason};
	bool may_need_state = reason == REASON_PAYS_FOR_WORKER && job->purity == PURITY_ASSUMED;

	placement.is_within_budget =
		job->is_on_pool ? reason == REASON_DELAYS_NOBODY
				: job->own_ns <= costs->budget_ns || job->is_queued_job;
	if (job->own_ns > costs->budget_ns &&
	    (placement.verdict == VERDICT_SLICE || may_need_state))
		placement.plan = plan_slices(job->own_ns, costs);
	return placement;
}
