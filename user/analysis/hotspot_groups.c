#include "analysis/hotspot_groups.h"

#include "analysis/grouping.h"
#include "analysis/parameters.h"

struct group_table {
	GHashTable *by_key;
	GPtrArray *groups; /* in order of first use */
};

static guint hash_key(const void *data)
{
	const struct group_key *key = data;

	return (g_direct_hash(key->culprit) * 31 + g_direct_hash(key->labels)) * 31 +
	       g_direct_hash(key->task ?: key->package) + key->line * 61 + key->cause +
	       (guint)key->call_path;
}

static gboolean equal_keys(const void *first, const void *second)
{
	const struct group_key *a = first, *b = second;

	return a->runtime == b->runtime && a->labels == b->labels && a->task == b->task &&
	       a->package == b->package && a->culprit == b->culprit && a->line == b->line &&
	       a->cause == b->cause && a->call_path == b->call_path &&
	       a->is_over_budget == b->is_over_budget && a->is_pause == b->is_pause &&
	       a->is_worker == b->is_worker && a->is_job_runner == b->is_job_runner;
}

static void free_group(void *data)
{
	struct cluster_group *group = data;

	g_ptr_array_unref(group->clusters);
	g_free(group);
}

static struct group_table new_table(void)
{
	return (struct group_table){g_hash_table_new(hash_key, equal_keys),
				    g_ptr_array_new_with_free_func(free_group)};
}

static void clear_table(struct group_table *table)
{
	g_hash_table_unref(table->by_key);
	g_ptr_array_unref(table->groups);
}

static GPtrArray *get_clusters(struct group_table *table, const struct group_key *key)
{
	struct cluster_group *group = g_hash_table_lookup(table->by_key, key);

	if (!group) {
		group = g_memdup2(&(struct cluster_group){*key, g_ptr_array_new()}, sizeof(*group));
		g_hash_table_add(table->by_key, group);
		g_ptr_array_add(table->groups, group);
	}
	return group->clusters;
}

double cluster_get_scale(const struct run_cluster *cluster, GHashTable *loops)
{
	const struct loop_summary *loop = g_hash_table_lookup(loops, cluster->key.thread);

	if (cluster->key.class != RUN_SAMPLED_ONLY || !loop)
		return 1;
	return MIN(compute_ratio(subtract_saturating(loop->busy_ns, loop->totals.measured_ns),
				 loop->totals.sampled_ns),
		   1);
}

GArray *clusters_merge_durations(const GPtrArray *clusters, GHashTable *loops)
{
	GArray *durations = g_array_new(FALSE, FALSE, sizeof(struct stack_duration));

	for (guint i = 0; i < clusters->len; i++) {
		const struct run_cluster *cluster = clusters->pdata[i];
		double scale = cluster_get_scale(cluster, loops);

		for (guint j = 0; j < cluster->durations->len; j++) {
			struct stack_duration duration =
				g_array_index(cluster->durations, struct stack_duration, j);

			duration.ns = scale_ns(duration.ns, scale);
			g_array_append_val(durations, duration);
		}
	}
	return durations;
}

static bool has_app_code(const GPtrArray *clusters)
{
	for (guint i = 0; i < clusters->len; i++)
		if (((const struct run_cluster *)clusters->pdata[i])->key.thread->has_app_code)
			return true;
	return false;
}

/* The group decides the culprit of a long run, of a long task of a managed pool, and of a wait for
 * the GIL's holder. */
static bool needs_splitting(const struct cluster_key *key)
{
	if (key->class != RUN_OVER_BUDGET)
		return false;
	return key->task ? key->thread->identity.pool_name != NULL : !key->is_pause || key->culprit;
}

/* Returns the number of runs of each label set. */
static GHashTable *count_runs_by_labels(const GPtrArray *clusters)
{
	GHashTable *counts = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < clusters->len; i++) {
		const struct run_cluster *cluster = clusters->pdata[i];
		gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, cluster->key.labels));

		g_hash_table_insert(counts, (void *)cluster->key.labels,
				    GSIZE_TO_POINTER(count + cluster->stats.run_count));
	}
	return counts;
}

