/* The table of managed runtimes. */
#include "runtime/runtime.h"

#include "runtime/target_process.h"

static const struct runtime_ops *const runtimes[] = {
#define RUNTIME(id, name) &name##_runtime_ops,
#include "bpf/abi/runtimes.def"
#undef RUNTIME
};

const struct runtime_ops *runtime_detect(const struct target_process *process,
					 const struct mapping **mapping)
{
	for (size_t row = 0; row < G_N_ELEMENTS(runtimes); row++) {
		for (guint i = 0; i < process->space.mappings->len; i++) {
			*mapping = address_space_get_mapping(&process->space, i);
			if ((*mapping)->module && runtimes[row]->detect(process, *mapping))
				return runtimes[row];
		}
	}
	return NULL;
}

static void *collect_symbol_prefixes(void *unused)
{
	GPtrArray *prefixes = g_ptr_array_new();

	g_ptr_array_add(prefixes, LIBUV_SYMBOL_PREFIX);
	for (size_t row = 0; row < G_N_ELEMENTS(runtimes); row++)
		for (const char *const *prefix = runtimes[row]->symbol_prefixes; *prefix; prefix++)
			g_ptr_array_add(prefixes, (void *)*prefix);
	g_ptr_array_add(prefixes, NULL);
	return g_ptr_array_free(prefixes, FALSE);
}

const char *const *runtime_get_symbol_prefixes(void)
{
	static GOnce once = G_ONCE_INIT;

	return g_once(&once, collect_symbol_prefixes, NULL);
}
