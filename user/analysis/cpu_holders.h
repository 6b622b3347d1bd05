/* The programs that had a loop's CPU while the loop waited for it. */
#pragma once

#include "model/event.h"

#include <glib.h>

struct cpu_holder_share {
	const char *name;
	uint32_t pid; /* 0 if it is unknown, or if several processes have this name */
	uint64_t wait_ns;
};

/* `holders` is an array of struct cpu_holder_share, which this keeps sorted, longest wait first.
 * `holder->name` must be interned. */
void cpu_holders_add(GArray *holders, const struct cpu_holder_event *holder);
