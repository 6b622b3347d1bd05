/* Native code: the only sign of a new callback is a read or write system call. */
#pragma once

#include "bpf/abi/thread.h"
#include "bpf/core/common.bpf.h"

static __always_inline void native_read_callback_state(const struct measured_thread *thread,
						       struct task_struct *task,
						       struct callback_state *state)
{
	if (!bpf_core_field_exists(task->ioac.syscw))
		return;
	state->io_count += task->ioac.syscw;
	if (thread->turn.ready > 1)
		state->id = state->io_count;
}
