#include "runtime/submit_stack_cache.h"

#include "runtime/libuv.h"
#include "runtime/symbolizer.h"

enum { MAX_REQUESTS = 16384 };

/* Whether a zlib frame lies between the leaf and the innermost frame of the program. */
static bool is_zlib_submission(const struct stack *stack)
{
	for (; stack && !function_is_program_code(stack->function); stack = stack->caller)
		if (!g_strcmp0(stack->function->file, "node:zlib") ||
		    strstr(stack->function->name, "CompressionStream"))
			return true;
	return false;
}

static bool has_program_frame(const struct stack *stack)
{
	while (stack && !function_is_program_code(stack->function))
		stack = stack->caller;
	return stack;
}

static const struct stack *find_inherited_stack(struct submit_stack_cache *cache,
						const struct pool_task *task,
						const struct stack *stack)
{
	if (task->fs_type >= 0) {
		struct file_operation operation = libuv_get_file_operation(task->fs_type);
		void *descriptor = GINT_TO_POINTER(task->fd);
		const struct stack *opener =
			operation.has_descriptor
				? g_hash_table_lookup(cache->by_descriptor, descriptor)
				: NULL;

		if (operation.closes)
			g_hash_table_remove(cache->by_descriptor, descriptor);
		return opener;
	}
	const struct stack *previous =
		g_hash_table_lookup(cache->by_request, GSIZE_TO_POINTER(task->address));

	/* Only a stream queues the same request again. Otherwise the address was reused. */
	return is_zlib_submission(stack) && is_zlib_submission(previous) ? previous : NULL;
}

const struct stack *submit_stack_cache_resolve(struct submit_stack_cache *cache,
					       const struct pool_task *task,
					       const struct stack *stack)
{
	if (!cache->by_request) {
		cache->by_request = g_hash_table_new(NULL, NULL);
		cache->by_descriptor = g_hash_table_new(NULL, NULL);
	}
	const struct stack *previous = find_inherited_stack(cache, task, stack);

	if (previous && !has_program_frame(stack))
		stack = previous;
	if (g_hash_table_size(cache->by_request) >= MAX_REQUESTS)
		g_hash_table_remove_all(cache->by_request);
	if (task->fs_type == FS_TYPE_OPEN || task->fs_type == FS_TYPE_NONE)
		g_hash_table_insert(cache->by_request, GSIZE_TO_POINTER(task->address),
				    (void *)stack);
	return stack;
}

void submit_stack_cache_add_descriptor(struct submit_stack_cache *cache,
				       const struct pool_task *task)
{
	void *stack = NULL;

	if (!cache->by_request)
		return;
	g_hash_table_steal_extended(cache->by_request, GSIZE_TO_POINTER(task->address), NULL,
				    &stack);
	g_hash_table_insert(cache->by_descriptor, GINT_TO_POINTER(task->fd), stack);
}

void submit_stack_cache_remove_descriptor(struct submit_stack_cache *cache, int fd)
{
	if (cache->by_descriptor)
		g_hash_table_remove(cache->by_descriptor, GINT_TO_POINTER(fd));
}

static gboolean is_file_request(void *address, void *stack, void *unused)
{
	return !is_zlib_submission(stack);
}

/* An open whose end was not observed goes too, since a later one can reuse its address. */
void submit_stack_cache_remove_descriptors(struct submit_stack_cache *cache)
{
	if (!cache->by_request)
		return;
	g_hash_table_remove_all(cache->by_descriptor);
	g_hash_table_foreach_remove(cache->by_request, is_file_request, NULL);
}

void submit_stack_cache_clear(struct submit_stack_cache *cache)
{
	g_clear_pointer(&cache->by_request, g_hash_table_unref);
	g_clear_pointer(&cache->by_descriptor, g_hash_table_unref);
}
