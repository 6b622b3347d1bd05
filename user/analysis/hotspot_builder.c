#include "analysis/hotspot_builder.h"

#include "analysis/hotspot_evidence.h"
#include "analysis/hotspot_groups.h"
#include "analysis/parameters.h"
#include "analysis/status.h"
#include "model/request.h"
#include "util/string_util.h"

/* Hotspots without excess. */
enum { MAX_MINOR_HOTSPOTS = 20 };

struct hotspot_builder {
	struct result *result;
	const struct analyzer *analyzer;
	struct function_weight_table *scratch;
	GHashTable *loops; /* struct loop_summary, by thread */
	GArray *candidates;
};

/* A hotspot that may be listed. */
struct candidate {
	struct hotspot *hotspot;
	const struct cluster_group *group; /* NULL for a loop's steady wait for a CPU */
};

static void free_hotspot(void *data)
{
	struct hotspot *hotspot = data;

	run_stats_clear(&hotspot->stats);
	g_clear_pointer(&hotspot->hot_path, g_array_unref);
	g_clear_pointer(&hotspot->callees, g_array_unref);
	g_array_unref(hotspot->processes);
	g_array_unref(hotspot->requests);
	g_free(hotspot);
}

static struct hotspot *add_candidate(struct hotspot_builder *builder,
				     const struct cluster_group *group)
{
	struct candidate candidate = {g_new0(struct hotspot, 1), group};

	candidate.hotspot->processes = g_array_new(FALSE, TRUE, sizeof(struct process_share));
	candidate.hotspot->requests = g_array_new(FALSE, TRUE, sizeof(struct request_share));
	g_array_append_val(builder->candidates, candidate);
	return candidate.hotspot;
}

static struct hotspot *get_candidate(const struct hotspot_builder *builder, guint index)
{
	return g_array_index(builder->candidates, struct candidate, index).hotspot;
}

static struct process_share *get_process_share(struct hotspot *hotspot, uint32_t pid)
{
	GArray *shares = hotspot->processes;

	for (guint i = shares->len; i--;)
		if (g_array_index(shares, struct process_share, i).pid == pid)
			return &g_array_index(shares, struct process_share, i);
	g_array_append_val(shares, (struct process_share){.pid = pid});
	return &g_array_index(shares, struct process_share, shares->len - 1);
}

static void add_request(GArray *requests, struct request_share share)
{
	for (guint i = 0; i < requests->len; i++) {
		struct request_share *sum = &g_array_index(requests, struct request_share, i);

		if (sum->labels == share.labels) {
			sum->run_count += share.run_count;
			sum->total_ns += share.total_ns;
			return;
		}
	}
	g_array_append_val(requests, share);
}

static int compare_by_run_count(const void *first, const void *second)
{
	const struct request_share *a = first, *b = second;

	return (a->run_count < b->run_count) - (a->run_count > b->run_count);
}

static void add_cluster(const struct hotspot_builder *builder, struct hotspot *hotspot,
			const struct run_cluster *cluster)
{
	double scale = cluster_get_scale(cluster, builder->loops);
	uint64_t total_ns = scale_ns(cluster->stats.durations.total_ns, scale);
	struct process_share *share = get_process_share(hotspot, cluster->key.thread->pid);

	run_stats_merge(&hotspot->stats, &cluster->stats, scale);
	share->run_count += cluster->stats.run_count;
	share->total_ns += total_ns;
	if (cluster->key.labels)
		add_request(hotspot->requests,
			    (struct request_share){cluster->key.labels, cluster->stats.run_count,
						   total_ns});
}

