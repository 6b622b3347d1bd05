#include "analysis/run_aggregator.h"

enum { MAX_INTERVAL_COUNT = 96 };

static guint hash_key(const void *data)
{
	const struct cluster_key *key = data;

	return ((g_direct_hash(key->culprit) * 31 + g_direct_hash(key->labels)) * 31 +
		key->thread->id) *
		       31 +
	       g_direct_hash(key->task) + key->line * 61 + key->cause;
}

static gboolean equal_keys(const void *first, const void *second)
{
	const struct cluster_key *a = first, *b = second;

	return a->thread == b->thread && a->culprit == b->culprit && a->labels == b->labels &&
	       a->task == b->task && a->line == b->line && a->cause == b->cause &&
	       a->class == b->class && a->is_pause == b->is_pause;
}

static void free_cluster(void *data)
{
	struct run_cluster *cluster = data;

	run_stats_clear(&cluster->stats);
	g_array_unref(cluster->durations);
	g_hash_table_unref(cluster->indexes);
	g_free(cluster);
}

static void free_stall(void *data)
{
	struct stall *stall = data;

	g_free(stall->intervals);
	g_free(stall);
}

void aggregator_init(struct run_aggregator *aggregator)
{
	*aggregator =
		(struct run_aggregator){.clusters_by_key = g_hash_table_new(hash_key, equal_keys),
					.clusters = g_ptr_array_new_with_free_func(free_cluster),
					.stalls = g_ptr_array_new_with_free_func(free_stall),
					.long_tasks = g_ptr_array_new_with_free_func(free_stall)};
}

void aggregator_clear(struct run_aggregator *aggregator)
{
	g_hash_table_unref(aggregator->clusters_by_key);
	g_ptr_array_unref(aggregator->clusters);
	g_ptr_array_unref(aggregator->stalls);
	g_ptr_array_unref(aggregator->long_tasks);
}

static bool is_same_stack(const struct stack_duration *a, const struct stack_duration *b)
{
	return a->leaf == b->leaf && a->call == b->call && a->cause == b->cause &&
	       a->is_leaf_imprecise == b->is_leaf_imprecise;
}

static void add_duration(struct run_cluster *cluster, const struct stack_duration *duration)
{
	uintptr_t digest = (uintptr_t)duration->leaf * 61 + (uintptr_t)duration->call +
			   2 * duration->cause + duration->is_leaf_imprecise;

	/* A collision moves on to the next digest. */
	for (guint index;
	     (index = GPOINTER_TO_UINT(g_hash_table_lookup(cluster->indexes, (void *)digest)));
	     digest++) {
		struct stack_duration *known =
			&g_array_index(cluster->durations, struct stack_duration, index - 1);

		if (is_same_stack(known, duration)) {
			known->ns += duration->ns;
			return;
		}
	}
	g_array_append_vals(cluster->durations, duration, 1);
	g_hash_table_insert(cluster->indexes, (void *)digest,
			    GUINT_TO_POINTER(cluster->durations->len));
}

struct run_cluster *aggregator_add_profile(struct run_aggregator *aggregator,
					   const struct cluster_key *key, struct profile profile)
{
	struct run_cluster *cluster = g_hash_table_lookup(aggregator->clusters_by_key, key);

	if (!cluster) {
		cluster = g_new0(struct run_cluster, 1);
		cluster->key = *key;
		cluster->durations = g_array_new(FALSE, FALSE, sizeof(struct stack_duration));
		cluster->indexes = g_hash_table_new(NULL, NULL);
		g_hash_table_add(aggregator->clusters_by_key, cluster);
		g_ptr_array_add(aggregator->clusters, cluster);
	}
	for (guint i = 0; i < profile.count; i++)
		add_duration(cluster, &profile.durations[i]);
	return cluster;
}

static int compare_by_length(const void *first, const void *second)
{
	const struct stall *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->ns < b->ns) - (a->ns > b->ns);
}

void aggregator_keep_longest(GPtrArray *stalls)
{
	g_ptr_array_sort(stalls, compare_by_length);
	g_ptr_array_set_size(stalls, (int)MIN(stalls->len, MAX_STALL_COUNT));
}

/* A duration that is too short to display joins the one after it. */
static void set_intervals(struct stall *stall, struct profile profile)
{
	struct stack_interval intervals[MAX_INTERVAL_COUNT];
	uint64_t min_ns = stall->ns / (MAX_INTERVAL_COUNT - 1), pending_ns = 0;
	guint count = 0;

	for (guint i = 0; i < profile.count; i++) {
		const struct stack_duration *duration = &profile.durations[i];
		const struct stack *stack = duration->leaf ? duration->leaf->stack : NULL;

		pending_ns += duration->ns;
		if (pending_ns <= min_ns && i + 1 < profile.count)
			continue;
		if (!count || (count < MAX_INTERVAL_COUNT && intervals[count - 1].stack != stack))
			intervals[count++] = (struct stack_interval){stack, duration->cause};
		intervals[count - 1].ns += pending_ns;
		pending_ns = 0;
	}
	stall->interval_count = count;
	stall->intervals = g_memdup2(intervals, count * sizeof(*intervals));
}

void aggregator_add_stall(struct run_aggregator *aggregator, const struct stall *stall,
			  struct profile profile)
{
	GPtrArray *stalls =
		stall->thread->identity.is_pool ? aggregator->long_tasks : aggregator->stalls;
	struct stall *copy = g_memdup2(stall, sizeof(*stall));

	set_intervals(copy, profile);
	if (stalls->len >= MAX_STALL_COUNT + MAX_STALL_COUNT / 2)
		aggregator_keep_longest(stalls);
	g_ptr_array_add(stalls, copy);
}
