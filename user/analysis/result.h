/* The answer, as every report reads it. A result can be built at any moment of a capture, changes
 * nothing in the analyzer, and is valid until the analyzer's next event. */
#pragma once

#include "analysis/analyzer.h"
#include "analysis/hot_path.h"
#include "analysis/place.h"

enum status {
	STATUS_HEALTHY,
	STATUS_BLOCKED,
	STATUS_SATURATED,
	STATUS_POOL_STARVED,
	STATUS_CPU_STARVED,
	STATUS_STOPPED,
	STATUS_COUNT
};

/* Its figures include the open turn. */
struct loop_summary {
	const struct thread_state *thread;
	struct histogram turns;
	struct loop_totals totals;
	struct start_up start_up;
	uint64_t longest_turn_ns;
	uint64_t busy_ns, observed_ns;
	uint64_t open_stall_ns;
	double utilization;
	bool is_job_runner; /* it only takes jobs from a queue, so its long turns are not stalls */
};

struct process_share {
	uint32_t pid;
	uint64_t run_count, total_ns;
};

struct request_share {
	const struct label_set *labels;
	uint64_t run_count, total_ns;
};

struct hotspot {
	guint index;
	const struct thread_state *thread;   /* the one with the most time */
	const struct function_info *culprit; /* or NULL */
	const char *function;
	const char *file, *package; /* or NULL */
	uint32_t line;
	const char *task; /* the kind of pool task; NULL on a loop */
	enum cause cause;
	enum run_class class;
	bool is_pause;	     /* it blames no function */
	bool is_estimate;    /* its runs were sampled, not each timed */
	bool is_lower_bound; /* no run of it was observed from end to end */

	struct run_stats stats;
	uint64_t run_count; /* an estimate if `is_estimate` */
	struct example example;
	uint32_t flags;		    /* enum frame_flag: those that hold for most of its time */
	GArray *hot_path, *callees; /* struct frame_share */
	GArray *processes;	    /* struct process_share */
	GArray *requests;	    /* struct request_share, most frequent first */
	/* The indivisible call with the most time, if that is not the cause; or NULL. */
	const char *other_call;
	uint64_t other_call_ns; /* in a mean run */

	struct job job;
	struct costs costs; /* for its runtime */
	struct placement placement;
	enum remedy remedy;
	const struct frame_info *remedy_frame; /* the call that is its evidence, or NULL */
	const char *
		dependency_advice; /* how to give the dependency less work, if `is_in_dependency` */
	const struct runtime_advice *runtime_advice; /* for its runtime and loop library */
	bool is_in_dependency; /* most of its time is in code that the user does not edit */
};

/* Time in one stack, for flame graphs. */
struct stack_weight {
	const struct thread_state *thread;
	const struct hotspot *hotspot;	/* NULL if its runs are too small to list */
	const struct stack *stack;	/* a placeholder frame if there was none */
	const struct label_set *labels; /* of its request, or NULL */
	enum cause cause;
	uint64_t ns;
};

struct result {
	enum status status;
	struct costs costs;
	struct begin_event begin;
	struct tick_event tick;
	uint64_t begin_ns, now_ns, duration_ns;
	const GPtrArray *threads; /* struct thread_state */
	const GPtrArray *notes;
	const GPtrArray *finished_clusters; /* struct run_cluster, without open turns and tasks */
	const char *function_filter, *route_filter; /* or NULL */

	GArray *loops;			/* struct loop_summary, worst first */
	GArray *pools;			/* struct pool_summary */
	GPtrArray *hotspots;		/* worst first */
	GPtrArray *stalls, *long_tasks; /* the longest ones, in order of time */
	GArray *weights;		/* struct stack_weight */
	uint64_t stall_count, longest_stall_ns;
	uint64_t stalled_ns; /* of the loop with the most */
	uint64_t busy_ns;    /* of all loops */

	/* Private. */
	struct run_aggregator open; /* the turns and tasks that have not ended */
	GHashTable *hotspots_by_cluster;
	const struct stack *const *placeholders;
};

void result_init(struct result *result, const struct analyzer *analyzer);
void result_clear(struct result *result);
/* Fails if the result says nothing: no loop was measured, or no stack matches its filter. */
bool result_check(const struct result *result, GError **error);

const char *status_get_name(enum status status);
/* Returns NULL if there is none. */
const struct hotspot *result_find_hotspot(const struct result *result, const struct stall *stall);
/* Returns the interval's stack, or one frame that names its cause. */
const struct stack *result_get_stack(const struct result *result,
				     const struct stack_interval *interval);

static inline bool result_is_filtered(const struct result *result)
{
	return result->function_filter || result->route_filter;
}

static inline const struct loop_summary *result_get_loop(const struct result *result, guint index)
{
	return &g_array_index(result->loops, struct loop_summary, index);
}

static inline const struct pool_summary *result_get_pool(const struct result *result, guint index)
{
	return &g_array_index(result->pools, struct pool_summary, index);
}

static inline const struct stack_weight *result_get_weight(const struct result *result, guint index)
{
	return &g_array_index(result->weights, struct stack_weight, index);
}

static inline uint64_t hotspot_get_typical_ns(const struct hotspot *hotspot)
{
	return histogram_get_percentile(&hotspot->stats.lengths.wall, 50);
}