/* An unfinished run is only a lower bound, which is informative only if it is the longest. */
static void set_lengths(struct hotspot *hotspot)
{
	struct run_stats *stats = &hotspot->stats;

	hotspot->is_lower_bound = !stats->lengths.wall.count;
	if (stats->partial_lengths.wall.max_ns > stats->lengths.wall.max_ns)
		run_lengths_merge(&stats->lengths, &stats->partial_lengths);
	hotspot->run_count = stats->run_count;
	if (hotspot->class != RUN_OVER_BUDGET && !hotspot->task)
		hotspot->run_count = MAX(stats->run_count,
					 stats->durations.total_ns /
						 MAX(hotspot_get_typical_ns(hotspot), NS_PER_US));
}

static void add_group(struct hotspot_builder *builder, const struct cluster_group *group)
{
	struct hotspot *hotspot = add_candidate(builder, group);
	const struct group_key *key = &group->key;
	uint64_t longest_ns = 0;

	hotspot->culprit = key->culprit;
	hotspot->task = key->task;

	hotspot->is_pause = key->is_pause;
	hotspot->class = key->is_over_budget ? RUN_OVER_BUDGET : RUN_WITHIN_BUDGET;
	hotspot->job.is_queued_job = key->is_job_runner;
	for (guint i = 0; i < group->clusters->len; i++) {
		const struct run_cluster *cluster = group->clusters->pdata[i];

		add_cluster(builder, hotspot, cluster);
		if (cluster->stats.durations.total_ns >= longest_ns) {
			longest_ns = cluster->stats.durations.total_ns;
			hotspot->thread = cluster->key.thread;
		}
	}
	g_array_sort(hotspot->requests, compare_by_run_count);
	hotspot->cause =
		key->is_pause ? key->cause : cause_durations_select(&hotspot->stats.durations);
	hotspot->is_estimate =
		key->task ? pool_summary_find(builder->result->pools, hotspot->thread)->probes !=
				    POOL_PROBED
			  : !key->is_over_budget;
	if (key->is_job_runner)
		hotspot->stats.excess_ns = 0;
	set_lengths(hotspot);
}

/* A loop can be short of CPU without any turn being mostly that wait. */
static void add_steady_cpu_wait(struct hotspot_builder *builder, const struct loop_summary *loop)
{
	const struct thread_state *thread = loop->thread;
	enum cause cause =
		thread->throttled_ns > thread->queued_ns ? CAUSE_THROTTLED : CAUSE_CPU_WAIT;
	uint64_t total_ns = thread->queued_ns + thread->throttled_ns;
	uint64_t mean_ns = total_ns / MAX(loop->turns.count, 1);

	for (guint i = 0; i < builder->candidates->len; i++) {
		const struct hotspot *other = get_candidate(builder, i);

		if (other->cause == cause && other->is_pause && other->class == RUN_OVER_BUDGET)
			return;
	}
	struct hotspot *hotspot = add_candidate(builder, NULL);
	struct cause_durations *durations = &hotspot->stats.durations;

	hotspot->thread = thread;
	hotspot->cause = cause;
	hotspot->class = RUN_OVER_BUDGET;
	hotspot->is_pause = true;
	hotspot->run_count = hotspot->stats.run_count = loop->turns.count;
	hotspot->stats.excess_ns = loop->totals.excess_ns[CLASS_CPU_WAIT];
	cause_durations_add(
		durations, &(struct interval){.activity = ACTIVITY_QUEUED, .cause = CAUSE_CPU_WAIT},
		thread->queued_ns);
	cause_durations_add(
		durations,
		&(struct interval){.activity = ACTIVITY_THROTTLED, .cause = CAUSE_THROTTLED},
		thread->throttled_ns);
	run_lengths_add(&hotspot->stats.lengths,
			&(struct run_length){mean_ns, mean_ns, mean_ns, mean_ns}, 1);
	*get_process_share(hotspot, thread->pid) =
		(struct process_share){thread->pid, loop->turns.count, total_ns};
}

/* Every task that runs while others wait is charged a little. The holders are those with a share of
 * a real starvation that is not negligible. */
