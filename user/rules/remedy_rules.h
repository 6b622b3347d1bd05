/* Remedies, and the functions that are evidence for them. */
#pragma once

#include "model/cause.h"
#include "model/stack_table.h"

/* The cheapest fix that the evidence supports. The names are part of the JSON contract. */
enum remedy {
	REMEDY_NONE,
	REMEDY_REUSE,
	REMEDY_FIX_ALGORITHM,
	REMEDY_REDUCE_INPUT,
	REMEDY_FIX_PATTERN,
	REMEDY_ASYNC_API,
	REMEDY_PRELOAD,
	REMEDY_YIELD,
	REMEDY_WORKER,
	REMEDY_LIMIT_CONCURRENCY,
	REMEDY_TUNE_GC,
	REMEDY_ADD_CAPACITY,
	REMEDY_COUNT
};

enum evidence {
	EVIDENCE_COMPILES = 1 << 0,   /* it builds something that can be kept and used again */
	EVIDENCE_CONSTRUCTS = 1 << 1, /* the same, unless what it does is parse its input */
	EVIDENCE_PARSES = 1 << 2,
	EVIDENCE_ENCRYPTS = 1 << 3, /* pure computation, whose cost does not follow its input */
	EVIDENCE_ITERATES = 1 << 4, /* it calls back for each element */
	EVIDENCE_SCANS = 1 << 5,    /* it searches or copies a whole collection */
	EVIDENCE_VALIDATES = 1 << 6,
	EVIDENCE_INITIALIZES = 1 << 7, /* it makes an object, which may be data or a schema */
	EVIDENCE_NEW_PATTERN = 1 << 8, /* a regular expression in its first executions */
};

const char *remedy_get_name(enum remedy remedy);
/* Returns the remedy that `cause` implies by itself, or REMEDY_NONE. */
enum remedy remedy_rules_find_by_cause(enum cause cause);
/* Returns how to give a dependency less work. `names` is a NULL-terminated array of the functions
 * that take its time. */
const char *remedy_rules_find_dependency_advice(const char *const *names);
/* Returns enum evidence flags. */
unsigned remedy_rules_get_evidence(const struct function *function);
