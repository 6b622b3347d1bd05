/* Writes records to the ring buffer, and batches the wakeups of user space. */
#pragma once

#include "bpf/abi/records.h"
#include "bpf/core/maps.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* user space sets the size */
} records SEC(".maps");

__u64 last_wakeup_ns;

/* User space also drains the ring buffer several times a second without a wakeup. */
enum wakeup_policy { WAKEUP_NONE, WAKEUP_BATCHED, WAKEUP_IMMEDIATE };

#define WAKEUP_BATCH_NS (20 * NS_PER_MS)

static __always_inline void emit_record(void *record, __u64 size, enum wakeup_policy policy)
{
	__u64 now = ((struct record_header *)record)->at_ns;
	__u64 elapsed_ns = now - last_wakeup_ns;
	bool is_filling = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
			  bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 4;
	bool should_wake = policy == WAKEUP_IMMEDIATE ||
			   (policy == WAKEUP_BATCHED && elapsed_ns > WAKEUP_BATCH_NS) ||
			   (is_filling && elapsed_ns > NS_PER_MS);

	if (should_wake)
		last_wakeup_ns = now;
	if (bpf_ringbuf_output(&records, record, size,
			       should_wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&loss_counters.dropped_records, 1);
}

/* `thread` must be the current thread. */
static __always_inline struct record_header
make_thread_header(enum record_kind kind, const struct measured_thread *thread, __u64 now)
{
	return (struct record_header){.kind = kind,
				      .turn_flags = thread->turn.flags,
				      .global_tid = get_current_global_tid(),
				      .pid = thread->identity.pid,
				      .tid = thread->identity.tid,
				      .at_ns = now};
}

static __always_inline struct record_header make_task_header(enum record_kind kind,
							     struct task_struct *task, __u64 now)
{
	return (struct record_header){.kind = kind,
				      .global_tid = task->pid,
				      .pid = get_local_pid(task),
				      .tid = get_local_tid(task),
				      .at_ns = now};
}

static void fill_thread_record(struct thread_record *record, enum record_kind kind,
			       struct task_struct *task)
{
	record->header = make_task_header(kind, task, bpf_ktime_get_ns());
	record->tls = TASK_THREAD_POINTER(task);
	record->sp = PT_REGS_SP(get_user_regs(task));
	record->start_ns = task->start_time;
	record->run_delay_ns = get_run_delay_ns(task);
	record->details = (struct thread_details){};
	BPF_CORE_READ_INTO(&record->name, task, comm);
}

/* `details` may be NULL. Not inlined, because a call chain has only 512 bytes of stack. */
static __noinline void emit_thread_record(enum record_kind kind, struct task_struct *task,
					  const struct thread_details *details,
					  enum wakeup_policy policy)
{
	struct thread_record record;

	fill_thread_record(&record, kind, task);
	if (details)
		record.details = *details;
	emit_record(&record, sizeof(record), policy);
}
