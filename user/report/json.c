#include "report/json.h"

#include "model/request.h"
#include "report/advice.h"
#include "report/reason.h"
#include "report/detail.h"
#include "report/formats.h"
#include "report/format_util.h"

#include <math.h>

json_t *json_serialize_ms(uint64_t ns)
{
	return json_real(round(ns_to_ms(ns) * 1e4) / 1e4);
}

static json_t *serialize_share(double share)
{
	return json_real(round(share * 1e4) / 1e4);
}

static json_t *serialize_count(uint64_t count)
{
	return json_integer((json_int_t)count);
}

static json_t *serialize_line(uint32_t line)
{
	return line ? json_integer(line) : json_null();
}

static json_t *serialize_percentiles(const struct histogram *histogram, uint64_t max_ns)
{
	return json_pack("{so so so}", "p50",
			 json_serialize_ms(histogram_get_percentile(histogram, 50)), "p99",
			 json_serialize_ms(histogram_get_percentile(histogram, 99)), "max",
			 json_serialize_ms(max_ns));
}

static json_t *serialize_buckets(const struct histogram *histogram)
{
	json_t *buckets = json_array();

	for (guint i = 0; i < histogram->bucket_count; i++)
		if (histogram->buckets[i].count)
			json_array_append_new(
				buckets, json_pack("[oo]",
						   json_serialize_ms(histogram_get_midpoint_ns(
							   histogram->buckets[i].index)),
						   serialize_count(histogram->buckets[i].count)));
	return buckets;
}

static json_t *serialize_parts(const struct time_breakdown *parts)
{
	return json_pack(
		"{so so so so so so}", "running", json_serialize_ms(parts->running_ns), "gc",
		json_serialize_ms(parts->gc_ns), "blocked", json_serialize_ms(parts->blocked_ns),
		"cpu_wait", json_serialize_ms(parts->queued_ns), "throttled",
		json_serialize_ms(parts->throttled_ns), "gil", json_serialize_ms(parts->gil_ns));
}

static json_t *serialize_gc(const struct time_breakdown *parts)
{
	return json_pack("{so so}", "minor", json_serialize_ms(parts->minor_gc_ns), "major",
			 json_serialize_ms(parts->major_gc_ns));
}

static json_t *serialize_frame(const struct stack *frame)
{
	return json_pack("{ss ss? so}", "function",
			 frame ? frame->function->name : cause_get_label(CAUSE_CPU), "file",
			 frame ? frame->function->file : NULL, "line",
			 serialize_line(frame ? frame->line ?: frame->function->line : 0));
}

/* An anonymous function takes the name of the function that encloses it. */
static json_t *serialize_candidate(const struct frame_info *frame)
{
	json_t *object = serialize_frame(frame ? frame->stack : NULL);

	if (frame)
		json_object_set_new(object, "function", json_string(frame->owner->function->name));
	return object;
}

static json_t *serialize_callbacks(const struct callbacks_event *callbacks)
{
	json_t *phases = json_object();

	for (enum phase phase = 0; phase < PHASES; phase++)
		json_object_set_new(phases, get_phase_name(phase),
				    json_pack("{so so}", "callbacks",
					      serialize_count(callbacks->phase_callbacks[phase]),
					      "ms", json_serialize_ms(callbacks->phase_ns[phase])));
	return json_pack("{so so so}", "count", serialize_count(callbacks->lengths.count), "ms",
			 serialize_percentiles(&callbacks->lengths, callbacks->lengths.max_ns),
			 "phases", phases);
}

static json_t *serialize_start_up(const struct start_up *start_up)
{
	const struct function *culprit = start_up->culprit ? start_up->culprit->function : NULL;

	return json_pack("{so sb ss? ss?}", "ms", json_serialize_ms(start_up->ns), "ongoing",
			 start_up->is_ongoing, "function", culprit ? culprit->name : NULL, "file",
			 culprit ? culprit->file : NULL);
}

static json_t *serialize_heap(const struct heap_usage *heap)
{
	return json_pack("{so so}", "size_bytes",
			 heap->size_bytes ? serialize_count(heap->size_bytes) : json_null(),
			 "limit_bytes", serialize_count(heap->limit_bytes));
}

static json_t *serialize_cpu_holders(const GArray *shares)
{
	json_t *holders = json_array();

	for (guint i = 0; i < shares->len; i++) {
		const struct cpu_holder_share *share =
			&g_array_index(shares, struct cpu_holder_share, i);

		json_array_append_new(holders,
				      json_pack("{ss so so}", "name", share->name, "pid",
						share->pid ? json_integer(share->pid) : json_null(),
						"ms", json_serialize_ms(share->wait_ns)));
	}
	return holders;
}

