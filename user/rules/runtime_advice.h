/* The API names and settings that advice uses for each runtime. */
#pragma once

#include "model/cost_model.h"

/* What moving a job off the loop has to pay for. */
enum worker_kind { WORKER_NEW_THREAD, WORKER_NEW_PROCESS, WORKER_OF_EXECUTOR };

struct runtime_advice {
	const char *runtime;
	const char *yield_line;
	const char *worker; /* for work that computes: "a Worker" */
	const char *thread; /* for a call that blocks */
	const char *timer;
	/* These replace the asynchronous forms that the frame rules name, unless they are NULL. */
	const char *async_child, *async_lookup;
	const char *false_yields;	   /* what looks like a yield and is not */
	const char *young_generation_flag; /* or NULL */
	const char *heap_limit_flag;	   /* or NULL */
	const char *old_generation_advice; /* completes "keep less in it, look for a leak, or" */
	enum worker_kind worker_kind;
	/* Matches the files of the library that runs the loop, where that is script code. */
	const char *loop_files;
};

/* An unknown `runtime` gets the row for native programs. */
const struct runtime_advice *runtime_advice_find(const char *runtime);
/* The same, but for a process whose loop library is unknown. */
const struct runtime_advice *runtime_advice_find_generic(const char *runtime);
/* Returns the row of the loop library that `file` belongs to, or NULL. `file` can be NULL. */
const struct runtime_advice *runtime_advice_find_by_file(const char *file);
/* Returns `costs` with the start-up time of this runtime's kind of worker. */
struct costs runtime_advice_get_costs(const struct runtime_advice *advice, struct costs costs);
