/* Recognizes the threads of concurrent.futures.ThreadPoolExecutor and of AnyIO by their worker
 * function's frame, and reads each pool's size and queue through that frame's variables. */
#pragma once

#include "runtime/cpython/cpython_object.h"
#include "runtime/runtime.h"

/* These implement runtime_ops.find_pool() and read_pool_queue(). */
enum pool_membership cpython_find_pool(const struct cpython_heap *heap,
				       struct runtime_thread_state *state,
				       struct runtime_pool *pool);
bool cpython_read_pool_queue(const struct cpython_heap *heap, struct runtime_pool *pool);
