/* Samples the thread that holds the runtime's global lock, while a loop waits for that lock.
 *
 * The waiting loop shares the holder's address space, so it unwinds the holder's managed frames as
 * it goes to sleep. That needs no hook on the holder, and also finds one that is off the CPU. */
#pragma once

#include "bpf/core/rate_limiter.bpf.h"
#include "bpf/core/stack_sample.bpf.h"
#include "bpf/runtime/callback_state.bpf.h"

static __always_inline bool is_lock_holder_sample_due(const struct measured_thread *thread,
						      __u64 now)
{
	return now - thread->turn.start_ns >= settings.leave_ns &&
	       now >= thread->sampler.next_lock_holder_ns &&
	       rate_limit_allows(thread, SAMPLE_LOCK_HOLDER, now);
}

__noinline int sample_lock_holder(struct measured_thread *thread, __u64 now)
{
	if (!thread || !is_lock_holder_sample_due(thread, now))
		return 0;
	const struct runtime_thread_state *runtime = find_current_runtime_thread();
	const struct process_config *config = find_config(thread->identity.pid);
	struct sample_buffer *buffer = acquire_sample_buffer(CONTEXT_ATOMIC);

	if (!runtime || !config || !buffer)
		return 0;
	__u64 holder = runtime_find_lock_holder(runtime);

	if (!holder || holder == runtime->state)
		return 0;
	fill_sample_record(&buffer->sample, RECORD_LOCK_HOLDER, thread, now);
	buffer->lock_holder.state = holder;
	buffer->lock_holder.gc_flag = runtime->gc_flag;
	/* The holder's registers are unknown. An initializer would overflow the BPF stack. */
	__builtin_memset(&buffer->unwinder, 0, sizeof(buffer->unwinder));
	buffer->unwinder.layout = config->layout;
	unwind_stack(&buffer->unwinder, &buffer->sample.stack, &buffer->lock_holder);
	emit_sample(buffer, WAKEUP_NONE);
	rate_limit_consume(thread, SAMPLE_LOCK_HOLDER, now);
	thread->sampler.next_lock_holder_ns =
		now + get_sample_interval_ns(now - thread->turn.start_ns);
	return 0;
}