/* A template is part of the code. A path that does not recur may be only a parameter. */
static bool is_distinct_request(const struct label_set *labels, GHashTable *run_counts)
{
	return label_set_find(labels, LABEL_ROUTE) ||
	       GPOINTER_TO_SIZE(g_hash_table_lookup(run_counts, labels)) >=
		       parameters.min_repeat_count;
}

static struct group_key make_key(const struct run_cluster *cluster, GHashTable *loops,
				 GHashTable *run_counts)
{
	const struct cluster_key *source = &cluster->key;
	const struct loop_summary *loop = g_hash_table_lookup(loops, source->thread);
	struct group_key key = {
		.runtime = source->thread->identity.runtime,
		.labels = is_distinct_request(source->labels, run_counts) ? source->labels : NULL,
		.task = source->task,
		.is_over_budget = source->class == RUN_OVER_BUDGET,
		.is_pause = source->is_pause,
		.is_worker = source->thread->identity.is_worker && !source->is_pause,
		.is_job_runner = loop && loop->is_job_runner};

	if (!needs_splitting(source)) {
		key.culprit = source->culprit;
		key.cause = source->cause;
	}
	return key;
}

/* Whether `culprit` is a callback or continuation inside a package, which no other code calls. */
static bool is_package_callback(struct profile profile, const struct function_info *culprit,
				bool has_app)
{
	if (!culprit || !culprit->package || (culprit->is_in_main_package && !has_app))
		return false;
	const struct frame_info *frame =
		attribution_find_example(profile, culprit, CAUSE_CPU).frame;

	return !frame->caller || !frame->caller->user_frame;
}

/* Parts with the same fix get the same key, and so join again: those with one culprit, line and
 * cause; and a package's own callbacks, which are stages of the work that it was given. */
static struct group_key attribute_part(struct function_weight_table *scratch, struct group_key key,
				       const GPtrArray *clusters, GHashTable *loops)
{
	g_autoptr(GArray) durations = clusters_merge_durations(clusters, loops);
	struct profile profile = profile_from_array(durations);
	struct run_stats stats = {0};

	for (guint i = 0; i < clusters->len; i++)
		run_stats_merge(&stats, &((struct run_cluster *)clusters->pdata[i])->stats, 1);
	key.culprit = attribution_find_culprit(scratch, profile, has_app_code(clusters));
	key.cause = cause_durations_select(&stats.durations);
	run_stats_clear(&stats);
	if (!is_package_callback(profile, key.culprit, has_app_code(clusters))) {
		key.line = attribution_find_line(profile, key.culprit);
		return key;
	}
	key.package = key.culprit->package;
	key.culprit = NULL;
	if (!cause_has_flag(key.cause, CAUSE_INDIVISIBLE))
		key.cause = CAUSE_CPU;
	return key;
}

static void add_split_groups(struct group_table *table, struct function_weight_table *scratch,
			     const struct cluster_group *group, GHashTable *loops)
{
	g_autoptr(GPtrArray) parts = grouping_split(scratch, group->clusters);

	for (guint i = 0; i < parts->len; i++) {
		struct group_key key = attribute_part(scratch, group->key, parts->pdata[i], loops);

		g_ptr_array_extend(get_clusters(table, &key), parts->pdata[i], NULL, NULL);
	}
}

static void attribute_package(struct function_weight_table *scratch, struct cluster_group *group,
			      GHashTable *loops)
{
	g_autoptr(GArray) durations = clusters_merge_durations(group->clusters, loops);

	group->key.culprit = attribution_find_package_entry(scratch, profile_from_array(durations),
							    group->key.package);
}

/* Returns a hash of the application's functions on the hot path, and of the lines at which they
 * call towards the culprit; or 0 if it has none. */
static uint64_t hash_call_path(struct function_weight_table *scratch,
			       const struct cluster_group *group, GHashTable *loops)
{
	g_autoptr(GArray) durations = clusters_merge_durations(group->clusters, loops);
	g_autoptr(GArray) path = hot_path_find(scratch, profile_from_array(durations));
	uint64_t hash = 0;

	for (guint i = 0; i < path->len; i++) {
		const struct frame_info *frame = g_array_index(path, struct frame_share, i).frame;
		uint64_t line = frame->owner == group->key.culprit ? 0 : frame->stack->line;

		if (frame->function->origin == ORIGIN_APP)
			hash = (hash ^ (line << 32 | (frame->stack->function->id + 1))) *
			       0x100000001b3;
	}
	return hash;
}

