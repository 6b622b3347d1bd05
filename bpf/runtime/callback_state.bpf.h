/* What bpf/core asks of the current thread's runtime. BPF has no indirect calls, so each function
 * tries the runtimes in order. A runtime declines a thread for which it has no addresses. */
#pragma once

#include "bpf/core/maps.bpf.h"
#include "bpf/runtime/cpython_callbacks.bpf.h"
#include "bpf/runtime/hotspot_callbacks.bpf.h"
#include "bpf/runtime/native_callbacks.bpf.h"
#include "bpf/runtime/v8_callbacks.bpf.h"

static void runtime_read_callback_state(const struct measured_thread *thread,
					struct callback_state *state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct runtime_thread_state *runtime = lookup_by_id(&runtime_threads, task->pid);

	*state = (struct callback_state){};
	if (bpf_core_field_exists(task->ioac.syscr)) {
		state->io_count = task->ioac.syscr;
		state->written_bytes = task->ioac.wchar;
	}
	if (runtime && v8_read_callback_state(runtime, state))
		return;
	if (runtime && cpython_read_callback_state(runtime, state))
		return;
	if (runtime && hotspot_read_callback_state(thread, runtime, state))
		return;
	native_read_callback_state(thread, task, state);
}

/* Whether a callback is known to be on the stack, so that a wait or a loop phase is nested. */
static bool runtime_is_in_callback(const struct measured_thread *thread)
{
	const struct runtime_thread_state *runtime = find_current_runtime_thread();
	const struct process_config *config = runtime ? find_config(thread->identity.pid) : NULL;

	return config && v8_is_in_callback(runtime, config);
}

/* Whether the runtime may be serving a descriptor without changing the callback id. */
static bool runtime_is_in_internal_io(const struct measured_thread *thread)
{
	const struct runtime_thread_state *runtime = find_current_runtime_thread();
	const struct process_config *config = runtime ? find_config(thread->identity.pid) : NULL;

	return config && v8_is_in_internal_io(runtime, config);
}

/* Returns the `state` of the thread that holds the runtime's global lock, or 0. */
static __always_inline __u64 runtime_find_lock_holder(const struct runtime_thread_state *runtime)
{
	return cpython_find_lock_holder(runtime);
}

/* Returns 0 if the runtime has no such counter. */
static __always_inline __u64 runtime_read_context_switches(void)
{
	const struct runtime_thread_state *runtime = find_current_runtime_thread();

	return runtime ? read_user_word(runtime->context_switches) : 0;
}

/* Whether callbacks have run since the counter was `earlier_count`, and all have returned. */
static __always_inline bool runtime_has_left_callbacks(__u64 earlier_count)
{
	__u64 count = runtime_read_context_switches();

	return earlier_count && count > earlier_count && (count - earlier_count) % 2 == 0;
}
