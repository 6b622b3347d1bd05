/* One executable image of a profiled process: its address space and its runtime. An exec needs a
 * new one. The capture reaches the runtimes only through these functions. */
#pragma once

#include "bpf/abi/raw_context.h"
#include "runtime/libuv.h"
#include "runtime/runtime.h"
#include "runtime/symbolizer.h"
#include "symbols/address_space.h"
#include "symbols/perf_map.h"

struct target_process {
	struct symbolizer *symbolizer;
	struct address_space space;
	const struct module *executable; /* or NULL */
	struct libuv libuv;
	struct perf_map perf_map;

	const struct runtime_ops *runtime;   /* never NULL */
	const struct module *runtime_module; /* NULL for a native process */
	void *runtime_state;		     /* NULL for a native process or an unsupported build */
	bool has_unread_code;		     /* it has a managed runtime that is not supported */
	const char *runtime_name;
	char *version; /* or NULL */

	bool is_forked;			/* it has not executed a program since its fork */
	char *directory;		/* the working directory */
	const struct label_set *labels; /* of each of its threads */
};

/* A runtime's cache of one thread's functions. The caller zeroes it, and keeps it per thread. */
struct symbol_cache {
	void *data;
	GDestroyNotify free;
};

/* A symbolized struct raw_context. All zero is empty. */
struct step_context {
	GArray *async_callers; /* struct symbolized_frame */
	const struct label_set *labels;
};

struct symbolized_stack {
	const struct stack *stack;
	bool is_leaf_imprecise;
};

struct target_process *target_process_open(struct symbolizer *symbolizer, uint32_t pid,
					   GError **error);
void target_process_free(struct target_process *process);

/* The label applies to the threads that are reported from now on. */
void target_process_add_label(struct target_process *process, const char *key, const char *value);
/* Repeats the detection, because a process that has just executed is still loading libraries. */
void target_process_refresh(struct target_process *process);
/* Whether the runtime is known to be completely mapped, so that its probes can be attached. */
bool target_process_is_fully_loaded(const struct target_process *process);

static inline bool target_process_has_flag(const struct target_process *process,
					   enum runtime_flag flag)
{
	return process->runtime->flags & flag;
}

static inline bool target_process_has_managed_pools(const struct target_process *process)
{
	return process->runtime_state && process->runtime->find_pool;
}

/* Adds each struct module that `process` refers to to `set`. */
void target_process_list_modules(const struct target_process *process, GHashTable *set);
/* Returns why this kind of program has no loop to measure, or NULL. */
const char *target_process_get_no_loop_reason(const struct target_process *process);
struct runtime_config target_process_get_config(const struct target_process *process);
/* Returns sites in `runtime_module`, or NULL if the runtime has none. */
const struct uprobe_site *
target_process_list_callback_uprobes(const struct target_process *process);

/* Returns a set of enum thread_flag. */
uint32_t target_process_classify_thread(const struct target_process *process,
					const struct thread_info *thread);
/* Whether the thread belongs to libuv's pool. `tls` is the thread pointer. */
bool target_process_is_libuv_thread(const struct target_process *process, uint64_t tls);
/* See runtime_ops.find_pool() and read_pool_queue(). */
enum pool_membership target_process_find_pool(const struct target_process *process,
					      struct runtime_thread_state *state,
					      struct runtime_pool *pool);
bool target_process_read_pool_queue(const struct target_process *process,
				    struct runtime_pool *pool);
/* Sets the fields of `state` that can be found now. */
void target_process_find_thread_state(struct target_process *process, uint64_t tls, uint64_t sp,
				      struct runtime_thread_state *state);
/* Whether a blocked thread is inside a callback, as opposed to its loop's own wait. */
bool target_process_is_in_callback(struct target_process *process,
				   const struct runtime_thread_state *state);

struct heap_usage target_process_read_heap_usage(const struct target_process *process,
						 const struct runtime_thread_state *state);

/* Unwinds a thread that is blocked with these registers. `context` can be NULL. */
void target_process_unwind(const struct target_process *process,
			   const struct runtime_thread_state *state, uint64_t pc, uint64_t sp,
			   uint64_t fp, struct raw_stack *stack, struct raw_context *context);
/* Replaces the contents of `context`. */
void target_process_symbolize_context(struct target_process *process, struct symbol_cache *cache,
				      const struct raw_context *raw, uint64_t now_ns,
				      struct step_context *context);
/* `async_callers` is from the context of the stack's step, or NULL. */
struct symbolized_stack target_process_symbolize(struct target_process *process,
						 struct symbol_cache *cache,
						 const struct raw_stack *raw,
						 const GArray *async_callers, uint64_t now_ns);

void step_context_clear(struct step_context *context);
void symbol_cache_clear(struct symbol_cache *cache);
