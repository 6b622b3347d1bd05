#include "model/id_table.h"

void id_table_init(struct id_table *table)
{
	*table = (struct id_table){g_hash_table_new(NULL, NULL), g_ptr_array_new()};
}

void id_table_clear(struct id_table *table)
{
	g_hash_table_unref(table->ids);
	g_ptr_array_unref(table->items);
}

uint32_t id_table_get_id(struct id_table *table, const void *item)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->ids, item));

	if (id || !item)
		return id;
	g_ptr_array_add(table->items, (void *)item);
	g_hash_table_insert(table->ids, (void *)item, GUINT_TO_POINTER(table->items->len));
	return table->items->len;
}

void stack_ids_init(struct stack_ids *table)
{
	id_table_init(&table->functions);
	id_table_init(&table->frames);
}

void stack_ids_clear(struct stack_ids *table)
{
	id_table_clear(&table->functions);
	id_table_clear(&table->frames);
}

uint32_t stack_ids_get_id(struct stack_ids *table, const struct stack *stack)
{
	if (stack && !g_hash_table_contains(table->frames.ids, stack)) {
		stack_ids_get_id(table, stack->caller);
		id_table_get_id(&table->functions, stack_get_shown_function(stack));
	}
	return id_table_get_id(&table->frames, stack);
}
