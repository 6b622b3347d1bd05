#include "report/pool_advice.h"

/* What sets the number of threads. */
static const char *get_size_setting(const struct pool_summary *pool)
{
	static const struct {
		const char *name, *setting;
	} kinds[] = {
		{NULL, "UV_THREADPOOL_SIZE"},
		{POOL_NAME_EXECUTOR, "max_workers"},
		{POOL_NAME_ASYNCIO, "executor in loop.set_default_executor"},
		{POOL_NAME_ANYIO, "anyio.to_thread.current_default_thread_limiter().total_tokens"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (!g_strcmp0(kinds[i].name, pool->name))
			return kinds[i].setting;
	return "pool";
}

/* In libuv's pool, a task that waits on a lock is most likely waiting for its library's own busy
 * threads. In Python, every wait for a queue or a future is one. */
static bool mostly_waits(const struct pool_summary *pool, const struct cause_durations *sum)
{
	uint64_t internal_ns =
		sum->cause_ns[CAUSE_HOUSEKEEPING] + (pool->name ? 0 : sum->cause_ns[CAUSE_LOCK]);

	return 2 * subtract_saturating(sum->parts.blocked_ns, internal_ns) > sum->total_ns;
}

static void append_pool_size(const struct advice_context *context, const struct pool_summary *pool)
{
	const struct hotspot *hotspot = context->hotspot;
	const struct cause_durations *sum = &hotspot->stats.durations;
	const char *setting = get_size_setting(pool);
	bool has_free_cores = context->result->begin.cpus > pool->threads + 1 &&
			      !hotspot->thread->quota.quota_us &&
			      10 * sum->parts.queued_ns < sum->total_ns;

	if (mostly_waits(pool, sum))
		append_sentence(context,
				"These tasks mostly wait, so a larger %s (now %u) would help too.",
				setting, pool->threads);
	else if (4 * sum->parts.gil_ns > sum->total_ns)
		append_sentence(context,
				"More threads would only share the GIL: run these tasks in %s.",
				context->runtime->worker);
	else if (has_free_cores)
		append_sentence(context, "Cores are free, so a larger %s (now %u) would help too.",
				setting, pool->threads);
	else
		append_sentence(context, "More threads would only share the same cores.");
}

void pool_advice_append(const struct advice_context *context)
{
	const struct hotspot *hotspot = context->hotspot;
	const struct pool_summary *pool =
		pool_summary_find(context->result->pools, hotspot->thread);
	const struct slice_plan *plan = &context->placement->plan;
	bool is_dns = !pool->name && g_str_has_prefix(hotspot->task, "DNS");

	if (hotspot->is_lower_bound && context->call)
		append_sentence(context,
				"These tasks have not ended: find out why nothing answers them. A "
				"pipe or a socket belongs on the loop, not in the pool.");
	else if (is_dns)
		append_sentence(context,
				"Lookups may use only %u of the %u threads. Cache them, reuse "
				"connections, or ask the resolver without the pool.",
				(pool->threads + 1) / 2, pool->threads);
	else if (plan->count)
		append_sentence(
			context,
			"Split each into %s tasks of %s, one after the other, so that others "
			"get a thread in between.",
			format_count(plan->count).text, format_duration(plan->slice_ns).text);
	else if (context->placement->verdict == VERDICT_SLICE)
		append_sentence(context, "The tasks are short, but many are queued at once. Keep "
					 "only a few in flight.");
	else
		append_sentence(context,
				"Let at most %u run at once, or give them threads of their own, so "
				"that others always find one free.",
				MAX(pool->threads / 2, 1));
	append_pool_size(context, pool);
}
