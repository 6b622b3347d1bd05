/* Node.js: each callback has an async id, and V8 counts finished microtasks. */
#pragma once

#include "bpf/core/maps.bpf.h"
#include "bpf/runtime/v8_unwinder.h"

/* The start of AsyncHooks::async_id_fields(), an array of doubles. */
struct node_async_ids {
	__u64 execution_id;
	__u64 trigger_id;
	__u64 id_counter;
};

static __always_inline bool v8_read_callback_state(const struct runtime_thread_state *runtime,
						   struct callback_state *state)
{
	struct node_async_ids ids;

	if (!runtime->async_ids)
		return false;
	bpf_probe_read_user(&ids, sizeof(ids), (void *)runtime->async_ids);
	state->id = ids.execution_id;
	state->trigger_id = ids.trigger_id;
	state->created_count = ids.id_counter;
	state->flags = CALLBACK_IDS_ARE_DOUBLES;
	if (ids.id_counter)
		state->flags |= CALLBACK_HAS_RUNTIME_ID;
	if (runtime->microtask_count)
		state->microtask_count = read_user_word(runtime->microtask_count);
	return true;
}

static __always_inline bool v8_is_in_callback(const struct runtime_thread_state *runtime,
					      const struct process_config *config)
{
	return config->layout.kind == RUNTIME_V8 &&
	       v8_is_js_on_stack(0, &config->layout.v8, runtime->state);
}

/* Node serves some sockets, as in a TLS handshake, without a callback and so without an id. */
static __always_inline bool v8_is_in_internal_io(const struct runtime_thread_state *runtime,
						 const struct process_config *config)
{
	return runtime->async_ids && config->layout.kind == RUNTIME_V8 &&
	       !v8_is_in_callback(runtime, config);
}
