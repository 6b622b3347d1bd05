/* What user space tells the kernel side about the runtime of a process and of its threads. */
#pragma once

#include "bpf/abi/cpython_layout.h"
#include "bpf/abi/hotspot_layout.h"
#include "bpf/abi/v8_layout.h"

enum runtime_kind {
	RUNTIME_NATIVE, /* also a managed runtime whose layout is not supported */
#define RUNTIME(id, name) RUNTIME_##id,
#include "bpf/abi/runtimes.def"
#undef RUNTIME
};

struct runtime_layout {
	__u32 kind; /* enum runtime_kind; selects the member of the union */
	__u32 padding;
	union {
#define RUNTIME(id, name) struct name##_unwind_layout name;
#include "bpf/abi/runtimes.def"
#undef RUNTIME
	};
};
_Static_assert(sizeof(struct runtime_layout) % 8 == 0, "no padding in enclosing structs");

/* The low bits of a reference, in which a runtime can keep flags. */
#define REFERENCE_FLAGS 7ULL

/* Addresses in the target that belong to one thread. Each is 0 until it has been found, and stays
 * 0 in a runtime that has no such value. */
struct runtime_thread_state {
	__u64 state;		/* the runtime's own per-thread object */
	__u64 async_ids;	/* doubles: the running callback's id, its trigger, the last id */
	__u64 microtask_count;	/* the number of completed microtasks */
	__u64 context_switches; /* a counter that each callback increments twice */
	__u64 gc_flag;		/* process-wide; 1 during a collection */
	__u64 running_tasks;	/* process-wide; a dict from each loop to its task */
	__u64 global_lock;	/* the lock that serializes the runtime's threads */
	/* On a thread of the runtime's own pool: the variable that points to its current task, and
	 * a variable that equals `idle_value` while it has none. They can be the same variable. */
	__u64 task_slot, idle_slot, idle_value;
	struct heap_path task_counter; /* counts the tasks that the thread's loop has dequeued */
};
_Static_assert(sizeof(struct runtime_thread_state) == 120, "no padding");