static void mark_pool_holders(const struct hotspot_builder *builder)
{
	uint64_t total_ns = 0, max_ns = 0;

	for (guint i = 0; i < builder->candidates->len; i++) {
		struct hotspot *hotspot = get_candidate(builder, i);

		if (!hotspot->task)
			continue;
		if (!status_is_pool_starved(
			    builder->result,
			    pool_summary_find(builder->result->pools, hotspot->thread)))
			hotspot->stats.excess_ns = 0;
		total_ns += hotspot->stats.excess_ns;
		max_ns = MAX(max_ns, hotspot->stats.excess_ns);
	}
	for (guint i = 0; i < builder->candidates->len; i++) {
		struct hotspot *hotspot = get_candidate(builder, i);
		uint64_t *excess_ns = &hotspot->stats.excess_ns;

		if (hotspot->task && *excess_ns < max_ns && is_negligible(*excess_ns, total_ns))
			*excess_ns = 0;
		if (hotspot->task && *excess_ns)
			hotspot->cause = CAUSE_POOL_STARVED;
	}
}

static bool is_long_on_loop(const struct hotspot *hotspot)
{
	return hotspot->class == RUN_OVER_BUDGET && !hotspot->task;
}

static int compare_by_excess(const void *first, const void *second)
{
	const struct hotspot *a = ((const struct candidate *)first)->hotspot;
	const struct hotspot *b = ((const struct candidate *)second)->hotspot;
	uint64_t a_ns = a->stats.durations.total_ns, b_ns = b->stats.durations.total_ns;

	if (a->stats.excess_ns != b->stats.excess_ns)
		return a->stats.excess_ns < b->stats.excess_ns ? 1 : -1;
	if (is_long_on_loop(a) != is_long_on_loop(b))
		return is_long_on_loop(a) ? -1 : 1;
	return (a_ns < b_ns) - (a_ns > b_ns);
}

static bool matches_filter(const struct hotspot_builder *builder, struct profile profile)
{
	const char *names = builder->result->function_filter;

	for (guint i = 0; names && i < profile.count; i++)
		for (const struct frame_info *frame = profile.durations[i].leaf; frame;
		     frame = frame->caller)
			if (matches_function_name(frame->function->function->name, names))
				return true;
	return !names;
}

/* Any function takes a few milliseconds now and then, by an interrupt or a cold cache. */
static bool is_recurring(const struct hotspot *hotspot, const struct result *result)
{
	return hotspot->stats.run_count >= parameters.min_repeat_count &&
	       !is_negligible(hotspot->stats.durations.total_ns, result->busy_ns);
}

/* `long_culprits` is the set of functions that are already listed for their long runs on a loop. */
static bool is_worth_listing(const struct hotspot *hotspot, const struct result *result,
			     GHashTable *long_culprits)
{
	bool is_short = hotspot_get_typical_ns(hotspot) <= result->costs.leave_ns;

	if (hotspot->stats.excess_ns || hotspot->class == RUN_OVER_BUDGET)
		return true;
	if (hotspot->task)
		return !is_short;
	if (!hotspot->stats.durations.total_ns)
		return false;
	if (hotspot->is_pause)
		return !is_negligible(hotspot->stats.durations.total_ns, result->busy_ns);
	return hotspot->culprit && !g_hash_table_contains(long_culprits, hotspot->culprit) &&
	       (is_short || hotspot->job.is_queued_job || is_recurring(hotspot, result));
}

