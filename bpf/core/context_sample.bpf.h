/* Reads the context of a sampled step once, and not at each of its samples. */
#pragma once

#include "bpf/core/ring_buffer.bpf.h"
#include "bpf/runtime/context_reader.h"

struct context_buffer {
	struct context_record record;
	struct context_reader reader;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct context_buffer);
} context_buffers SEC(".maps");

static __always_inline enum request_search get_request_search(const struct measured_thread *thread)
{
	return thread->sampler.context_serial == thread->run.serial ? thread->sampler.request_search
								    : SEARCH_NONE;
}

static __always_inline bool has_searched_request(const struct measured_thread *thread)
{
	return get_request_search(thread) == SEARCH_HAS_FAILED ||
	       get_request_search(thread) == SEARCH_DONE;
}

/* Emits a RECORD_CONTEXT if the current step has one that user space lacks. `unwinder` has just
 * unwound the thread. The request is read only if the step `may_stall`. */
__noinline int sample_step_context(struct measured_thread *thread, const struct unwinder *unwinder,
				   __u32 may_stall, __u64 now)
{
	if (!thread || !unwinder)
		return 0;
	struct sampler_state *sampler = &thread->sampler;
	enum request_search search = get_request_search(thread);
	bool is_early = now - thread->run.start.at_ns < settings.budget_ns / 2;
	bool reads_request =
		may_stall && search != SEARCH_DONE && (search == SEARCH_NONE || !is_early);

	if (sampler->context_serial == thread->run.serial && !reads_request)
		return 0;
	struct context_buffer *buffer = lookup_by_id(&context_buffers, 0);
	const struct runtime_thread_state *runtime = find_current_runtime_thread();

	if (reads_request && is_early)
		search = SEARCH_WAS_EARLY;
	else if (reads_request)
		search = search == SEARCH_HAS_FAILED ? SEARCH_DONE : SEARCH_HAS_FAILED;
	sampler->context_serial = thread->run.serial;
	sampler->request_search = search;
	if (!buffer || !runtime)
		return 0;
	struct context_record *record = &buffer->record;

	buffer->reader.unwinder = *unwinder;
	context_read(&buffer->reader, &record->context, runtime, reads_request, now);
	if (buffer->reader.request && (!is_early || buffer->reader.fields[REQUEST_ROUTE]))
		sampler->request_search = SEARCH_DONE;
	if (!record->context.frame_count && !buffer->reader.request &&
	    !buffer->reader.fields[REQUEST_OPERATION])
		return 0;
	record->header = make_thread_header(RECORD_CONTEXT, thread, now);
	record->run_serial = thread->run.serial;
	emit_record(record, __builtin_offsetof(struct context_record, context.guard), WAKEUP_NONE);
	return 0;
}
