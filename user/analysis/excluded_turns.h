/* Turns that delay nothing, however long they are. Both functions take a loaded turn_context. */
#pragma once

#include "analysis/turn_context.h"

/* Returns whether the turn is part of the loop's start-up, and if so adds it to `start_up`. */
bool start_up_add_turn(struct start_up *start_up, struct turn_context *context,
		       const struct thread_state *loop);
/* Whether the thread is exiting, or is a worker that waits for its next job. */
bool is_idle_turn(struct turn_context *context, const struct thread_state *loop);
