#include "analysis/loop_library.h"

#include "rules/runtime_advice.h"

/* Returns the row of the outermost frame that has one, or NULL. `cache` holds each file's row. */
static const struct runtime_advice *find_in_stack(const struct stack *stack, GHashTable *cache)
{
	void *outermost = NULL;

	for (; stack; stack = stack->caller) {
		const char *file = stack->function->file;
		void *advice;

		if (!g_hash_table_lookup_extended(cache, file, NULL, &advice)) {
			advice = (void *)runtime_advice_find_by_file(file);
			g_hash_table_insert(cache, (void *)file, advice);
		}
		outermost = advice ?: outermost;
	}
	return outermost;
}

/* A greenlet's stack need not show its library, so all stacks of the process count, and the longest
 * that shows one decides. */
static const struct runtime_advice *
find_in_process(const struct result *result, const struct thread_state *thread, GHashTable *cache)
{
	const struct runtime_advice *found = runtime_advice_find_generic(thread->identity.runtime);
	uint64_t longest_ns = 0;

	if (found == runtime_advice_find(thread->identity.runtime))
		return found;
	found = runtime_advice_find_by_file(
			label_set_find(thread->identity.labels, LABEL_LOOP_MODULE))
			?: found;
	for (guint i = 0; i < result->weights->len; i++) {
		const struct stack_weight *weight = result_get_weight(result, i);

		if (weight->thread->pid != thread->pid || weight->ns <= longest_ns)
			continue;
		const struct runtime_advice *advice = find_in_stack(weight->stack, cache);

		if (advice) {
			found = advice;
			longest_ns = weight->ns;
		}
	}
	return found;
}

void loop_library_assign_advice(struct result *result)
{
	g_autoptr(GHashTable) cache = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < result->hotspots->len; i++) {
		struct hotspot *hotspot = result->hotspots->pdata[i];

		hotspot->runtime_advice = find_in_process(result, hotspot->thread, cache);
	}
}
