/* The observations that a capture passes to the analysis. Frames are already symbolized, so a
 * consumer needs neither the kernel nor the target. Timestamps are CLOCK_MONOTONIC. Strings are
 * sanitized and valid only during the call; all other pointers are interned in the stack table. */
#pragma once

#include "model/cost_model.h"
#include "model/histogram.h"
#include "model/stack_table.h"

#include "bpf/abi/timing.h"

enum event_kind {
	EVENT_BEGIN,
	EVENT_THREAD, /* precedes the thread's other events, and repeats when a field changes */
	EVENT_TOTALS,
	EVENT_CALLBACKS,
	EVENT_SAMPLE,
	EVENT_TURN, /* on a pool thread: a task, or a busy span */
	EVENT_CHILD,
	EVENT_SUBMIT,
	EVENT_TASK_START,
	EVENT_POOL_PROBES,
	EVENT_POOL_QUEUE, /* on one thread of the pool, several times a second */
	EVENT_NOTE,
	EVENT_CPU_HOLDER,
	EVENT_TICK, /* once a second; all earlier events have been delivered */
	EVENT_END,
	EVENT_KIND_COUNT
};

/* The values of --pure, --stateful, --app and --ignore: comma-separated lists, or NULL. */
struct hints {
	const char *pure, *stateful;
	const char *app, *ignore;
};

struct begin_event {
	int64_t unix_ns;
	struct costs costs; /* a turn within this budget may have no EVENT_TURN */
	struct hints hints;
	uint32_t cpus;
	const char *hook;
};

/* The values of thread_event.pool_name. */
#define POOL_NAME_ASYNCIO "asyncio" /* a loop's default executor */
#define POOL_NAME_EXECUTOR "ThreadPoolExecutor"
#define POOL_NAME_ANYIO "AnyIO"

struct thread_event {
	uint32_t tid;
	uint32_t parent_pid; /* 0 unless the process's parent is a target too */
	const char *name;
	const char *runtime;   /* "node", "python" or "native" */
	const char *version;   /* of the runtime, or NULL */
	const char *directory; /* the process's working directory */
	const struct label_set *labels;
	bool is_pool;
	bool is_worker;
	bool is_new; /* it started during the capture */
	bool has_exited;
	uint64_t start_up_ns; /* of a new worker: its own time until its loop's first wait */
	/* For a pool that the runtime implements in managed code; 0 and NULL for libuv's. */
	uint64_t pool_id; /* unique among the process's current pools */
	const char *pool_name;
};

/* A managed heap's old generation. All zero is unknown. */
struct heap_usage {
	uint64_t size_bytes; /* after the latest full collection */
	uint64_t limit_bytes;
};

/* Increments since the thread's previous EVENT_TOTALS, and its current limits. */
struct totals_event {
	struct histogram turns;
	uint64_t ready; /* events that the waits returned */
	uint64_t queued_ns, throttled_ns;
	struct quota quota;
	struct heap_usage heap;
};

/* Increments since the thread's previous EVENT_CALLBACKS. */
struct callbacks_event {
	struct histogram lengths;
	uint64_t phase_ns[PHASES];
	uint64_t phase_callbacks[PHASES];
};

/* A step is the time for which the target's callback and microtask counters keep their values. */
struct sample_event {
	const struct stack *stack;
	const struct blocking_call *call; /* NULL if the thread was running */
	const struct label_set *labels;
	uint64_t turn_start_ns;
	uint64_t weight_ns; /* running time since the thread's previous sample */
	struct waits waits; /* since the start of the turn */
	struct mark step_start;
	struct run_end previous_step; /* the end of the previous sampled step, if unreported */
	uint32_t step_serial;
	uint32_t ready;
	/* Where callback boundaries are not observable, how many callbacks a step may contain. */
	uint32_t hidden_callbacks;

