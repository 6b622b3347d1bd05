/* Takes a stack sample of the current thread. */
#pragma once

#include "bpf/core/blocking_syscall.bpf.h"
#include "bpf/core/context_sample.bpf.h"
#include "bpf/core/off_cpu.bpf.h"
#include "bpf/core/ring_buffer.bpf.h"
#include "bpf/runtime/unwinder.h"

/* Later samples of a turn repeat frames that user space has already symbolized. */
#define MAX_WAKEUP_TURN_AGE_NS (1000 * NS_PER_MS)

struct sample_buffer {
	__u32 user_count; /* CONTEXT_UPROBE: the programs between their lock attempt and unlock */
	struct runtime_thread_state lock_holder;
	struct unwinder unwinder;
	struct sample_record sample;
};

/* A timer can interrupt a uprobe program, so each context has its own buffer. */
enum sample_context { CONTEXT_ATOMIC, CONTEXT_UPROBE, CONTEXT_COUNT };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, CONTEXT_COUNT);
	__type(key, __u32);
	__type(value, struct sample_buffer);
} sample_buffers SEC(".maps");

static __always_inline struct sample_buffer *acquire_sample_buffer(enum sample_context context)
{
	return lookup_by_id(&sample_buffers, context);
}

static __always_inline void unlock_sample_buffer(struct sample_buffer *buffer)
{
	__sync_fetch_and_add(&buffer->user_count, -1);
}

/* A uprobe program can be preempted by another on the same CPU. Returns false if that one may be
 * using `buffer`. It uses only atomic addition: arm64's JIT has no other atomics before Linux 5.18.
 */
static __always_inline bool try_lock_sample_buffer(struct sample_buffer *buffer)
{
	__sync_fetch_and_add(&buffer->user_count, 1);
	if (*(volatile __u32 *)&buffer->user_count == 1)
		return true;
	unlock_sample_buffer(buffer);
	return false;
}

/* return_address is nonzero at a uprobe, where it replaces the program counter. Inlined, because
 * the verifier allows only eight call frames. */
static __always_inline int capture_stack(struct sample_buffer *buffer, __u32 pid,
					 __u64 return_address, bool is_stalled)
{
	const struct process_config *config = find_config(pid);
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = get_user_regs(task);
	const struct runtime_thread_state *runtime = lookup_by_id(&runtime_threads, task->pid);

	if (!config)
		return 0;
	buffer->unwinder =
		(struct unwinder){.layout = config->layout,
				  .pc = return_address ? return_address : PT_REGS_IP(regs),
				  .fp = PT_REGS_FP(regs),
				  .link_register = LINK_REGISTER(regs),
				  .min_frame_address = PT_REGS_SP(regs)};
	buffer->sample.tls = TASK_THREAD_POINTER(task);
	/* The runtime's frames identify a short callback, so it needs no copy of the stack. */
	if (is_stalled || !runtime)
		buffer->unwinder.copy_end = PT_REGS_SP(regs) + STACK_COPY_BYTES;
	buffer->unwinder.trusted_depth = return_address != 0;
	return unwind_stack(&buffer->unwinder, &buffer->sample.stack, runtime);
}

/* `policy` is an enum wakeup_policy. */
__noinline int emit_sample(struct sample_buffer *buffer, __u32 policy)
{
	if (!buffer)
		return 0;
	__u64 size = __builtin_offsetof(struct sample_record, stack.frames) +
		     MIN(buffer->sample.stack.depth, STACK_MAX_FRAMES) * sizeof(struct raw_frame) +
		     buffer->sample.stack.copied_bytes;

	barrier_var(size);
	if (size <= sizeof(buffer->sample))
		emit_record(&buffer->sample, size, policy);
	return 0;
}

static __always_inline void fill_sample_record(struct sample_record *sample, enum record_kind kind,
					       const struct measured_thread *thread, __u64 now)
{
	sample->header = make_thread_header(kind, thread, now);
	sample->turn_start_ns = thread->turn.start_ns;
	sample->ready = thread_get_ready_count(thread);
	sample->ready_total = thread->turn.ready_total;
	sample->role = thread->identity.role;
	sample->run_serial = thread->run.serial;
	sample->waits = thread->off_cpu.turn_waits;
	sample->run_start = thread->run.start;
	sample->previous_run = thread->run.sampled_end;
	sample->callback = thread->run.callback;
	sample->weight_ns = 0;
}

__noinline int fill_turn_sample(struct sample_buffer *buffer, struct measured_thread *thread,
				__u32 kind, __u64 now)
{
	if (!thread || !buffer)
		return 0;
	struct sample_record *sample = &buffer->sample;

	if (thread->identity.role == ROLE_LOOP &&
	    get_turn_active_ns(thread, now) > settings.budget_ns)
		thread->turn.flags |= TURN_OVER_BUDGET;
	fill_sample_record(sample, kind, thread, now);
	if (kind == RECORD_SLEEP) {
		__u64 path = read_blocking_syscall(&sample->syscall, bpf_get_current_task_btf());

		if (path)
			read_path_argument(&sample->syscall, path);
	} else {
		sample->weight_ns = thread->sampler.unsampled_ns;
		thread->sampler.unsampled_ns = 0;
	}
	capture_stack(buffer, thread->identity.pid, 0,
		      thread->turn.flags & TURN_OVER_BUDGET ||
			      (kind == RECORD_SLEEP && thread->identity.role == ROLE_LOOP));
	return 0;
}

/* Samples the run that was polled last. `kind` is RECORD_SAMPLE or RECORD_SLEEP. Inlined, because a
 * call chain has only eight frames and 512 bytes of stack, and each of the two reads needs most. */
static __always_inline void sample_turn(struct measured_thread *thread, __u32 kind, __u64 now)
{
	struct sample_buffer *buffer = acquire_sample_buffer(CONTEXT_ATOMIC);
	__u64 active_ns = get_turn_active_ns(thread, now);

	if (!buffer)
		return;
	fill_turn_sample(buffer, thread, kind, now);
	if (thread->identity.role == ROLE_LOOP)
		sample_step_context(thread, &buffer->unwinder,
				    kind == RECORD_SLEEP || active_ns >= settings.budget_ns / 2,
				    now);
	/* Symbolization reads the target's heap, which changes, so a stall wakes user space. */
	bool is_urgent = thread->turn.flags & (TURN_OVER_BUDGET | TURN_STARTUP) &&
			 active_ns < MAX_WAKEUP_TURN_AGE_NS;

	emit_sample(buffer, is_urgent ? WAKEUP_BATCHED : WAKEUP_NONE);
	thread->run.sampled_end = (struct run_end){};
	thread->turn.flags |= TURN_SAMPLED | TURN_RUN_SAMPLED;
}
