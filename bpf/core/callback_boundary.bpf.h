/* Detects the boundary between two runs of a turn by polling a few counters, without a stack. */
#pragma once

#include "bpf/core/off_cpu.bpf.h"
#include "bpf/runtime/callback_state.bpf.h"

enum run_transition {
	RUN_FIRST,
	RUN_SAME,
	RUN_NEXT_READY, /* the loop has advanced to another ready descriptor */
	RUN_NEXT_QUEUED,
};

/* With more ready descriptors, the first run that is polled is probably not the turn's first. */
enum { MAX_READY_FOR_FIRST_RUN = 4 };

static __always_inline bool is_same_run(const struct measured_thread *thread,
					const struct callback_state *current)
{
	const struct callback_state *previous = &thread->run.callback;
	bool may_have_several_ready = thread->turn.ready > 1 || thread->turn.flags & TURN_PARTIAL;

	if (current->id != previous->id || current->microtask_count != previous->microtask_count)
		return false;
	if (current->id || !may_have_several_ready || current->io_count == previous->io_count)
		return true;
	return !runtime_is_in_internal_io(thread);
}

static __always_inline void end_run(struct measured_thread *thread, __u64 at_ns)
{
	if (thread->turn.flags & TURN_RUN_SAMPLED)
		thread->run.sampled_end = (struct run_end){{at_ns, thread->off_cpu.turn_waits},
							   thread->run.observed_ns};
	thread->turn.flags &= ~(TURN_RUN_POLLED | TURN_RUN_SAMPLED);
}

static __always_inline void start_next_run(struct measured_thread *thread, __u64 at_ns)
{
	end_run(thread, at_ns);
	thread->run.start = (struct mark){at_ns, thread->off_cpu.turn_waits};
	thread->turn.flags |= TURN_RUN_STARTED;
}

/* Returns an enum run_transition. A boundary is assumed to be halfway between two polls. */
__noinline int poll_callback_state(struct measured_thread *thread, __u64 now)
{
	if (!thread)
		return RUN_FIRST;
	struct run_state *run = &thread->run;
	enum run_transition transition = RUN_FIRST;
	struct callback_state current;

	runtime_read_callback_state(thread, &current);
	/* The id changes when user space publishes the runtime's addresses. That is no boundary. */
	if (current.flags & ~run->callback.flags & CALLBACK_HAS_RUNTIME_ID)
		run->callback = current;
	if (!(thread->turn.flags & TURN_RUN_STARTED)) {
		run->start = (struct mark){.at_ns = thread->turn.start_ns};
		if (thread->turn.ready > MAX_READY_FOR_FIRST_RUN)
			run->start.at_ns += get_turn_active_ns(thread, now) / 2;
	} else if (!(thread->turn.flags & TURN_RUN_POLLED)) {
		/* A uprobe has set the exact start of this run. */
	} else if (is_same_run(thread, &current)) {
		transition = RUN_SAME;
		run->observed_ns += now - run->accounted_until_ns;
	} else {
		bool has_read = current.io_count != run->callback.io_count;

		transition = thread->turn.ready > 1 && has_read ? RUN_NEXT_READY : RUN_NEXT_QUEUED;
		start_next_run(thread, now - (now - run->accounted_until_ns) / 2);
	}
	if (transition != RUN_SAME) {
		run->serial++;
		run->observed_ns = 0;
	}
	thread->turn.flags |= TURN_RUN_STARTED | TURN_RUN_POLLED;
	run->callback = current;
	run->accounted_until_ns = now;
	return transition;
}
