#include "analysis/status.h"

#include "analysis/parameters.h"

static const enum status statuses_by_class[CLASS_COUNT] = {
	[CLASS_CODE] = STATUS_BLOCKED,	    [CLASS_LOAD] = STATUS_SATURATED,
	[CLASS_POOL] = STATUS_POOL_STARVED, [CLASS_CPU_WAIT] = STATUS_CPU_STARVED,
	[CLASS_STOPPED] = STATUS_STOPPED,
};

const char *status_get_name(enum status status)
{
	static const char *const names[STATUS_COUNT] = {
		[STATUS_HEALTHY] = "healthy",	      [STATUS_BLOCKED] = "blocked",
		[STATUS_SATURATED] = "saturated",     [STATUS_POOL_STARVED] = "pool-starved",
		[STATUS_CPU_STARVED] = "cpu-starved", [STATUS_STOPPED] = "stopped",
	};

	return names[status];
}

/* A loop with timers or sockets of its own has turns that its jobs do not explain. A Worker's ready
 * events are its messages, whereas a child's can also be requests that no sample caught. So a child
 * needs a long run inside its message handler. */
bool status_is_job_runner(const struct thread_state *loop, const struct loop_totals *totals)
{
	bool is_worker = loop->identity.is_worker;
	uint64_t job_count = MAX(is_worker ? loop->ready : totals->long_run_count, 1);

	if (!is_worker &&
	    !(loop->identity.parent_pid && totals->long_run_flags & FRAME_READS_MESSAGE))
		return false;
	return !(loop->stack_flags & FRAME_READS_SOCKET) &&
	       loop->turns.count / job_count <= parameters.steps_per_event;
}

/* A collector also works concurrently, on threads of its own. Where collections are a significant
 * part of the stalls, a wait behind the process's own threads is a cost of the heap, not of a
 * neighbor. */
static uint64_t get_collector_wait_ns(const struct loop_summary *loop)
{
	const GArray *holders = loop->thread->cpu_holders;
	uint64_t wait_ns = 0;

	for (guint i = 0; i < holders->len; i++) {
		const struct cpu_holder_share *share =
			&g_array_index(holders, struct cpu_holder_share, i);

		wait_ns += share->pid == loop->thread->pid ? share->wait_ns : 0;
	}
	return is_significant(loop->totals.gc_ns, loop->totals.stalled_ns) ? wait_ns : 0;
}

/* Start-up always competes with the runtime's own helper threads, and so does a collection. */
bool status_is_loop_starved(const struct loop_summary *loop)
{
	const struct thread_state *thread = loop->thread;
	uint64_t wait_ns =
		subtract_saturating(thread->queued_ns + thread->throttled_ns,
				    loop->start_up.ns + MAX(loop->totals.excess_ns[CLASS_CODE],
							    get_collector_wait_ns(loop)));

	return !loop->is_job_runner &&
	       compute_ratio(wait_ns, loop->observed_ns) >= parameters.starved_share;
}

static bool is_healthy(const struct result *result, uint64_t longest_ns, uint64_t excess_ns)
{
	return longest_ns <= parameters.max_healthy_budgets * result->costs.budget_ns &&
	       compute_ratio(excess_ns, result->duration_ns) < parameters.max_healthy_excess;
}

bool status_is_pool_starved(const struct result *result, const struct pool_summary *pool)
{
	return !is_healthy(result, pool->starved_ns, pool->starved_ns);
}

static enum cause_class select_class(const uint64_t *excess_ns)
{
	enum cause_class worst = CLASS_CODE;

	for (enum cause_class class = 0; class < CLASS_COUNT; class ++)
		if (excess_ns[class] > excess_ns[worst])
			worst = class;
	return worst;
}

/* A loop that keeps itself busy, with few events ready, is slicing its own work. */
static bool is_nearly_always_busy(const struct loop_summary *loop)
{
	return loop->utilization >= parameters.saturated_utilization &&
	       loop->thread->ready >= loop->turns.count / 2 && loop->thread->ready;
}

static void add_loop(const struct result *result, const struct loop_summary *loop,
		     uint64_t *excess_ns)
{
	const struct loop_totals *totals = &loop->totals;
	uint64_t loop_excess_ns[CLASS_COUNT] = {[CLASS_STOPPED] = totals->excess_ns[CLASS_STOPPED]};
	uint64_t longest_ns = totals->longest_stop_ns, total_ns = 0;
	bool is_starved = status_is_loop_starved(loop);
	bool is_busy = !loop->is_job_runner && is_nearly_always_busy(loop);

	if (!loop->is_job_runner) {
		memcpy(loop_excess_ns, totals->excess_ns, sizeof(loop_excess_ns));
		uint64_t collector_ns = scale_ns(
			loop_excess_ns[CLASS_CPU_WAIT],
			MIN(compute_ratio(get_collector_wait_ns(loop),
					  loop->thread->queued_ns + loop->thread->throttled_ns),
			    1));

		loop_excess_ns[CLASS_CPU_WAIT] -= collector_ns;
		loop_excess_ns[CLASS_CODE] += collector_ns;
		longest_ns = MAX(longest_ns, totals->longest_stall_ns);
	}
	for (enum cause_class class = 0; class < CLASS_COUNT; class ++)
		total_ns += loop_excess_ns[class];
	if (is_healthy(result, longest_ns, total_ns) && !is_starved && !is_busy)
		return;
	/* Events queue behind a loop that never catches up, even if no turn is a stall. That and
	 * its stalls have one remedy: more CPU if it is starved, and otherwise more loops. */
	if (is_starved || is_busy) {
		uint64_t queueing_ns = loop_excess_ns[CLASS_LOAD] + loop_excess_ns[CLASS_CPU_WAIT];
		uint64_t min_ns = scale_ns(result->duration_ns, parameters.max_healthy_excess) + 1;

		loop_excess_ns[CLASS_LOAD] = loop_excess_ns[CLASS_CPU_WAIT] = 0;
		loop_excess_ns[is_starved ? CLASS_CPU_WAIT : CLASS_LOAD] = MAX(queueing_ns, min_ns);
	}
	for (enum cause_class class = 0; class < CLASS_COUNT; class ++)
		excess_ns[class] += loop_excess_ns[class];
}

enum status status_select(const struct result *result)
{
	uint64_t excess_ns[CLASS_COUNT] = {0};

	for (guint i = 0; i < result->loops->len; i++)
		add_loop(result, result_get_loop(result, i), excess_ns);
	for (guint i = 0; i < result->pools->len; i++)
		if (status_is_pool_starved(result, result_get_pool(result, i)))
			excess_ns[CLASS_POOL] += result_get_pool(result, i)->starved_ns;
	enum cause_class worst = select_class(excess_ns);

	/* Events pile up behind long runs, so part of the load's excess is theirs. */
	if (worst == CLASS_LOAD && !is_healthy(result, 0, excess_ns[CLASS_CODE]) &&
	    is_significant(excess_ns[CLASS_CODE], excess_ns[CLASS_CODE] + excess_ns[CLASS_LOAD]))
		worst = CLASS_CODE;
	return excess_ns[worst] ? statuses_by_class[worst] : STATUS_HEALTHY;
}