static json_t *serialize_loop(const struct loop_summary *loop)
{
	const struct thread_state *thread = loop->thread;
	const struct thread_event *identity = &thread->identity;

	return json_pack(
		"{sI sI ss ss ss? sb sb so so so so so so so so* so* so* so}", "pid",
		(json_int_t)thread->pid, "tid", (json_int_t)identity->tid, "name", identity->name,
		"runtime", identity->runtime, "version", identity->version, "worker",
		identity->is_worker, "exited", identity->has_exited, "turns",
		serialize_count(loop->turns.count), "utilization",
		serialize_share(loop->utilization), "turn_ms",
		serialize_percentiles(&loop->turns, loop->longest_turn_ns), "cpu_wait_ms",
		json_serialize_ms(thread->queued_ns), "throttled_ms",
		json_serialize_ms(thread->throttled_ns), "stopped_ms",
		json_serialize_ms(loop->totals.stopped_ns), "histogram",
		serialize_buckets(&loop->turns), "start_up",
		loop->start_up.ns ? serialize_start_up(&loop->start_up) : NULL, "callbacks",
		thread->callbacks.lengths.count ? serialize_callbacks(&thread->callbacks) : NULL,
		"heap", thread->heap.limit_bytes ? serialize_heap(&thread->heap) : NULL,
		"cpu_holders", serialize_cpu_holders(thread->cpu_holders));
}

static json_t *serialize_waits(const struct pool_summary *pool, const struct histogram *waits)
{
	return pool->probes ? serialize_percentiles(waits, waits->max_ns)
			    : json_pack("{sn sn sn}", "p50", "p99", "max");
}

static json_t *serialize_pool(const struct pool_summary *pool)
{
	json_t *kinds = json_array(), *delayed_tasks = json_array();

	for (guint i = 0; i < pool->kinds->len; i++) {
		const struct task_kind *kind = &g_array_index(pool->kinds, struct task_kind, i);

		json_array_append_new(
			kinds, json_pack("{ss so so so so}", "kind", kind->name, "tasks",
					 serialize_count(kind->runs.count), "run_ms",
					 serialize_percentiles(&kind->runs, kind->runs.max_ns),
					 "wait_ms", serialize_waits(pool, &kind->waits), "parts_ms",
					 serialize_parts(&kind->parts)));
	}
	for (guint i = 0; i < pool->delayed_tasks->len; i++) {
		const struct delayed_task_stats *delayed =
			&g_array_index(pool->delayed_tasks, struct delayed_task_stats, i);
		json_t *object = serialize_candidate(delayed->frame);

		json_object_update_new(object,
				       json_pack("{ss so so}", "kind", delayed->task, "tasks",
						 serialize_count(delayed->waits.count), "wait_ms",
						 serialize_waits(pool, &delayed->waits)));
		json_array_append_new(delayed_tasks, object);
	}
	return json_pack(
		"{sI ss sI so so so sb sb so so so so so so so so so so}", "pid",
		(json_int_t)pool->pid, "name", pool->name ?: "libuv", "threads",
		(json_int_t)pool->threads, "tasks", serialize_count(pool->tasks), "run_ms",
		serialize_percentiles(&pool->runs, pool->runs.max_ns), "wait_ms",
		serialize_waits(pool, &pool->waits), "probed", pool->probes != POOL_UNPROBED,
		"estimated", pool->probes != POOL_PROBED, "utilization",
		serialize_share(pool->utilization), "effective_size",
		serialize_share(pool->effective_size), "full_ms", json_serialize_ms(pool->full_ns),
		"starved_ms", json_serialize_ms(pool->starved_ns), "unfinished_tasks",
		serialize_count(pool->unfinished_tasks), "waiting_tasks",
		serialize_count(pool->waiting_tasks), "max_queue_depth",
		pool->name ? serialize_count(pool->max_queue_depth) : json_null(), "mean_wait_ms",
		pool->name ? json_serialize_ms(pool->mean_wait_ns) : json_null(), "kinds", kinds,
		"victims", delayed_tasks);
}

static json_t *serialize_request(const struct label_set *labels)
{
	if (!labels)
		return json_null();
	return json_pack("{ss? ss? ss*}", "method", label_set_find(labels, LABEL_METHOD), "route",
			 request_get_route(labels), "operation",
			 label_set_find(labels, LABEL_OPERATION));
}