static bool has_template(const struct cluster_group *group)
{
	return label_set_find(group->key.labels, LABEL_ROUTE);
}

struct request_joiner {
	struct function_weight_table *scratch;
	GHashTable *loops;
	GHashTable *first_by_path; /* the first group with a request, by make_path_key() */
};

static bool can_join(const struct cluster_group *group)
{
	return group->key.is_over_budget && !group->key.is_pause;
}

static struct group_key make_path_key(const struct request_joiner *joiner,
				      const struct cluster_group *group)
{
	struct group_key key = group->key;

	key.labels = NULL;
	key.call_path = hash_call_path(joiner->scratch, group, joiner->loops);
	return key;
}

/* A template separates, and so does any request where there is no application code: then only it
 * tells what to edit. */
static const struct cluster_group *find_destination_with_request(struct request_joiner *joiner,
								 const struct cluster_group *group)
{
	if (!can_join(group))
		return group;
	struct group_key path = make_path_key(joiner, group);
	const struct cluster_group *first = g_hash_table_lookup(joiner->first_by_path, &path);

	if (first)
		return path.call_path && !has_template(group) && !has_template(first) ? first
										      : group;
	g_hash_table_insert(joiner->first_by_path, g_memdup2(&path, sizeof(path)), (void *)group);
	return group;
}

static const struct cluster_group *
find_destination_without_request(struct request_joiner *joiner, const struct cluster_group *group)
{
	if (!can_join(group) || !g_hash_table_size(joiner->first_by_path))
		return group;
	struct group_key path = make_path_key(joiner, group);

	return g_hash_table_lookup(joiner->first_by_path, &path) ?: group;
}

static void join_group(struct group_table *table, const struct cluster_group *group,
		       const struct cluster_group *destination)
{
	g_ptr_array_extend(get_clusters(table, &destination->key), group->clusters, NULL, NULL);
}

/* Paths that reach one culprit through the same application code, such as a middleware before the
 * router, are the same work. Runs without a request join such a group too. */
static GPtrArray *join_requests(struct function_weight_table *scratch, const GPtrArray *groups,
				GHashTable *loops)
{
	g_autoptr(GHashTable) first_by_path =
		g_hash_table_new_full(hash_key, equal_keys, g_free, NULL);
	struct request_joiner joiner = {scratch, loops, first_by_path};
	struct group_table joined = new_table();

	for (guint i = 0; i < groups->len; i++) {
		const struct cluster_group *group = groups->pdata[i];

		if (group->key.labels)
			join_group(&joined, group, find_destination_with_request(&joiner, group));
	}
	for (guint i = 0; i < groups->len; i++) {
		const struct cluster_group *group = groups->pdata[i];

		if (!group->key.labels)
			join_group(&joined, group,
				   find_destination_without_request(&joiner, group));
	}
	g_hash_table_unref(joined.by_key);
	return joined.groups;
}

GPtrArray *hotspot_groups_build(struct function_weight_table *scratch, const GPtrArray *clusters,
				GHashTable *loops)
{
	struct group_table coarse = new_table(), split = new_table();
	g_autoptr(GHashTable) run_counts = count_runs_by_labels(clusters);

	for (guint i = 0; i < clusters->len; i++) {
		const struct run_cluster *cluster = clusters->pdata[i];
		struct group_key key = make_key(cluster, loops, run_counts);

		g_ptr_array_add(
			get_clusters(needs_splitting(&cluster->key) ? &coarse : &split, &key),
			clusters->pdata[i]);
	}
	for (guint i = 0; i < coarse.groups->len; i++)
		add_split_groups(&split, scratch, coarse.groups->pdata[i], loops);
	GPtrArray *groups = join_requests(scratch, split.groups, loops);

	clear_table(&coarse);
	clear_table(&split);
	for (guint i = 0; i < groups->len; i++)
		if (((struct cluster_group *)groups->pdata[i])->key.package)
			attribute_package(scratch, groups->pdata[i], loops);
	return groups;
}
