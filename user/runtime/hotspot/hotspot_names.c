#include "runtime/hotspot/hotspot_names.h"

#include "runtime/hotspot/hotspot_heap.h"
#include "symbols/remote_memory.h"

enum { MAX_CACHED_NAMES = 50000 };

struct cached_name {
	struct hotspot_method method; /* differs if an agent has redefined the class */
	struct hotspot_name name;
	uint32_t first_unload_count; /* the VM's, when the name was first read at this address */
	/* The class was loaded for as long as the VM had this count. An unloaded one can still be
	 * readable, so this is -1 unless the count at the read was that of the sample. */
	int64_t live_unload_count;
};

static const struct cached_name *get_cached_name(struct hotspot_vm *vm, struct stack_table *stacks,
						 const struct hotspot_position *position,
						 uint32_t unload_count)
{
	void *key = (void *)(position->method.bytecodes + (uint64_t)position->bytecode_index);
	struct cached_name *cached = g_hash_table_lookup(vm->names, key);

	if (cached && cached->live_unload_count == unload_count && cached->name.function &&
	    !memcmp(&cached->method, &position->method, sizeof(cached->method)))
		return cached;
	struct cached_name current = {position->method,
				      hotspot_method_read_name(vm, stacks, position)};

	/* The count must be more recent than the name, so it bypasses the VM's cache. */
	uint32_t current_count =
		(uint32_t)remote_memory_read_word(vm->memory_fd, vm->unload_count_address);

	current.first_unload_count = cached && cached->name.function == current.name.function
					     ? cached->first_unload_count
					     : current_count;
	current.live_unload_count = current_count == unload_count ? (int64_t)current_count : -1;
	if (g_hash_table_size(vm->names) >= MAX_CACHED_NAMES)
		g_hash_table_remove_all(vm->names);
	cached = g_memdup2(&current, sizeof(current));
	g_hash_table_insert(vm->names, key, cached);
	return cached;
}

struct hotspot_name hotspot_names_find(struct hotspot_vm *vm, struct stack_table *stacks,
				       const struct hotspot_position *position,
				       uint32_t unload_count)
{
	const struct cached_name *cached = get_cached_name(vm, stacks, position, unload_count);

	/* Compiled code has been validated by its compile id. A class of a built-in loader is never
	 * unloaded, nor is it a copy of one that is. */
	if (cached->first_unload_count <= unload_count || !position->is_interpreted ||
	    hotspot_heap_has_builtin_loader(vm, position->method.class))
		return cached->name;
	return (struct hotspot_name){0};
}