static json_t *serialize_stall(const struct result *result, const struct stall *stall)
{
	const struct hotspot *hotspot = result_find_hotspot(result, stall);
	g_autofree char *start = format_timestamp(result, stall->start_ns);

	return json_pack(
		"{sI sI ss so sb so sb sI so so so so}", "pid", (json_int_t)stall->thread->pid,
		"tid", (json_int_t)stall->thread->identity.tid, "start", start, "ms",
		json_serialize_ms(stall->ns), "ongoing", stall->is_ongoing, "hotspot",
		hotspot ? json_integer(hotspot->index) : json_null(), "lower_bound",
		stall->is_ongoing || stall->is_partial, "ready", (json_int_t)stall->ready,
		"parts_ms", serialize_parts(&stall->parts), "gc_ms", serialize_gc(&stall->parts),
		"request", serialize_request(stall->cluster ? stall->cluster->key.labels : NULL),
		"waiting_events", serialize_count(stall->waiting_count));
}

json_t *json_serialize_plan(const struct slice_plan *plan)
{
	if (!plan->count)
		return json_null();
	return json_pack("{so so so}", "slices", serialize_count(plan->count), "slice_ms",
			 json_serialize_ms(plan->slice_ns), "added_ms",
			 json_serialize_ms(plan->added_ns));
}

static json_t *serialize_frame_shares(const GArray *shares)
{
	json_t *array = json_array();

	for (guint i = 0; i < shares->len; i++) {
		const struct frame_share *share = &g_array_index(shares, struct frame_share, i);
		json_t *object = serialize_frame(share->frame->stack);

		json_object_update_new(object, json_pack("{ss? so}", "package",
							 share->frame->function->package, "share",
							 serialize_share(share->share)));
		json_array_append_new(array, object);
	}
	return array;
}

static json_t *serialize_causes(const struct cause_durations *durations)
{
	json_t *causes = json_object();

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (durations->cause_ns[cause])
			json_object_set_new(causes, cause_get_name(cause),
					    json_serialize_ms(durations->cause_ns[cause]));
	return causes;
}

static json_t *serialize_processes(const GArray *shares)
{
	json_t *processes = json_array();

	for (guint i = 0; i < shares->len; i++) {
		const struct process_share *share = &g_array_index(shares, struct process_share, i);

		json_array_append_new(processes,
				      json_pack("{sI so so}", "pid", (json_int_t)share->pid, "runs",
						serialize_count(share->run_count), "total_ms",
						json_serialize_ms(share->total_ns)));
	}
	return processes;
}

static json_t *serialize_requests(const GArray *shares)
{
	json_t *requests = json_array();

	for (guint i = 0; i < shares->len; i++) {
		const struct request_share *share = &g_array_index(shares, struct request_share, i);
		json_t *object = serialize_request(share->labels);

		json_object_set_new(object, "runs", serialize_count(share->run_count));
		json_array_append_new(requests, object);
	}
	return requests;
}

/* Returns either the async frames or the others. */
static json_t *serialize_stack(const struct frame_info *leaf, bool is_async)
{
	json_t *stack = json_array();

	for (; leaf; leaf = leaf->caller)
		if (leaf->stack->is_async == is_async)
			json_array_append_new(stack, serialize_frame(leaf->stack));
	return stack;
}

static json_t *serialize_times(const struct hotspot *hotspot)
{
	const struct run_stats *stats = &hotspot->stats;
	const struct run_lengths *lengths = &stats->lengths;

	return json_pack("{so so s{so so} so so sb sb so so so}", "runs",
			 serialize_count(hotspot->run_count), "run_ms",
			 serialize_percentiles(&lengths->wall, lengths->wall.max_ns),
			 "own_bounds_ms", "lower",
			 json_serialize_ms(histogram_get_percentile(&lengths->lower, 50)), "upper",
			 json_serialize_ms(histogram_get_percentile(&lengths->upper, 50)),
			 "total_ms", json_serialize_ms(stats->durations.total_ns), "excess_ms",
			 json_serialize_ms(stats->excess_ns), "estimated", hotspot->is_estimate,
			 "lower_bound", hotspot->is_lower_bound, "causes_ms",
			 serialize_causes(&stats->durations), "parts_ms",
			 serialize_parts(&stats->durations.parts), "gc_ms",
			 serialize_gc(&stats->durations.parts));
}

