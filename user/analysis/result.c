#include "analysis/result.h"

#include "analysis/hotspot_builder.h"
#include "analysis/loop_library.h"
#include "analysis/status.h"
#include "util/error.h"

const struct hotspot *result_find_hotspot(const struct result *result, const struct stall *stall)
{
	return g_hash_table_lookup(result->hotspots_by_cluster, stall->cluster);
}

const struct stack *result_get_stack(const struct result *result,
				     const struct stack_interval *interval)
{
	return interval->stack ?: result->placeholders[interval->cause];
}

static void add_loop(struct result *result, struct turn_context *context,
		     const struct thread_state *thread)
{
	struct loop_summary loop = {thread, .totals = thread->totals, .start_up = thread->start_up};
	struct turn_output output = {&result->open, &loop.totals, &loop.start_up};
	uint64_t open_ns = 0;

	histogram_merge(&loop.turns, &thread->turns);
	histogram_subtract(&loop.turns, &thread->excluded_turns);
	if (thread->open_turn.at_ns && analyze_turn(context, thread, &thread->open_turn, &output))
		open_ns = get_turn_length_ns(&thread->open_turn);
	loop.is_job_runner = status_is_job_runner(thread, &loop.totals);
	if (!loop.is_job_runner)
		loop.open_stall_ns = loop.totals.stalled_ns - thread->totals.stalled_ns;
	loop.longest_turn_ns = MAX(loop.turns.max_ns, open_ns);
	loop.busy_ns = loop.turns.total_ns + open_ns;
	loop.observed_ns = subtract_saturating(thread->exit_ns ?: result->now_ns,
					       MAX(thread->start_ns, result->begin_ns));
	loop.utilization = MIN(compute_ratio(loop.busy_ns, loop.observed_ns), 1);
	result->busy_ns += loop.busy_ns;
	g_array_append_val(result->loops, loop);
}

static int compare_loops(const void *first, const void *second, void *context)
{
	const struct loop_summary *a = first, *b = second;
	uint64_t budget_ns = *(const uint64_t *)context;

	if (a->is_job_runner != b->is_job_runner)
		return a->is_job_runner ? 1 : -1;
	if (MAX(a->longest_turn_ns, b->longest_turn_ns) > budget_ns)
		return (a->longest_turn_ns < b->longest_turn_ns) -
		       (a->longest_turn_ns > b->longest_turn_ns);
	return (a->busy_ns < b->busy_ns) - (a->busy_ns > b->busy_ns);
}

static void add_loops_and_pools(struct result *result, const struct analyzer *analyzer,
				struct turn_context *context)
{
	for (guint i = 0; i < analyzer->threads->len; i++) {
		const struct thread_state *thread = analyzer->threads->pdata[i];

		if (!thread->identity.is_pool &&
		    (!thread->exit_ns || thread->exit_ns >= result->begin_ns))
			add_loop(result, context, thread);
	}
	g_array_sort_with_data(result->loops, compare_loops, &result->costs.budget_ns);
	for (GTreeNode *node = g_tree_node_first(analyzer->pools); node;
	     node = g_tree_node_next(node)) {
		struct pool_summary summary;

		if (pool_model_summarize(g_tree_node_value(node), result->begin_ns, result->now_ns,
					 context, &result->open, &summary))
			g_array_append_val(result->pools, summary);
	}
}

/* Takes the fastest start, since a slower one was competing for a CPU. */
static void apply_observed_worker_start(struct costs *costs, const GPtrArray *threads)
{
	for (guint i = 0; costs->worker_start_source != COST_GIVEN && i < threads->len; i++) {
		uint64_t start_ns =
			((const struct thread_state *)threads->pdata[i])->identity.start_up_ns;

		if (start_ns && (costs->worker_start_source != COST_SEEN ||
				 start_ns < costs->worker_start_ns)) {
			costs->worker_start_ns = start_ns;
			costs->worker_start_source = COST_SEEN;
		}
	}
}

