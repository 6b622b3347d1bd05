/* Netty: a turn reads each ready channel, and then runs the tasks of its queue. */
#pragma once

#include "bpf/core/maps.bpf.h"

/* A callback id has the number of tasks in its low bits, and the channel's index above them. */
enum { NETTY_CHANNEL_SHIFT = 48, NETTY_AFTER_CHANNELS = 0x7fff };
#define NETTY_TASK_MASK ((1ULL << NETTY_CHANNEL_SHIFT) - 1)

static __always_inline __u64 read_heap_path(const struct heap_path *path)
{
	__u64 object = read_user_word(path->root);

	for (int i = 0; i < HEAP_PATH_MAX_REFERENCES && path->reference_offsets[i]; i++)
		object = heap_path_decode_reference(
			path, read_user_word(object + path->reference_offsets[i]));
	return read_user_word(object + path->field_offset);
}

/* Only a read system call shows that the loop has moved to another channel. A handler's own reads
 * look the same, so the index is limited by the number of ready channels, and by the first task. */
static __always_inline __u64 netty_estimate_channel_index(const struct measured_thread *thread,
							  const struct callback_state *state)
{
	const struct callback_state *previous = &thread->run.callback;
	__u64 index = previous->id >> NETTY_CHANNEL_SHIFT;

	if (!(thread->turn.flags & TURN_RUN_POLLED) || !previous->id)
		return 0;
	if (state->id != (previous->id & NETTY_TASK_MASK))
		return NETTY_AFTER_CHANNELS;
	/* The first poll can precede the first channel's read. */
	if (thread->turn.ready <= 1 || index >= thread->turn.ready)
		return index;
	return index + (state->io_count != previous->io_count);
}

static __always_inline bool hotspot_read_callback_state(const struct measured_thread *thread,
							const struct runtime_thread_state *runtime,
							struct callback_state *state)
{
	if (!runtime->task_counter.root)
		return false;
	/* The queue's consumerIndex increases by 2 for each task. */
	state->id = (read_heap_path(&runtime->task_counter) / 2 + 1) & NETTY_TASK_MASK;
	state->id |= netty_estimate_channel_index(thread, state) << NETTY_CHANNEL_SHIFT;
	return true;
}
