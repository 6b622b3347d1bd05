/* The rule: what to do with a piece of work. docs/place.md explains it. */
#pragma once

#include "model/cause.h"
#include "model/cost_model.h"

enum verdict { VERDICT_LEAVE, VERDICT_SLICE, VERDICT_OFFLOAD };
enum purity { PURITY_ASSUMED, PURITY_STATED, STATE_SEEN, STATE_STATED };

enum reason {
	REASON_SHORT,
	REASON_QUEUED_JOB,
	REASON_NO_EVIDENCE,
	REASON_EXTERNAL,
	REASON_HOLDS_GIL,
	REASON_INDIVISIBLE,
	REASON_NEEDS_STATE,
	REASON_COPY_COSTS,
	REASON_ALREADY_STEPS,
	REASON_ALREADY_IN_WORKER,
	REASON_PAYS_FOR_WORKER,
	REASON_BELOW_LINE,
	REASON_DELAYS_NOBODY,
	REASON_DIVISIBLE_TASK,
	REASON_INDIVISIBLE_TASK,
	REASON_COUNT
};

struct job {
	uint64_t own_ns;
	enum cause cause;
	enum purity purity;
	bool is_opaque_call; /* such as into an addon or the module loader */
	bool is_copying;
	bool is_in_worker;
	bool is_queued_job;   /* on a Worker or child process that does nothing else */
	bool is_runtime_work; /* short runs of the runtime's own, such as TLS handshakes */
	bool holds_gil;	      /* it runs on another thread, and the loop waits for it */
	bool is_on_pool;
	bool is_divisible_task;
};

struct slice_plan {
	uint64_t count; /* 0 for no plan */
	uint64_t slice_ns;
	uint64_t added_ns;
};

struct placement {
	enum verdict verdict;
	enum reason reason;
	bool is_within_budget;
	/* The verdict's plan, or the alternative where purity was only assumed. */
	struct slice_plan plan;
};

struct placement place(const struct job *job, const struct costs *costs);
uint64_t get_offload_line_ns(const struct costs *costs);
const char *verdict_get_name(enum verdict verdict);
const char *cost_source_get_name(enum cost_source source);
