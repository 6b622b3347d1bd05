/* libuv's thread pool, from entry probes only: on some kernels a uretprobe kills a target that runs
 * under seccomp. The address of its `struct uv__work` identifies a task. */
#pragma once

#include "bpf/abi/uprobe.h"
#include "bpf/core/rate_limiter.bpf.h"
#include "bpf/core/stack_sample.bpf.h"
#include "bpf/core/turn_timer.bpf.h"

/* Offsets in libuv's public structures, which its ABI fixes. */
enum {
	UV_FS_TYPE = 64,
	UV_FS_RESULT = 88,
	UV_FS_FILE = 280,
	UV_FS_WORK = 336,
	UV_WORK_WORK = 88,
	UV_HANDLE_LOOP = 8,
};

/* A lower bound on sizeof(uv_loop_t), which depends on the C library. */
enum { UV_LOOP_MIN_SIZE = 512 };

/* Returns whether PROCESS_POOL_PROBED is set. A hit on any thread slows the target, so user space
 * is woken periodically to check the rate. */
static __always_inline bool count_probe_hit(struct task_struct *task)
{
	if (!may_be_followed(task))
		return false;
	__u32 pid = get_local_pid(task);
	struct process_state *process = lookup_by_id(&processes, pid);

	if (!process)
		return false;
	if (++process->probe_hits % PROBE_HITS_PER_WAKEUP == 0)
		emit_thread_record(RECORD_PROBE_HITS, task, NULL, WAKEUP_IMMEDIATE);
	return get_config(process, pid)->flags & PROCESS_POOL_PROBED;
}

static __always_inline struct pool_task read_pool_task(__u64 work, enum uv_work_kind kind)
{
	struct pool_task task = {.address = work, .fs_type = FS_TYPE_NONE, .fd = -1};

	if (kind == UV_WORK_SLOW_IO)
		task.fs_type = FS_TYPE_DNS;
	if (kind == UV_WORK_FAST_IO) {
		task.fs_type = (__s32)read_user_word(work - UV_FS_WORK + UV_FS_TYPE);
		task.fd = (__s32)read_user_word(work - UV_FS_WORK + UV_FS_FILE);
	}
	return task;
}

__noinline int libuv_handle_submit(__u64 work, __u32 kind, __u64 return_address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	/* The uv_queue_work() uprobe stays attached while the others are suspended. */
	if (!count_probe_hit(task) && (kind != UV_WORK_CPU || !find_process(task)))
		return 0;
	struct sample_buffer *buffer = acquire_sample_buffer(CONTEXT_UPROBE);
	struct measured_thread *thread = find_thread(task);

	if (!buffer)
		return 0;
	struct sample_record *sample = &buffer->sample;
	__u64 now = bpf_ktime_get_ns();
	/* Separate limits keep frequent file operations from hiding rarer, longer tasks. */
	enum sample_class class =
		kind == UV_WORK_FAST_IO ? SAMPLE_FILE_SUBMIT : SAMPLE_OTHER_SUBMIT;
	struct task_record record = {make_task_header(RECORD_TASK_QUEUED, task, now),
				     read_pool_task(work, kind)};

	/* Even without frames, a burst of sample records would fill the ring buffer. */
	if (!thread || !rate_limit_allows(thread, class, now) || !try_lock_sample_buffer(buffer)) {
		emit_record(&record, sizeof(record), WAKEUP_NONE);
		return 0;
	}
	sample->header = record.header;
	sample->header.kind = RECORD_SUBMIT;
	sample->task = record.task;
	sample->stack.depth = sample->stack.flags = sample->stack.copied_bytes = 0;
	sample->tls = 0;
	capture_stack(buffer, thread->identity.pid, return_address, false);
	rate_limit_consume(thread, class, now);
	emit_sample(buffer, WAKEUP_NONE);
	unlock_sample_buffer(buffer);
	return 0;
}

/* A task can make synchronous uv_fs calls, as readFile does from Node.js 26. If its last call is
 * fstat, it leaves the descriptor open for later tasks to read. */
static __always_inline void handle_nested_call(struct pool_state *pool, struct pool_task call)
{
	pool->opened_fd = call.fs_type == FS_TYPE_FSTAT ? call.fd : -1;
}

/* The descriptor's next owner must not inherit its opener. */
static __always_inline void emit_closed_file(struct task_struct *task, struct pool_task call)
{
	struct task_record record = {make_task_header(RECORD_FILE_CLOSED, task, bpf_ktime_get_ns()),
				     call};

	emit_record(&record, sizeof(record), WAKEUP_NONE);
}

/* At the entry of `function`, one of libuv's work functions. */
static __always_inline int libuv_handle_task_start(__u64 work, enum uv_work_kind kind,
						   __u64 function)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!count_probe_hit(task))
		return 0;
	struct measured_thread *thread = find_thread(task);
	/* Synchronous calls use the same functions, but only uv__work_submit() sets work->work. */
	bool is_queued = read_user_word(work) == function;
	struct pool_task call = read_pool_task(work, kind);

	if (!is_queued && call.fs_type == FS_TYPE_CLOSE)
		emit_closed_file(task, call);
	if (!thread && is_queued)
		thread = add_current_thread(ROLE_POOL);
	if (!thread || thread->identity.role != ROLE_POOL)
		return 0;
	if (!is_queued) {
		handle_nested_call(&thread->pool, call);
		return 0;
	}
	__u64 now = bpf_ktime_get_ns();

	if (thread->turn.start_ns)
		end_turn(thread, now);
	thread->turn.start_ns = now;
	thread->turn.flags = TURN_TASK;

	struct task_record record = {make_thread_header(RECORD_TASK_START, thread, now), call};

	thread->pool = (struct pool_state){work, record.task.fs_type, -1};
	emit_record(&record, sizeof(record), WAKEUP_NONE);
	return 0;
}

/* The runtime queues later reads of the file itself. The descriptor links them to the opener. */
static __always_inline void emit_opened_file(const struct measured_thread *thread, __u64 now)
{
	const struct pool_state *pool = &thread->pool;
	struct task_record record = {make_thread_header(RECORD_FILE_OPENED, thread, now),
				     {pool->task_address, pool->fs_type, pool->opened_fd}};

	if (pool->fs_type == FS_TYPE_OPEN)
		record.task.fd =
			(__s32)read_user_word(pool->task_address - UV_FS_WORK + UV_FS_RESULT);
	if (record.task.fd >= 0)
		emit_record(&record, sizeof(record), WAKEUP_NONE);
}

/* wq_async follows a pthread_mutex_t, so its offset is 176 with musl or on x86-64, and 184 with
 * glibc on arm64. It is the only async handle inside uv_loop_t, which identifies it at any offset.
 */
static __always_inline bool is_work_queue_handle(__u64 handle)
{
	return handle - read_user_word(handle + UV_HANDLE_LOOP) < UV_LOOP_MIN_SIZE;
}

/* uv_async_send(handle): a pool thread signals loop->wq_async when a task is done. */
static __always_inline int libuv_handle_task_end(__u64 handle)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct measured_thread *thread = find_thread(task);

	count_probe_hit(task);
	if (!thread || thread->identity.role != ROLE_POOL || !thread->turn.start_ns ||
	    !is_work_queue_handle(handle))
		return 0;
	__u64 now = bpf_ktime_get_ns();

	if (thread->turn.flags & TURN_TASK)
		emit_opened_file(thread, now);
	end_turn(thread, now);
	return 0;
}
