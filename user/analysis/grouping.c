#include "analysis/grouping.h"

#include "analysis/parameters.h"

#include <math.h>

/* A function or a cause, with its share of a cluster's time. Causes take the lowest ids. */
struct feature {
	guint id;
	double share;
};

struct member {
	const struct run_cluster *cluster;
	GArray *features;
	guint culprit_id; /* the feature that its own samples blame */
};

/* Sums over the members of one group, for one feature. */
struct feature_stats {
	double run_count, sample_count; /* of the members in which it is present */
	double hit_count;		/* of those samples, how many show it */
	double stray_hit_count;		/* in the other members */
	bool is_dominant;		/* it takes at least half of some member's time */
	bool is_used;
	guint component; /* for a culprit: the index of a member that blames it, plus 1 */
};

struct splitter {
	GArray *stats; /* by feature id; all zero between two steps */
	GArray *used_ids;
	GPtrArray *pending, *groups;
};

static guint get_function_id(const struct function_info *function)
{
	return CAUSE_COUNT + function->function->id;
}

static bool is_present(const struct feature *feature)
{
	return feature->share >= parameters.negligible_share;
}

/* Whether steps are seen as a chain depends on counters that a young capture may lack. */
static void add_cause_features(GArray *features, const struct cause_durations *durations)
{
	uint64_t cause_ns[CAUSE_COUNT] = {[CAUSE_GC] = durations->requested_gc_ns};

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (!cause_has_flag(cause, CAUSE_IS_EXTERNAL))
			cause_ns[cause_has_flag(cause, CAUSE_IS_CHAIN) ? CAUSE_CPU : cause] +=
				durations->cause_ns[cause];
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		struct feature feature = {cause,
					  compute_ratio(cause_ns[cause], durations->total_ns)};

		if (cause_ns[cause])
			g_array_append_val(features, feature);
	}
}

static struct member *new_member(struct function_weight_table *scratch,
				 const struct run_cluster *cluster)
{
	struct profile profile = profile_from_array(cluster->durations);
	struct member member = {cluster, g_array_new(FALSE, FALSE, sizeof(struct feature)),
				cluster->key.culprit ? get_function_id(cluster->key.culprit)
						     : CAUSE_UNKNOWN};

	add_cause_features(member.features, &cluster->stats.durations);
	function_weights_reset(scratch);
	for (guint i = 0; i < profile.count; i++)
		for (const struct frame_info *frame = profile.durations[i].leaf; frame;
		     frame = frame->caller)
			if (!frame->is_recursive && !is_system_code(frame->function))
				function_weights_add(scratch, frame->function, frame,
						     &profile.durations[i]);
	for (guint i = 0; i < scratch->weights->len; i++) {
		const struct function_weight *weight = function_weights_get(scratch, i);
		struct feature feature = {
			get_function_id(weight->function),
			compute_ratio(weight->inclusive_ns, cluster->stats.durations.total_ns)};

		g_array_append_val(member.features, feature);
	}
	return g_memdup2(&member, sizeof(member));
}

static void free_member(void *data)
{
	struct member *member = data;

	g_array_unref(member->features);
	g_free(member);
}

static struct feature_stats *get_stats(struct splitter *splitter, guint id)
{
	if (id >= splitter->stats->len)
		g_array_set_size(splitter->stats, id + 1);
	struct feature_stats *stats = &g_array_index(splitter->stats, struct feature_stats, id);

	if (!stats->is_used)
		g_array_append_val(splitter->used_ids, id);
	stats->is_used = true;
	return stats;
}

static void reset_stats(struct splitter *splitter)
{
	for (guint i = 0; i < splitter->used_ids->len; i++)
		g_array_index(splitter->stats, struct feature_stats,
			      g_array_index(splitter->used_ids, guint, i)) =
			(struct feature_stats){0};
	g_array_set_size(splitter->used_ids, 0);
}

static guint find_root(guint *parents, guint index)
{
	while (parents[index] != index)
		index = parents[index] = parents[parents[index]];
	return index;
}

/* Two members are connected if the culprit of one is present in the other. Returns the number of
 * connected components, and sets each member's entry in `parts` to a representative of its own. */
static guint find_components(struct splitter *splitter, const GPtrArray *group, guint *parts)
{
	guint component_count = 0;

	for (guint i = 0; i < group->len; i++) {
		struct feature_stats *stats =
			get_stats(splitter, ((const struct member *)group->pdata[i])->culprit_id);

		stats->component = stats->component ?: i + 1;
		parts[i] = stats->component - 1;
	}
	for (guint i = 0; i < group->len; i++) {
		const GArray *features = ((const struct member *)group->pdata[i])->features;

		for (guint j = 0; j < features->len; j++) {
			const struct feature *feature = &g_array_index(features, struct feature, j);
			guint other = get_stats(splitter, feature->id)->component;

			if (other && is_present(feature))
				parts[find_root(parts, i)] = find_root(parts, other - 1);
		}
	}
	for (guint i = 0; i < group->len; i++) {
		parts[i] = find_root(parts, i);
		component_count += parts[i] == i;
	}
	reset_stats(splitter);
	return component_count;
}

