/* Node queues the later steps of an operation by itself: the reads of a readFile, each chunk of a
 * zlib stream. This cache gives them the stack of the call that began the operation. */
#pragma once

#include "bpf/abi/records.h"
#include "model/event.h"

/* Zero to initialize. */
struct submit_stack_cache {
	GHashTable *by_request;
	GHashTable *by_descriptor;
};

/* Returns the stack to report for `task`. `stack` is the one that queued it, or NULL. */
const struct stack *submit_stack_cache_resolve(struct submit_stack_cache *cache,
					       const struct pool_task *task,
					       const struct stack *stack);
void submit_stack_cache_add_descriptor(struct submit_stack_cache *cache,
				       const struct pool_task *task);
void submit_stack_cache_remove_descriptor(struct submit_stack_cache *cache, int fd);
/* For a gap in the probes, during which any descriptor may have been reused. */
void submit_stack_cache_remove_descriptors(struct submit_stack_cache *cache);
void submit_stack_cache_clear(struct submit_stack_cache *cache);
