/* Time by stack, and its sums by function. */
#pragma once

#include "analysis/frame_table.h"

struct stack_duration {
	const struct frame_info *leaf;	  /* NULL for time without a stack */
	const struct blocking_call *call; /* NULL unless the thread was asleep */
	enum cause cause;
	bool is_leaf_imprecise;
	uint64_t ns;
};

/* The stacks of one run or of many. It does not own them. */
struct profile {
	const struct stack_duration *durations;
	guint count;
};

struct function_weight {
	const struct function_info *function;
	uint64_t inclusive_ns;
	uint64_t deepest_ns; /* in which it is the deepest of a set of functions */
	double depth_sum;    /* of depth times duration */

	const struct frame_info *frame; /* in its longest stack */
	uint64_t longest_ns;
	const struct stack_duration *last_added;
};

/* Scratch space, which is reused so that a run costs no allocation. */
struct function_weight_table {
	GArray *weights; /* struct function_weight, in order of first use */
	GArray *indexes; /* by function id: an index into `weights` plus 1, or 0 */
};

void function_weights_init(struct function_weight_table *table);
void function_weights_clear(struct function_weight_table *table);
void function_weights_reset(struct function_weight_table *table);
/* Adds `duration` to `function`, at most once however often the stack contains it. */
void function_weights_add(struct function_weight_table *table, const struct function_info *function,
			  const struct frame_info *frame, const struct stack_duration *duration);
/* Returns NULL if nothing was added for `function`. The next addition invalidates the result. */
struct function_weight *function_weights_find(const struct function_weight_table *table,
					      const struct function_info *function);

uint64_t profile_sum_ns(struct profile profile);

static inline struct profile profile_from_array(const GArray *durations)
{
	return (struct profile){(const struct stack_duration *)durations->data, durations->len};
}

static inline struct function_weight *
function_weights_get(const struct function_weight_table *table, guint index)
{
	return &g_array_index(table->weights, struct function_weight, index);
}