	/* The target's own counters, or 0 where it has none. */
	uint64_t callback_id;
	uint64_t trigger_id; /* the callback_id that scheduled this callback */
	uint64_t callbacks_created;
	uint64_t microtasks;
	uint64_t reads;
	uint64_t written_bytes;

	bool has_new_arguments; /* the root function's differ from the previous sample's */
	bool is_leaf_imprecise; /* inlined functions near the leaf may be missing */
	bool is_in_gc;		/* the runtime's own flag */
	/* The thread waits for the runtime's global lock, and `stack` is that of the holder. */
	bool is_lock_holder;
};

struct turn_event {
	uint64_t start_ns;
	struct waits waits;
	struct waits wake_waits; /* between the wakeup and `start_ns` */
	struct run_end last_step;
	uint32_t ready;
	uint32_t peak_ready; /* the maximum of `ready` in the last 250 ms */
	bool is_partial;     /* it started before the capture */
	bool is_ongoing;     /* it had not ended at this time */
	bool is_last;	     /* the thread exited in it */
	bool is_start_up;    /* from exec to the first wait */

	uint32_t waiting_count; /* the connections that were waiting when a stall ended */
};

struct task_event {
	uint64_t id; /* unique among the process's unfinished tasks */
	/* The pool's own name for the request, such as "fs.read". NULL for arbitrary work. */
	const char *operation;
	const struct stack *submitter;
	bool is_dns;
};

/* The state of a pool whose submissions are not observed. */
struct pool_queue {
	uint32_t max_threads; /* 0 if unknown or unlimited */
	uint32_t depth;	      /* the tasks that wait for a thread */
};

/* A sample of who had the CPU while the thread waited for it. */
struct cpu_holder_event {
	uint64_t wait_ns;
	const char *name; /* of the process, or of the thread if the process is the same */
	uint32_t pid;	  /* 0 if unknown */
};

/* POOL_SUSPENDED is the time between two probe windows. */
enum pool_probes { POOL_UNPROBED, POOL_PROBED, POOL_SUSPENDED };

struct drop_counters {
	uint64_t dropped_events;
	uint64_t dropped_threads;
	uint64_t thinned_samples;
	uint64_t unnamed_samples;
	uint64_t samples;
	uint64_t script_frames;
	uint64_t unnamed_frames;
};

/* Totals since the start of the capture. */
struct tick_event {
	struct drop_counters lost;
	uint64_t collector_cpu_ns;
};

struct event {
	enum event_kind kind;
	uint32_t pid;
	uint32_t thread; /* counted from 1; unlike a tid, never reused */
	uint64_t at_ns;
	union {
		struct begin_event begin;
		struct thread_event identity;
		struct totals_event totals;
		struct callbacks_event callbacks;
		struct sample_event sample;
		struct turn_event turn;
		struct task_event task;
		struct cpu_holder_event cpu_holder;
		enum pool_probes probes;
		struct pool_queue queue;
		const char *text;	/* a child's program, or a note */
		struct tick_event tick; /* also for EVENT_END */
	};
};

struct event_sink {
	void (*handle)(void *context, const struct event *event);
	void *context;
};

static inline void emit(const struct event_sink *sink, const struct event *event)
{
	sink->handle(sink->context, event);
}

static inline uint64_t get_scheduling_delay_ns(const struct waits *waits)
{
	return waits->queued_ns + waits->throttled_ns + waits->gil_ns;
}

const char *get_phase_name(enum phase phase);
/* These return a copy whose strings live as long as `stacks`. In an identity, only `version` and
 * `pool_name` can be NULL. */
struct thread_event event_intern_identity(struct stack_table *stacks,
					  const struct thread_event *identity);
struct begin_event event_intern_begin(struct stack_table *stacks, const struct begin_event *begin);
/* Returns the EVENT_BEGIN of the same capture, had it started at `at_ns`. */
struct event event_shift_begin(const struct event *begin, uint64_t at_ns);
struct tick_event event_subtract_ticks(const struct tick_event *tick,
				       const struct tick_event *earlier);
