/* Assigns ids from 1 to interned objects, in order of first use, for formats that refer to them by
 * id. NULL has id 0. */
#pragma once

#include "model/stack_table.h"

#include <glib.h>

struct id_table {
	GHashTable *ids;
	GPtrArray *items; /* id 1 is first */
};

/* A frame comes after its callers, and after its shown function. */
struct stack_ids {
	struct id_table functions, frames;
};

void id_table_init(struct id_table *table);
void id_table_clear(struct id_table *table);
uint32_t id_table_get_id(struct id_table *table, const void *item);

void stack_ids_init(struct stack_ids *table);
void stack_ids_clear(struct stack_ids *table);
uint32_t stack_ids_get_id(struct stack_ids *table, const struct stack *stack);
