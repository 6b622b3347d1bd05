/* A pool that the runtime implements in managed code, where a uprobe has no function to attach to.
 * Each context switch and timer interrupt reads the variable in which the thread holds its task. */
#pragma once

#include "bpf/core/turn_timer.bpf.h"

static __always_inline __u64 read_reference(__u64 slot)
{
	return read_user_word(slot) & ~REFERENCE_FLAGS;
}

/* Starts a new turn if the thread has gone from one task to the next without an idle wait. The
 * boundary is assumed to be halfway through its running time since the previous poll. Returns
 * whether the thread has no task. */
__noinline int poll_task_slot(struct measured_thread *thread, __u64 now)
{
	const struct runtime_thread_state *runtime = find_current_runtime_thread();

	if (!thread || !runtime || !runtime->task_slot)
		return false;
	struct pool_state *pool = &thread->pool;
	bool is_idle = read_reference(runtime->idle_slot) == runtime->idle_value;
	__u64 address = read_reference(runtime->task_slot);

	/* The slot may keep a finished task until the thread has taken the next. */
	if (is_idle)
		pool->stale_task_address = address;
	if (!address || address == pool->stale_task_address) {
		pool->task_address = 0;
		return is_idle;
	}
	if (address != pool->task_address && thread->turn.flags & TURN_HAS_TASK) {
		__u64 polled_ns = MAX(thread->run.accounted_until_ns, thread->turn.start_ns);
		__u64 boundary_ns = polled_ns + (now - polled_ns) / 2;

		end_turn_slow_path(thread, boundary_ns);
		thread->turn.start_ns = boundary_ns;
	}
	pool->task_address = address;
	pool->stale_task_address = 0;
	thread->turn.flags |= TURN_HAS_TASK;
	return false;
}

/* A queue can wake more threads than it has tasks. Call this at an idle wait: it discards the turn
 * if there is no evidence that a task ran in it. */
static __always_inline void discard_spurious_wakeup(struct measured_thread *thread)
{
	__u64 context_switches = runtime_read_context_switches();

	if (context_switches == thread->pool.idle_context_switches &&
	    !(thread->turn.flags & (TURN_HAS_TASK | TURN_SAMPLED))) {
		thread->turn.start_ns = thread->turn.flags = 0;
		thread->off_cpu.turn_waits = (struct waits){};
	}
	thread->pool.idle_context_switches = context_switches;
}
