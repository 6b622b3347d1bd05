/* The entry point for reading a step's async callers and its request. */
#pragma once

#include "bpf/runtime/cpython_context.h"
#include "bpf/runtime/request_matcher.h"
#include "bpf/runtime/v8_context.h"

/* `key_epoch` changes whenever the known keys are to be discarded. */
UNWIND_FUNCTION int context_reset(struct context_reader *reader, struct raw_context *context,
				  __u64 key_epoch)
{
	if (!reader || !context)
		return 0;
	reader->search_tag += 1ULL << ADDRESS_TAG_SHIFT;
	reader->key_tag = hash_address(key_epoch) << ADDRESS_TAG_SHIFT;
	reader->candidate_count = reader->closure_count = reader->key_read_count = 0;
	reader->request = reader->view.address = 0;
	context->frame_count = 0;
	for (int field = 0; field < REQUEST_FIELD_COUNT; field++) {
		reader->fields[field] = 0;
		context->request[field].size = context->request[field].is_truncated = 0;
	}
	return 0;
}

/* Searches the arguments if `closure_index` is negative, or else that closure's variables. */
UNWIND_FUNCTION int context_search(struct context_reader *reader, int closure_index)
{
	if (!reader)
		return 0;
	reader->is_in_closure = closure_index >= 0;
	if (reader->is_in_closure)
		v8_collect_closure(reader, reader->closures[closure_index & (MAX_CLOSURES - 1)]);
	request_match_candidates(reader);
	return 0;
}

/* Fills `context`, with its request only if `reads_request`. The caller first copies the unwinder
 * that has just unwound the thread into `reader`. */
static UNWIND_INLINE void context_read(struct context_reader *reader, struct raw_context *context,
				       const struct runtime_thread_state *thread, int reads_request,
				       __u64 now_ns)
{
	/* The known keys are for one thread, and for about 17 s. */
	context_reset(reader, context, thread->state + (now_ns >> 34));
	reader->collects_arguments = reads_request;
	if (reader->unwinder.layout.kind == RUNTIME_V8)
		v8_read_context(reader, context, thread);
	else if (reader->unwinder.layout.kind == RUNTIME_CPYTHON)
		cpython_read_context(reader, context, thread);
	if (!reads_request)
		return;
	for (int i = -1; i < MAX_CLOSURES && i < (int)reader->closure_count && !reader->request;
	     i++)
		context_search(reader, i);
	for (int field = 0; field < REQUEST_FIELD_COUNT; field++)
		object_copy_field(reader, context, field);
}
