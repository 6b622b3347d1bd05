/* CPython: asyncio enters and exits a contextvars.Context for each callback. */
#pragma once

#include "bpf/core/maps.bpf.h"

static __always_inline bool cpython_read_callback_state(const struct runtime_thread_state *runtime,
							struct callback_state *state)
{
	if (!runtime->context_switches)
		return false;
	/* PyThreadState.context_ver increases at both the entry and the exit. */
	state->id = (read_user_word(runtime->context_switches) + 1) / 2;
	/* asyncio resumes the tasks for one wait's events in the following turn. */
	state->flags = CALLBACK_HAS_RUNTIME_ID | CALLBACK_DEFERS_EVENTS | CALLBACK_ID_IS_COUNT;
	return true;
}

/* Returns the PyThreadState that holds the GIL, or 0. */
static __always_inline __u64 cpython_find_lock_holder(const struct runtime_thread_state *runtime)
{
	if (!runtime->global_lock ||
	    (__u32)read_user_word(runtime->global_lock + CPYTHON_GIL_LOCKED) != 1)
		return 0;
	return read_user_word(runtime->global_lock + CPYTHON_GIL_HOLDER);
}
