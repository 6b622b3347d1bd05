#include "report/prometheus.h"

#include "model/request.h"
#include "report/format_util.h"
#include "report/metric_store.h"

enum { MAX_GROUPS = 200, MAX_HOTSPOTS = 100, MAX_ROUTES = 50, MAX_RANK_OF_NEW_HOTSPOT = 10 };

enum family {
	LOOPS,
	TURNS,
	UTILIZATION,
	STALLS,
	STALLED,
	HOTSPOTS,
	ROUTES,
	POOL_RUNS,
	POOL_WAITS,
	POOL_UTILIZATION,
	POOL_STARVED,
	DROPPED,
	RECORDING,
	RECORDINGS_SAVED,
	RECORDING_FAILURES,
	FAMILY_COUNT
};

static const struct metric_family families[FAMILY_COUNT] = {
	{"loops", METRIC_GAUGE, "Event loops being watched.", MAX_GROUPS},
	{"turn_seconds", METRIC_HISTOGRAM, "From the return of a loop's wait to its next entry."},
	{"loop_utilization_ratio", METRIC_AVERAGE,
	 "The busiest loop's time in turns, over the latest window."},
	{"stall_seconds_total", METRIC_COUNTER, "Time in runs and waits that exceeded the budget."},
	{"ongoing_stall_seconds", METRIC_GAUGE, "The age of the longest stall that has not ended."},
	{"hotspot_seconds_total", METRIC_COUNTER,
	 "Time for which a function held a loop past the budget, or starved a pool.", MAX_HOTSPOTS},
	{"route_stall_seconds_total", METRIC_COUNTER,
	 "Time in runs over the budget, by the request that they served.", MAX_ROUTES},
	{"pool_run_seconds", METRIC_HISTOGRAM, "The length of pool tasks."},
	{"pool_wait_seconds", METRIC_HISTOGRAM, "How long pool tasks were queued."},
	{"pool_utilization_ratio", METRIC_AVERAGE,
	 "The busiest pool's time in tasks, over the latest window."},
	{"pool_starved_seconds_total", METRIC_COUNTER,
	 "Time in which pool tasks had waited past the budget."},
	{"dropped_events_total", METRIC_COUNTER, "Events that did not fit in the ring buffer."},
	{"recording", METRIC_GAUGE, "1 while the rolling recording is being written."},
	{"recordings_saved_total", METRIC_COUNTER, "Recordings of stalls that were saved."},
	{"recording_failures_total", METRIC_COUNTER,
	 "Interruptions of the rolling recording, and stalls that could not be saved."},
};

struct cluster_totals {
	uint64_t total_ns, excess_ns;
};

struct prometheus {
	struct metric_store *store;
	GHashTable
		*counted_clusters; /* struct cluster_totals, by the window's struct run_cluster */
	uint64_t dropped_events;
};

struct window {
	struct prometheus *metrics;
	GHashTable *groups; /* labels, by pid */
};

struct prometheus *prometheus_new(void)
{
	struct prometheus metrics = {metric_store_new(families, FAMILY_COUNT),
				     g_hash_table_new_full(NULL, NULL, NULL, g_free)};

	return g_memdup2(&metrics, sizeof(metrics));
}

void prometheus_free(struct prometheus *metrics)
{
	metric_store_free(metrics->store);
	g_hash_table_unref(metrics->counted_clusters);
	g_free(metrics);
}

static double ns_to_seconds(uint64_t ns)
{
	return compute_ratio(ns, NS_PER_S);
}

/* Appends `pairs` to the label list `prefix`. They alternate names and sanitized values, and end
 * with NULL. */
static char *append_labels(const char *prefix, const char *const *pairs)
{
	GString *labels = g_string_new(prefix);

	for (; *pairs; pairs += 2) {
		g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", pairs[0]);
		for (const char *cursor = pairs[1] ?: ""; *cursor; cursor++)
			g_string_append_printf(
				labels, *cursor == '"' || *cursor == '\\' ? "\\%c" : "%c", *cursor);
		g_string_append_c(labels, '"');
	}
	return g_string_free(labels, FALSE);
}

