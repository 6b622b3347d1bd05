/* Caches the function and line of each position. Between a sample and its symbolization, a class
 * can be unloaded and one of the same shape loaded at its address, so this also validates them. */
#pragma once

#include "runtime/hotspot/hotspot_method.h"

/* `unload_count` is that of the sample. */
struct hotspot_name hotspot_names_find(struct hotspot_vm *vm, struct stack_table *stacks,
				       const struct hotspot_position *position,
				       uint32_t unload_count);
