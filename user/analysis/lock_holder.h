/* Attributes a turn's wait for the runtime's global lock to the threads that held it. */
#pragma once

#include "analysis/turn_context.h"

/* Replaces `context->durations` with the holders' stacks, scaled to sum to `total_ns`. Returns
 * false, and changes nothing, if the loaded turn has no sample of a holder. */
bool lock_holder_collect(struct turn_context *context, const struct thread_state *loop,
			 uint64_t total_ns);