static const char *get_group_labels(const struct window *window, uint32_t pid)
{
	return g_hash_table_lookup(window->groups, GUINT_TO_POINTER(pid))
		       ?: "cgroup=\"other\",program=\"other\"";
}

static struct metric_series *get_group_series(const struct window *window, enum family family,
					      const char *group)
{
	return metric_store_get_series(window->metrics->store, family, group, group);
}

static struct metric_series *get_stall_series(const struct window *window, const char *group,
					      enum cause cause)
{
	g_autofree char *labels =
		append_labels(group, (const char *[]){"cause", cause_get_name(cause), NULL});

	return metric_store_get_series(window->metrics->store, STALLS, group, labels);
}

static void update_max(struct metric_series *gauge, double value)
{
	gauge->window.sum = MAX(gauge->window.sum, value);
}

static void add_loop(struct window *window, const struct loop_summary *loop, GHashTable *cgroups)
{
	void *pid = GUINT_TO_POINTER(loop->thread->pid);
	g_autofree char *labels = append_labels(
		"", (const char *[]){"cgroup", g_hash_table_lookup(cgroups, pid), "program",
				     format_get_program_name(loop->thread), NULL});

	if (metric_store_can_add(window->metrics->store, LOOPS, labels))
		g_hash_table_insert(window->groups, pid, g_steal_pointer(&labels));
	const char *group = get_group_labels(window, loop->thread->pid);

	get_group_series(window, LOOPS, group)->window.sum += !loop->thread->identity.has_exited;
	update_max(get_group_series(window, STALLED, group), ns_to_seconds(loop->open_stall_ns));
	metric_value_add_histogram(&get_group_series(window, TURNS, group)->window, &loop->turns);
	update_max(get_group_series(window, UTILIZATION, group), loop->utilization);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (cause_get_class(cause) != CLASS_POOL)
			get_stall_series(window, group, cause);
}

static void add_pool(struct window *window, const struct pool_summary *pool)
{
	const char *group = get_group_labels(window, pool->pid);

	metric_value_add_histogram(&get_group_series(window, POOL_RUNS, group)->window,
				   &pool->finished_runs);
	metric_value_add_histogram(&get_group_series(window, POOL_WAITS, group)->window,
				   &pool->finished_waits);
	update_max(get_group_series(window, POOL_UTILIZATION, group), pool->utilization);
	get_group_series(window, POOL_STARVED, group)->window.sum +=
		ns_to_seconds(pool->starved_ns);
}

static char *format_hotspot_labels(const char *group, const struct hotspot *hotspot,
				   const char *function, const char *file)
{
	return append_labels(group, (const char *[]){"cause", cause_get_name(hotspot->cause),
						     "function", function, "file", file, "verdict",
						     format_get_verdict_name(hotspot), NULL});
}

/* A function that gets no series of its own counts under "(other)". */
static struct metric_series *get_hotspot_series(const struct window *window, const char *group,
						const struct hotspot *hotspot)
{
	struct metric_store *store = window->metrics->store;
	g_autofree char *labels =
		format_hotspot_labels(group, hotspot, hotspot->function, hotspot->file);
	g_autofree char *other = format_hotspot_labels(group, hotspot, "(other)", NULL);
	bool has_series = hotspot->index < MAX_RANK_OF_NEW_HOTSPOT
				  ? metric_store_can_add(store, HOTSPOTS, labels)
				  : metric_store_contains(store, HOTSPOTS, labels);

	return metric_store_get_series(store, HOTSPOTS, group, has_series ? labels : other);
}

