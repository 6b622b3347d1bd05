#include "analysis/profile.h"

void function_weights_init(struct function_weight_table *table)
{
	table->weights = g_array_new(FALSE, TRUE, sizeof(struct function_weight));
	table->indexes = g_array_new(FALSE, TRUE, sizeof(guint));
}

void function_weights_clear(struct function_weight_table *table)
{
	g_array_unref(table->weights);
	g_array_unref(table->indexes);
}

void function_weights_reset(struct function_weight_table *table)
{
	for (guint i = 0; i < table->weights->len; i++)
		g_array_index(table->indexes, guint,
			      function_weights_get(table, i)->function->function->id) = 0;
	g_array_set_size(table->weights, 0);
}

struct function_weight *function_weights_find(const struct function_weight_table *table,
					      const struct function_info *function)
{
	uint32_t id = function->function->id;
	guint index = id < table->indexes->len ? g_array_index(table->indexes, guint, id) : 0;

	return index ? function_weights_get(table, index - 1) : NULL;
}

static struct function_weight *insert_function(struct function_weight_table *table,
					       const struct function_info *function)
{
	uint32_t id = function->function->id;

	if (id >= table->indexes->len)
		g_array_set_size(table->indexes, id + 1);
	g_array_append_val(table->weights, ((struct function_weight){.function = function}));
	g_array_index(table->indexes, guint, id) = table->weights->len;
	return function_weights_get(table, table->weights->len - 1);
}

void function_weights_add(struct function_weight_table *table, const struct function_info *function,
			  const struct frame_info *frame, const struct stack_duration *duration)
{
	struct function_weight *weight =
		function_weights_find(table, function) ?: insert_function(table, function);

	if (weight->last_added == duration)
		return;
	weight->last_added = duration;
	weight->inclusive_ns += duration->ns;
	weight->depth_sum += (double)frame->depth * (double)duration->ns;
	if (duration->ns >= weight->longest_ns) {
		weight->longest_ns = duration->ns;
		weight->frame = frame;
	}
}

uint64_t profile_sum_ns(struct profile profile)
{
	uint64_t total_ns = 0;

	for (guint i = 0; i < profile.count; i++)
		total_ns += profile.durations[i].ns;
	return total_ns;
}