/* Returns the negative log-likelihood of `hit_count` hits in `count` trials, at the best-fit rate.
 */
static double compute_entropy(double hit_count, double count)
{
	double miss_count = count - hit_count;

	if (hit_count <= 0 || miss_count <= 0)
		return 0;
	return hit_count * log(count / hit_count) + miss_count * log(count / miss_count);
}

/* Returns -log of a bound on the probability that, at one rate for all runs, some subset of that
 * size would lack the feature. The last term pays for choosing the subset after the fact. */
static double compute_evidence(const struct feature_stats *stats, const struct feature_stats *all)
{
	return compute_entropy(stats->hit_count + stats->stray_hit_count, all->sample_count) -
	       compute_entropy(stats->hit_count, stats->sample_count) -
	       compute_entropy(stats->stray_hit_count, all->sample_count - stats->sample_count) -
	       compute_entropy(stats->run_count, all->run_count);
}

static void add_member_stats(struct splitter *splitter, const struct member *member,
			     struct feature_stats *all)
{
	double run_count = (double)member->cluster->stats.run_count;
	double sample_count = (double)member->cluster->stats.sample_count;

	all->run_count += run_count;
	all->sample_count += sample_count;
	for (guint i = 0; i < member->features->len; i++) {
		const struct feature *feature = &g_array_index(member->features, struct feature, i);
		struct feature_stats *stats = get_stats(splitter, feature->id);

		if (!is_present(feature)) {
			stats->stray_hit_count += feature->share * sample_count;
			continue;
		}
		stats->run_count += run_count;
		stats->sample_count += sample_count;
		stats->hit_count += feature->share * sample_count;
		stats->is_dominant |= feature->share >= 0.5;
	}
}

static bool has_feature(const struct member *member, guint id)
{
	for (guint i = 0; i < member->features->len; i++)
		if (g_array_index(member->features, struct feature, i).id == id)
			return is_present(&g_array_index(member->features, struct feature, i));
	return false;
}

/* Looks for a feature that takes at least half of some runs and is absent from the others, beyond
 * chance. If there is one, sets each member's entry in `parts` to whether it has that feature. */
static bool find_split(struct splitter *splitter, const GPtrArray *group, guint *parts)
{
	struct feature_stats all = {0};
	double best_evidence = -log(parameters.split_probability);
	guint best_id = G_MAXUINT;

	for (guint i = 0; i < group->len; i++)
		add_member_stats(splitter, group->pdata[i], &all);
	for (guint i = 0; i < splitter->used_ids->len; i++) {
		guint id = g_array_index(splitter->used_ids, guint, i);
		const struct feature_stats *stats = get_stats(splitter, id);

		if (stats->is_dominant && stats->run_count < all.run_count &&
		    compute_evidence(stats, &all) > best_evidence) {
			best_evidence = compute_evidence(stats, &all);
			best_id = id;
		}
	}
	reset_stats(splitter);
	for (guint i = 0; best_id != G_MAXUINT && i < group->len; i++)
		parts[i] = has_feature(group->pdata[i], best_id);
	return best_id != G_MAXUINT;
}

static void split_group(struct splitter *splitter, const GPtrArray *group)
{
	g_autofree guint *parts = g_new(guint, group->len);
	g_autofree GPtrArray **subgroups = g_new0(GPtrArray *, group->len);

	if (find_components(splitter, group, parts) == 1 && !find_split(splitter, group, parts)) {
		GPtrArray *clusters = g_ptr_array_sized_new(group->len);

		for (guint i = 0; i < group->len; i++)
			g_ptr_array_add(clusters,
					(void *)((struct member *)group->pdata[i])->cluster);
		g_ptr_array_add(splitter->groups, clusters);
		return;
	}
	for (guint i = 0; i < group->len; i++) {
		if (!subgroups[parts[i]])
			g_ptr_array_add(splitter->pending, subgroups[parts[i]] = g_ptr_array_new());
		g_ptr_array_add(subgroups[parts[i]], group->pdata[i]);
	}
}

GPtrArray *grouping_split(struct function_weight_table *scratch, const GPtrArray *clusters)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(free_member);
	g_autoptr(GArray) stats = g_array_new(FALSE, TRUE, sizeof(struct feature_stats));
	g_autoptr(GArray) used_ids = g_array_new(FALSE, FALSE, sizeof(guint));
	g_autoptr(GPtrArray) pending = g_ptr_array_new();
	struct splitter splitter = {
		stats, used_ids, pending,
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};

	for (guint i = 0; i < clusters->len; i++)
		g_ptr_array_add(members, new_member(scratch, clusters->pdata[i]));
	split_group(&splitter, members);
	while (pending->len) {
		g_autoptr(GPtrArray) group = g_ptr_array_steal_index(pending, pending->len - 1);

		split_group(&splitter, group);
	}
	return splitter.groups;
}