static void add_weights(const struct hotspot_builder *builder, const struct cluster_group *group,
			const struct hotspot *hotspot)
{
	struct result *result = builder->result;

	for (guint i = 0; group && i < group->clusters->len; i++) {
		const struct run_cluster *cluster = group->clusters->pdata[i];
		double scale = cluster_get_scale(cluster, builder->loops);

		if (hotspot)
			g_hash_table_insert(result->hotspots_by_cluster, (void *)cluster,
					    (void *)hotspot);
		for (guint j = 0; j < cluster->durations->len; j++) {
			const struct stack_duration *duration =
				&g_array_index(cluster->durations, struct stack_duration, j);
			struct stack_weight weight = {
				cluster->key.thread,
				hotspot,
				duration->leaf ? duration->leaf->stack
					       : result->placeholders[duration->cause],
				cluster->key.labels,
				hotspot ? hotspot->cause : duration->cause,
				scale_ns(duration->ns, scale)};

			if (weight.ns)
				g_array_append_val(result->weights, weight);
		}
	}
}

static void list_candidates(const struct hotspot_builder *builder)
{
	struct result *result = builder->result;
	g_autoptr(GHashTable) long_culprits = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) no_clusters = g_ptr_array_new();
	guint minor_count = 0;

	for (guint i = 0; i < builder->candidates->len; i++) {
		struct candidate candidate =
			g_array_index(builder->candidates, struct candidate, i);
		struct hotspot *hotspot = candidate.hotspot;
		g_autoptr(GArray) durations = clusters_merge_durations(
			candidate.group ? candidate.group->clusters : no_clusters, builder->loops);
		struct profile profile = profile_from_array(durations);
		bool is_selected = matches_filter(builder, profile);
		bool is_listed = is_selected && is_worth_listing(hotspot, result, long_culprits) &&
				 (hotspot->stats.excess_ns || ++minor_count <= MAX_MINOR_HOTSPOTS);

		if (is_selected)
			add_weights(builder, candidate.group, is_listed ? hotspot : NULL);
		if (!is_listed) {
			free_hotspot(hotspot);
			continue;
		}
		if (is_long_on_loop(hotspot))
			g_hash_table_add(long_culprits, (void *)hotspot->culprit);
		hotspot->index = result->hotspots->len;
		hotspot_describe(hotspot, profile, builder->scratch, builder->analyzer,
				 &result->costs);
		g_ptr_array_add(result->hotspots, hotspot);
	}
}

static void add_selected_clusters(GPtrArray *selected, const GPtrArray *clusters,
				  const char *route_filter)
{
	for (guint i = 0; i < clusters->len; i++) {
		const struct run_cluster *cluster = clusters->pdata[i];

		if (!route_filter || request_matches(cluster->key.labels, route_filter))
			g_ptr_array_add(selected, (void *)cluster);
	}
}

void hotspots_build(struct result *result, const struct analyzer *analyzer,
		    struct function_weight_table *scratch)
{
	g_autoptr(GHashTable) loops = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	g_autoptr(GPtrArray) clusters = g_ptr_array_new();
	struct hotspot_builder builder = {result, analyzer, scratch, loops, candidates};

	result->hotspots = g_ptr_array_new_with_free_func(free_hotspot);
	result->finished_clusters = analyzer->aggregator.clusters;
	result->hotspots_by_cluster = g_hash_table_new(NULL, NULL);
	result->weights = g_array_new(FALSE, FALSE, sizeof(struct stack_weight));
	for (guint i = 0; i < result->loops->len; i++)
		g_hash_table_insert(loops, (void *)result_get_loop(result, i)->thread,
				    (void *)result_get_loop(result, i));
	add_selected_clusters(clusters, analyzer->aggregator.clusters, result->route_filter);
	add_selected_clusters(clusters, result->open.clusters, result->route_filter);
	g_autoptr(GPtrArray) groups = hotspot_groups_build(scratch, clusters, loops);

	for (guint i = 0; i < groups->len; i++)
		add_group(&builder, groups->pdata[i]);
	for (guint i = 0; i < result->loops->len; i++)
		if (!result->route_filter && status_is_loop_starved(result_get_loop(result, i)))
			add_steady_cpu_wait(&builder, result_get_loop(result, i));
	mark_pool_holders(&builder);
	g_array_sort(candidates, compare_by_excess);
	list_candidates(&builder);
}