json_t *json_serialize_hotspot(const struct result *result, const struct hotspot *hotspot)
{
	static const char *const purities[] = {[PURITY_ASSUMED] = "assumed",
					       [PURITY_STATED] = "pure",
					       [STATE_SEEN] = "state-seen",
					       [STATE_STATED] = "stateful"};
	const struct placement *placement = &hotspot->placement;
	g_autofree char *detail = format_hotspot_detail(hotspot);
	g_autofree char *reason = reason_format(&hotspot->job, placement, &hotspot->costs);
	g_autofree char *advice = advice_format(result, hotspot);
	json_t *object = json_pack(
		"{ss ss? so sb ss? ss ss ss ss ss ss sb ss so}", "function", hotspot->function,
		"file", hotspot->file, "line", serialize_line(hotspot->line), "line_approximate",
		format_is_line_approximate(hotspot), "package", hotspot->package, "where",
		hotspot->job.is_on_pool ? "pool" : "loop", "cause", cause_get_name(hotspot->cause),
		"detail", detail ?: "", "verdict", verdict_get_name(placement->verdict), "reason",
		reason, "advice", advice, "within_budget", placement->is_within_budget, "purity",
		purities[hotspot->job.purity], "plan", json_serialize_plan(&placement->plan));

	json_object_set_new(object, "remedy", json_string(remedy_get_name(hotspot->remedy)));
	json_object_update_new(object, serialize_times(hotspot));
	json_object_update_new(
		object,
		json_pack("{so so so so so so so}", "processes",
			  serialize_processes(hotspot->processes), "hot_path",
			  serialize_frame_shares(hotspot->hot_path), "callees",
			  serialize_frame_shares(hotspot->callees), "stack",
			  serialize_stack(hotspot->example.duration.leaf, false), "async_stack",
			  serialize_stack(hotspot->example.duration.leaf, true), "requests",
			  serialize_requests(hotspot->requests), "waiting_events",
			  serialize_count(hotspot->stats.waiting_count)));
	return object;
}

json_t *json_serialize_costs(const struct costs *costs)
{
	return json_pack("{so so so ss so}", "budget_ms", json_serialize_ms(costs->budget_ns),
			 "leave_ms", json_serialize_ms(costs->leave_ns), "worker_start_ms",
			 json_serialize_ms(costs->worker_start_ns), "worker_start_source",
			 cost_source_get_name(costs->worker_start_source), "offload_line_ms",
			 json_serialize_ms(get_offload_line_ns(costs)));
}

static json_t *serialize_drop_counters(const struct drop_counters *lost)
{
	return json_pack("{so so so so so}", "events", serialize_count(lost->dropped_events),
			 "threads", serialize_count(lost->dropped_threads), "thinned_samples",
			 serialize_count(lost->thinned_samples), "unnamed_samples",
			 serialize_count(lost->unnamed_samples), "unnamed_frames",
			 serialize_count(lost->unnamed_frames));
}

json_t *json_serialize_result(const struct result *result)
{
	json_t *loops = json_array(), *pools = json_array(), *stalls = json_array(),
	       *hotspots = json_array(), *notes = json_array();
	g_autoptr(GPtrArray) lines = format_warnings(result);
	g_autofree char *start = format_timestamp(result, result->begin_ns);

	for (guint i = 0; i < result->loops->len; i++)
		json_array_append_new(loops, serialize_loop(result_get_loop(result, i)));
	for (guint i = 0; i < result->pools->len; i++)
		json_array_append_new(pools, serialize_pool(result_get_pool(result, i)));
	for (guint i = 0; i < result->stalls->len; i++)
		json_array_append_new(stalls, serialize_stall(result, result->stalls->pdata[i]));
	for (guint i = 0; i < result->hotspots->len; i++)
		json_array_append_new(hotspots,
				      json_serialize_hotspot(result, result->hotspots->pdata[i]));
	for (guint i = 0; i < lines->len; i++)
		json_array_append_new(notes, json_string(lines->pdata[i]));
	return json_pack("{si ss ss so so so so so so so so so s{ss? so so so}}", "schema",
			 JSON_SCHEMA, "status", status_get_name(result->status), "start", start,
			 "duration_ms", json_serialize_ms(result->duration_ns), "rule",
			 json_serialize_costs(&result->costs), "hotspots", hotspots, "loops", loops,
			 "pools", pools, "stall_count", serialize_count(result->stall_count),
			 "stalls", stalls, "lost", serialize_drop_counters(&result->tick.lost),
			 "notes", notes, "capture", "hook", result->begin.hook, "cpu_ms",
			 json_serialize_ms(result->tick.collector_cpu_ns), "samples",
			 serialize_count(result->tick.lost.samples), "script_frames",
			 serialize_count(result->tick.lost.script_frames));
}

void json_write_value(FILE *out, json_t *value, size_t flags)
{
	json_dumpf(value, out, flags | JSON_REAL_PRECISION(JSON_DIGITS));
	fputc('\n', out);
	json_decref(value);
}

void json_write_report(FILE *out, const struct result *result)
{
	json_write_value(out, json_serialize_result(result), JSON_INDENT(2));
}
