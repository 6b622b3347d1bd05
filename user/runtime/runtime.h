/* The interface that each runtime implements. Code outside user/runtime calls it through
 * target_process.h. docs/architecture.md describes how to add a runtime. */
#pragma once

#include "bpf/abi/runtime_layout.h"
#include "model/event.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mapping;
struct raw_frame;
struct stack_builder;
struct target_process;

/* From `start` up to but excluding `end`. All zero is empty. */
struct address_range {
	uint64_t start, end;
};

static inline bool address_range_contains(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* What the kernel side needs to know about a process. All zero describes a native one. */
struct runtime_config {
	struct runtime_layout layout;
	/* The known waits, by futex address. */
	struct address_range global_lock_futexes; /* the thread waits for the interpreter lock */
	struct address_range pool_idle_futexes;	  /* a pool thread waits for a task */
};

enum runtime_flag {
	/* Every loop waits in epoll, on a descriptor that no other thread waits on. */
	RUNTIME_HAS_PRIVATE_EPOLL_LOOPS = 1 << 0,
	/* A descendant process is measured only if it has a managed runtime too. */
	RUNTIME_IGNORES_NATIVE_CHILDREN = 1 << 1,
	/* The process is fully loaded once its libuv is mapped. */
	RUNTIME_REQUIRES_LIBUV = 1 << 2,
};

struct thread_info {
	const char *name; /* the kernel's comm */
	bool is_main;
	const struct runtime_thread_state *state;
};

/* A thread without any of these is measured if it is observed in a readiness wait. */
enum thread_flag {
	THREAD_IS_MAIN_LOOP = 1 << 0, /* the main thread, and a loop even if it never waits */
	THREAD_IS_WORKER = 1 << 1,    /* another thread with its own instance of the runtime */
	THREAD_IS_INTERNAL = 1 << 2,  /* it may have a loop, but runs no application code */
	THREAD_SHARES_LOOP = 1 << 3,  /* it alternates with other threads at one wait */
};

/* A thread pool that the runtime implements in managed code. */
struct runtime_pool {
	uint64_t id; /* an address that all its threads share */
	const char *name;
	uint64_t queue_address; /* private to the runtime */
	struct pool_queue queue;
};

enum pool_membership {
	MEMBERSHIP_UNKNOWN, /* the thread may still be starting */
	MEMBERSHIP_NONE,
	MEMBERSHIP_FOUND,
};

struct uprobe_site {
	const char *symbol; /* a trailing `*` matches any suffix; NULL terminates a list */
	uint32_t probe;	    /* selects the BPF handler */
	uint32_t argument;  /* for that handler */
	bool is_optional;
};

/* A managed runtime must set every member that is not marked optional. The native runtime, which
 * is the fallback, has only `classify_thread` and `symbolize`. */
struct runtime_ops {
	const char *language; /* for messages */
	uint32_t flags;	      /* enum runtime_flag */
	/* The prefixes of the names that it passes to elf_file_find_symbol(), NULL-terminated. */
	const char *const *symbol_prefixes;

	/* Whether the file of `mapping` contains the runtime. */
	bool (*detect)(const struct target_process *process, const struct mapping *mapping);
	/* Sets `process->runtime_name` and `process->version`, even on failure. Returns the value
	 * for `process->runtime_state`, or NULL and an error if this build is not supported. */
	void *(*attach)(struct target_process *process, const struct mapping *mapping,
			GError **error);
	void (*detach)(void *runtime_state);

	/* These three are also called for an unsupported build. */

	/* Optional. Returns the main script or module in `arguments`, which exclude argv[0], or
	 * NULL. It must never return any other argument. `executable` is a base name. */
	char *(*find_main_script)(uint32_t pid, const char *executable, char **arguments);
	/* Optional. Returns a set of enum thread_flag. */
	uint32_t (*classify_thread)(const struct target_process *process,
				    const struct thread_info *thread);
	/* Optional. Returns the probes in `runtime_module` that time each callback. */
	const struct uprobe_site *(*list_callback_uprobes)(const struct target_process *process);

	/* The rest are called only after attach() has succeeded. */

	void (*get_config)(const struct target_process *process, struct runtime_config *config);
	/* Sets the fields of `state` that can be found now. `tls` is the thread pointer. */
	void (*find_thread_state)(struct target_process *process, uint64_t tls, uint64_t sp,
				  struct runtime_thread_state *state);
	/* Optional. If the thread belongs to a pool, sets `pool` and the task slots of `state`. */
	enum pool_membership (*find_pool)(const struct target_process *process,
					  struct runtime_thread_state *state,
					  struct runtime_pool *pool);
	/* Required with find_pool(). Updates `pool->queue`; returns false if it is unreadable. */
	bool (*read_pool_queue)(const struct target_process *process, struct runtime_pool *pool);
	/* Whether a blocked thread is inside a callback of a loop. `state->state` is not 0. */
	bool (*is_in_callback)(struct target_process *process,
			       const struct runtime_thread_state *state);
	/* Optional. `state->state` is not 0. */
	struct heap_usage (*read_heap_usage)(const struct target_process *process,
					     const struct runtime_thread_state *state);
	/* Adds the frames of `builder->raw`, leaf first. */
	void (*symbolize)(struct stack_builder *builder);
	/* Optional. Adds the frame of one suspended function. `builder->raw` is NULL. */
	void (*symbolize_async_caller)(struct stack_builder *builder,
				       const struct raw_frame *frame);
};

extern const struct runtime_ops native_runtime_ops;
#define RUNTIME(id, name) extern const struct runtime_ops name##_runtime_ops;
#include "bpf/abi/runtimes.def"
#undef RUNTIME

/* Returns the managed runtime of `process` and sets `mapping` to its code, or returns NULL. */
const struct runtime_ops *runtime_detect(const struct target_process *process,
					 const struct mapping **mapping);
/* Returns the `symbol_prefixes` of all runtimes and of libuv, NULL-terminated. */
const char *const *runtime_get_symbol_prefixes(void);
