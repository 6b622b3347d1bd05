/* Decides whether a thread that sleeps on a futex waits for an object in a given address range. It
 * compiles as BPF, for the current thread, and in user space, for one that was blocked at attach.
 *
 * A futex is normally a member of its mutex or condition variable. musl's pthread_cond_timedwait()
 * instead links a node on the waiter's stack into the variable's list, and sleeps on that node. */
#pragma once

#include "bpf/abi/config.h"
#include "bpf/abi/futex.h"
#include "bpf/runtime/unwinder_state.h"

enum {
	MUSL_CONDITION_IS_SHARED = 0,
	/* The list's head in a condition variable, and the next older node in a node. */
	MUSL_LIST_LINK = 8,
	MUSL_WAITER_STATE = 16,
	MUSL_WAITER_FUTEX = 20,
	MUSL_STATE_SIGNALED = 1,
	MUSL_WAIT_OPERATION = 128, /* FUTEX_WAIT_PRIVATE */
	MUSL_WAIT_VALUE = 2,
	/* A bound on the frames from the system call up to and including the node's. */
	MUSL_WAIT_STACK_BYTES = 384,
	/* The product exceeds libuv's largest pool. Two short loops verify faster than one long. */
	MUSL_LINKS_PER_BATCH = 32,
	MUSL_MAX_BATCHES = 34,
};

struct waiter_search {
	struct futex_range range;
	__u64 waiter, cursor;
	__u32 remaining_link_count; /* for all candidates together */
	__s32 memory_fd;
};

/* Returns whether the search must continue. */
UNWIND_FUNCTION int musl_follow_links(struct waiter_search *search)
{
	if (!search)
		return false;
	for (int count = 0; count < MUSL_LINKS_PER_BATCH; count++) {
		if (!search->cursor || search->cursor == search->waiter ||
		    !search->remaining_link_count)
			return false;
		search->remaining_link_count--;
		search->cursor =
			unwind_read_word(search->memory_fd, search->cursor + MUSL_LIST_LINK);
	}
	return true;
}

/* Whether `candidate` is a condition variable in the range whose list contains the waiter. Only the
 * links from the head are consistent while another thread inserts its node. */
UNWIND_FUNCTION int musl_has_waiter(struct waiter_search *search, __u64 candidate)
{
	if (!search || !futex_range_contains(&search->range, candidate) ||
	    unwind_read_word(search->memory_fd, candidate + MUSL_CONDITION_IS_SHARED))
		return false;
	search->cursor = candidate;
	for (int count = 0; count < MUSL_MAX_BATCHES; count++)
		if (!musl_follow_links(search))
			break;
	/* A signal marks the node and then unlinks it, which can happen as the waiter falls asleep.
	 */
	return search->cursor == search->waiter ||
	       (__u32)unwind_read_word(search->memory_fd, search->waiter + MUSL_WAITER_STATE) ==
		       MUSL_STATE_SIGNALED;
}

/* The node does not point to its condition variable. But pthread_cond_timedwait() uses the
 * variable after the sleep, so its address is in a callee-saved register or on the stack. */
static UNWIND_INLINE bool musl_waits_in_range(const struct futex_wait *wait,
					      const struct futex_range *range, int memory_fd)
{
	struct waiter_search search = {.range = *range,
				       .waiter = wait->address - MUSL_WAITER_FUTEX,
				       .remaining_link_count =
					       MUSL_LINKS_PER_BATCH * MUSL_MAX_BATCHES,
				       .memory_fd = memory_fd};

	for (int i = 0; i < CALLEE_SAVED_REGISTER_COUNT; i++)
		if (musl_has_waiter(&search, wait->saved_registers[i]))
			return true;
	for (__u64 offset = 0; offset < MUSL_WAIT_STACK_BYTES; offset += 8)
		if (musl_has_waiter(&search, unwind_read_word(memory_fd, wait->sp + offset)))
			return true;
	return false;
}

static UNWIND_INLINE bool futex_wait_is_in_range(const struct futex_wait *wait,
						 const struct futex_range *range, int memory_fd)
{
	if (futex_range_contains(range, wait->address))
		return true;
	return range->size && wait->operation == MUSL_WAIT_OPERATION &&
	       wait->value == MUSL_WAIT_VALUE && wait->address - wait->sp < MUSL_WAIT_STACK_BYTES &&
	       musl_waits_in_range(wait, range, memory_fd);
}