/* Past MAX_ROUTES series, a new route counts under "(other)". */
static struct metric_series *get_route_series(const struct window *window, const char *group,
					      const struct label_set *request)
{
	struct metric_store *store = window->metrics->store;
	g_autofree char *labels = append_labels(
		group, (const char *[]){"method", label_set_find(request, LABEL_METHOD), "route",
					request_get_route(request), NULL});
	g_autofree char *other =
		append_labels(group, (const char *[]){"method", NULL, "route", "(other)", NULL});

	return metric_store_get_series(
		store, ROUTES, group, metric_store_can_add(store, ROUTES, labels) ? labels : other);
}

/* Counts the runs that have ended since the previous update. A cluster's hotspot, and so its
 * labels, can change within a window, but each run is counted once. */
static void add_cluster(struct window *window, const struct run_cluster *cluster,
			const struct hotspot *hotspot)
{
	GHashTable *counted_clusters = window->metrics->counted_clusters;
	const struct cluster_totals *counted =
		g_hash_table_lookup(counted_clusters, cluster) ?: &(struct cluster_totals){0};
	struct cluster_totals totals = {cluster->stats.durations.total_ns,
					cluster->stats.excess_ns};
	const char *group = get_group_labels(window, cluster->key.thread->pid);
	double total_s = ns_to_seconds(totals.total_ns - counted->total_ns);

	if (totals.excess_ns == counted->excess_ns)
		return;
	get_hotspot_series(window, group, hotspot)->exported.sum +=
		ns_to_seconds(totals.excess_ns - counted->excess_ns);
	if (!hotspot->task)
		get_stall_series(window, group, hotspot->cause)->exported.sum += total_s;
	if (request_get_route(cluster->key.labels))
		get_route_series(window, group, cluster->key.labels)->exported.sum += total_s;
	g_hash_table_insert(counted_clusters, (void *)cluster, g_memdup2(&totals, sizeof(totals)));
}

static void add_stalls(struct window *window, const struct result *result)
{
	for (guint i = 0; i < result->finished_clusters->len; i++) {
		const struct run_cluster *cluster = result->finished_clusters->pdata[i];
		const struct hotspot *hotspot =
			result_find_hotspot(result, &(struct stall){.cluster = (void *)cluster});

		if (hotspot && !hotspot->job.is_queued_job)
			add_cluster(window, cluster, hotspot);
	}
}

static void add_collector_stats(struct window *window, const struct prometheus_update *update)
{
	const struct recording_stats *recording = update->recording;
	uint64_t dropped_events = update->result->tick.lost.dropped_events;

	/* The count restarts from 0 with the capture. */
	get_group_series(window, DROPPED, "")->exported.sum +=
		(double)subtract_saturating(dropped_events, window->metrics->dropped_events);
	window->metrics->dropped_events = dropped_events;
	if (!recording)
		return;
	get_group_series(window, RECORDING, "")->window.sum = recording->is_recording;
	get_group_series(window, RECORDINGS_SAVED, "")->exported.sum =
		(double)recording->saved_count;
	get_group_series(window, RECORDING_FAILURES, "")->exported.sum =
		(double)recording->failure_count;
}

void prometheus_apply_update(struct prometheus *metrics, const struct prometheus_update *update)
{
	g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct result *result = update->result;
	struct window window = {metrics, groups};

	metric_store_begin_update(metrics->store, result->now_ns);
	for (guint i = 0; i < result->loops->len; i++)
		add_loop(&window, result_get_loop(result, i), update->cgroups);
	for (guint i = 0; i < result->pools->len; i++)
		add_pool(&window, result_get_pool(result, i));
	add_stalls(&window, result);
	add_collector_stats(&window, update);
	metric_store_end_update(metrics->store, update->elapsed_share);
	if (update->elapsed_share >= 1)
		g_hash_table_remove_all(metrics->counted_clusters);
}

GBytes *prometheus_render(struct prometheus *metrics, const char *client, uint64_t now_ns)
{
	return metric_store_render(metrics->store, client, now_ns);
}
