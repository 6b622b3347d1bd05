/* Causes and their properties. causes.def has one row for each. */
#pragma once

#include <stdbool.h>

enum cause {
#define CAUSE(identifier, name, class, flags, label) CAUSE_##identifier,
#include "model/causes.def"
#undef CAUSE
	CAUSE_COUNT
};

/* What a stall's excess is charged to. The class with the most excess gives the status. */
enum cause_class { CLASS_CODE, CLASS_LOAD, CLASS_POOL, CLASS_CPU_WAIT, CLASS_STOPPED, CLASS_COUNT };

enum cause_flag {
	CAUSE_INDIVISIBLE = 1 << 0, /* one call, which the caller cannot slice */
	CAUSE_IS_WAIT = 1 << 1,	    /* a function with this cause explains a sleep below it */
	CAUSE_COPIES_DATA = 1 << 2, /* sending the data to a worker costs as much as the work */
	CAUSE_IS_CHAIN = 1 << 3,    /* many short steps in one turn */
	CAUSE_IS_EXTERNAL = 1 << 4, /* neither slicing nor offloading removes this time */
};

const char *cause_get_name(enum cause cause);
/* Returns the function name for a hotspot of this cause that has no culprit. */
const char *cause_get_label(enum cause cause);
enum cause_class cause_get_class(enum cause cause);
bool cause_has_flag(enum cause cause, enum cause_flag flag);
/* Ignores letter case and surrounding spaces. */
bool cause_parse(const char *text, enum cause *cause);
