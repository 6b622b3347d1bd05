/* What time under a function means. The tables are data, and the analysis applies them when it
 * reads a capture, so a new rule also improves old recordings. */
#pragma once

#include "model/cause.h"
#include "model/stack_table.h"

enum frame_flag {
	FRAME_IS_OPAQUE = 1 << 0, /* its caller cannot slice it, as with an addon */
	FRAME_IS_LOADER = 1 << 1, /* it loads modules, or boots the runtime */
	FRAME_HAS_STATE = 1 << 2, /* it writes to a socket or schedules work */
	FRAME_COPIES = 1 << 3,	  /* it does what sending a value to a worker would do */
	FRAME_IS_LOGGING = 1 << 4,
	FRAME_EXITS = 1 << 5,
	FRAME_PARKS = 1 << 6,	     /* worker pools call it to wait for a job */
	FRAME_IS_DIVISIBLE = 1 << 7, /* the pool task that it queues can be split */
	FRAME_SHARES_LOCKS = 1 << 8, /* with the runtime's own threads */
	FRAME_IS_MINOR_GC = 1 << 9,
	FRAME_IS_MAJOR_GC = 1 << 10,
	FRAME_FORCES_GC = 1 << 11,

	/* What kind of callback is running. */
	FRAME_RUNS_MICROTASKS = 1 << 12,
	FRAME_RUNS_TIMERS = 1 << 13, /* or immediates */
	FRAME_READS_SOCKET = 1 << 14,
	FRAME_READS_MESSAGE = 1 << 15,	    /* from a parent process */
	FRAME_IS_NATIVE_CALLBACK = 1 << 16, /* the loop calls it with no script on the stack */

	/* Neither of these is ever a culprit. */
	FRAME_IS_ROUTER = 1 << 17, /* it passes a request on, so all its callers only dispatch */
	FRAME_IS_TRAMPOLINE = 1 << 18, /* it calls its argument, so its caller only dispatches */

	FRAME_AWAITS_GC = 1 << 19,     /* a sleep below it lasts until a collection ends */
	FRAME_AWAITS_THREAD = 1 << 20, /* for a lock or a signal; it has no asynchronous form */

	/* Whether the thread serves a loop below this frame, in a scheduler that moves its loops.
	 */
	FRAME_LEAVES_LOOP = 1 << 24,
	FRAME_ENTERS_LOOP = 1 << 25,
};

/* All zero means ordinary computation. */
struct frame_annotation {
	enum cause cause;
	uint32_t flags;	  /* enum frame_flag */
	const char *call; /* as a programmer would write it */
	const char *async_alternative;
	const char *task; /* the kind of pool task that it queues or runs */
};

struct frame_rule {
	const char *file, *name; /* extended globs; a builtin's `file` is empty */
	struct frame_annotation annotation;
	/* If set, `call` is "MODULE.NAME", and `async_alternative` is that without "Sync". */
	const char *module;
	/* If set, `call` is the function's name without this prefix. */
	const char *name_prefix;
};

/* The first matching row applies. Each table ends with an empty row. */
extern const struct frame_rule node_rules[], python_rules[], package_rules[], native_rules[];
extern const struct frame_rule python_scheduler_rules[], java_rules[], java_library_rules[];

/* The strings of the result are static or interned in `stacks`. */
struct frame_annotation frame_rules_annotate(struct stack_table *stacks,
					     const struct function *function);