static int compare_by_start(const void *first, const void *second)
{
	const struct stall *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* The long turns of a job runner are listed as tasks. */
static void list_stalls(struct result *result, const struct analyzer *analyzer)
{
	const GPtrArray *sources[] = {analyzer->aggregator.stalls, result->open.stalls,
				      analyzer->aggregator.long_tasks, result->open.long_tasks};
	g_autoptr(GHashTable) stalling_threads = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < result->loops->len; i++)
		if (!result_get_loop(result, i)->is_job_runner)
			g_hash_table_add(stalling_threads,
					 (void *)result_get_loop(result, i)->thread);
	for (size_t source = 0; source < G_N_ELEMENTS(sources); source++) {
		for (guint i = 0; i < sources[source]->len; i++) {
			struct stall *stall = sources[source]->pdata[i];
			bool is_stall = g_hash_table_contains(stalling_threads, stall->thread);

			if (!result_is_filtered(result) || result_find_hotspot(result, stall))
				g_ptr_array_add(is_stall ? result->stalls : result->long_tasks,
						stall);
		}
	}
	aggregator_keep_longest(result->stalls);
	aggregator_keep_longest(result->long_tasks);
	g_ptr_array_sort(result->stalls, compare_by_start);
	g_ptr_array_sort(result->long_tasks, compare_by_start);
}

static void count_stalls(struct result *result)
{
	for (guint i = 0; !result_is_filtered(result) && i < result->loops->len; i++) {
		const struct loop_summary *loop = result_get_loop(result, i);

		if (loop->is_job_runner)
			continue;
		result->stall_count += loop->totals.stall_count;
		result->stalled_ns = MAX(result->stalled_ns, loop->totals.stalled_ns);
		result->longest_stall_ns =
			MAX(result->longest_stall_ns, loop->totals.longest_stall_ns);
	}
	for (guint i = 0; result_is_filtered(result) && i < result->stalls->len; i++) {
		const struct stall *stall = result->stalls->pdata[i];

		result->stall_count++;
		result->stalled_ns += stall->ns;
		result->longest_stall_ns = MAX(result->longest_stall_ns, stall->ns);
	}
}

void result_init(struct result *result, const struct analyzer *analyzer)
{
	struct turn_context context;

	*result = (struct result){.costs = analyzer->options.costs,
				  .begin = analyzer->begin,
				  .tick = analyzer->tick,
				  .begin_ns = analyzer->begin_ns,
				  .now_ns = analyzer->now_ns,
				  .duration_ns = analyzer->now_ns - analyzer->begin_ns,
				  .threads = analyzer->threads,
				  .notes = analyzer->notes,
				  .function_filter = analyzer->options.functions,
				  .route_filter = analyzer->options.routes,
				  .loops = g_array_new(FALSE, FALSE, sizeof(struct loop_summary)),
				  .pools = g_array_new(FALSE, FALSE, sizeof(struct pool_summary)),
				  .stalls = g_ptr_array_new(),
				  .long_tasks = g_ptr_array_new(),
				  .placeholders = analyzer->placeholders};
	apply_observed_worker_start(&result->costs, analyzer->threads);
	aggregator_init(&result->open);
	turn_context_init(&context, &result->costs);
	add_loops_and_pools(result, analyzer, &context);
	hotspots_build(result, analyzer, &context.functions);
	turn_context_clear(&context);
	loop_library_assign_advice(result);
	list_stalls(result, analyzer);
	count_stalls(result);
	result->status = status_select(result);
}

void result_clear(struct result *result)
{
	for (guint i = 0; i < result->loops->len; i++)
		histogram_clear(&g_array_index(result->loops, struct loop_summary, i).turns);
	for (guint i = 0; i < result->pools->len; i++)
		pool_summary_clear(&g_array_index(result->pools, struct pool_summary, i));
	g_array_unref(result->loops);
	g_array_unref(result->pools);
	g_ptr_array_unref(result->hotspots);
	g_ptr_array_unref(result->stalls);
	g_ptr_array_unref(result->long_tasks);
	g_array_unref(result->weights);
	g_hash_table_unref(result->hotspots_by_cluster);
	aggregator_clear(&result->open);
}

bool result_check(const struct result *result, GError **error)
{
	if (!result->loops->len)
		return fail(error, "no event loop was measured, so there is no status");
	if (!result->duration_ns)
		return fail(error, "the capture ended before its first second was complete");
	if (result->route_filter && !result->weights->len)
		return fail(error,
			    "--route: no run over the budget served a request that matches %s%s",
			    result->route_filter,
			    result->function_filter ? ", with that --function" : "");
	if (result->function_filter && !result->weights->len)
		return fail(error, "--function: no stack has a function named %s",
			    result->function_filter);
	return true;
}
