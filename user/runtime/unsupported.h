/* Recognizes the executables that looplat cannot fully measure, so that it can say why. */
#pragma once

#include "symbols/address_space.h"

struct unsupported_runtime {
	const char *name; /* as in thread_event.runtime */
	const char *reason;
	const char *marker; /* a string in its executable */
};

/* Both return NULL if there is none. `executable->elf` must be open. */
const struct unsupported_runtime *unsupported_find_runtime(const struct module *executable);
const char *unsupported_get_no_loop_reason(const struct module *executable);
