/* Finds a thread's Isolate and Node.js's counters by scanning memory for their structure, because
 * no symbol has these addresses in every build. */
#pragma once

#include "runtime/v8/v8_heap.h"
#include "bpf/abi/runtime_layout.h"

/* Sets the fields of `thread` that are still 0 and can be found now. */
void v8_find_thread_state(const struct v8_heap *heap, uint64_t tls, uint64_t sp,
			  struct runtime_thread_state *thread);
