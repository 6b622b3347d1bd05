/* The records that the BPF programs write to the ring buffer and to the task iterator. */
#pragma once

#include "bpf/abi/futex.h"
#include "bpf/abi/raw_context.h"
#include "bpf/abi/thread.h"

enum record_kind {
	RECORD_SAMPLE,	    /* sample_record: a running thread */
	RECORD_SLEEP,	    /* sample_record: a thread that is about to sleep */
	RECORD_SUBMIT,	    /* sample_record: a thread that queues a pool task */
	RECORD_LOCK_HOLDER, /* sample_record: a loop, with the stack of the thread that it waits for
			     */
	RECORD_TURN,	    /* turn_record */
	RECORD_TASK_QUEUED, /* task_record: replaces a RECORD_SUBMIT that has no stack */
	RECORD_TASK_START,  /* task_record */
	RECORD_FILE_OPENED, /* task_record */
	RECORD_FILE_CLOSED, /* task_record: by a synchronous call */
	RECORD_CONTEXT,	    /* context_record: precedes a sample of its step */
	RECORD_CPU_HOLDER,  /* cpu_holder_record */
	RECORD_THREAD_START, /* this and the following: thread_record */
	RECORD_LOOP_FOUND,
	RECORD_THREAD_EXIT,
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_PROCESS_EXIT,
	RECORD_PROBE_HITS, /* after every PROBE_HITS_PER_WAKEUP hits */
	RECORD_KIND_COUNT
};

struct record_header {
	__u16 kind;
	__u16 turn_flags;
	__u32 global_tid;
	__u32 pid, tid;
	__u64 at_ns;
};
_Static_assert(sizeof(struct record_header) == 24, "no implicit padding");

struct turn_record {
	struct record_header header;
	__u64 start_ns;
	struct waits waits;
	struct waits wakeup_waits;
	struct run_end last_run;
	__u32 ready;
	__u16 peak_ready;
	__u16 role;
	__u32 waiting_count; /* connections, at the end of a stall */
	__u32 padding;
};
_Static_assert(sizeof(struct turn_record) == 184, "no implicit padding");

/* Sets every field but the header. start_ns is passed because the end of a turn clears it first. */
static inline void turn_record_fill(struct turn_record *record,
				    const struct measured_thread *thread, __u64 start_ns)
{
	record->start_ns = start_ns;
	record->waits = thread->off_cpu.turn_waits;
	record->wakeup_waits = thread->off_cpu.wakeup_waits;
	record->last_run = thread->run.sampled_end;
	record->ready = thread_get_ready_count(thread);
	record->peak_ready = thread->turn.peak_ready;
	record->role = (__u16)thread->identity.role;
	record->waiting_count = record->padding = 0;
}

struct cpu_holder_record {
	struct record_header header;
	struct cpu_holder holder;
};

/* libuv's uv_fs_type, extended with negative values for tasks that are not file operations. */
enum {
	FS_TYPE_DNS = -2,
	FS_TYPE_NONE = -1,
	FS_TYPE_OPEN = 1,
	FS_TYPE_CLOSE = 2,
	FS_TYPE_FSTAT = 8
};

struct pool_task {
	__u64 address;
	__s32 fs_type;
	__s32 fd;
};

struct task_record {
	struct record_header header;
	struct pool_task task;
};

enum wait_object {
	WAIT_OBJECT_UNKNOWN,
	WAIT_OBJECT_PATH_ARGUMENT, /* `path` is the system call's argument */
	WAIT_OBJECT_FILE, /* `path` holds NUL-terminated components, the last component first */
	WAIT_OBJECT_PIPE,
	WAIT_OBJECT_SOCKET,
};

enum sleep_kind {
	SLEEP_INTERRUPTIBLE,
	SLEEP_IO_WAIT,
	SLEEP_UNINTERRUPTIBLE,
	SLEEP_FD_TABLE_RESIZE,
};

enum { MAX_WAIT_PATH_BYTES = 256, MAX_PATH_COMPONENT_BYTES = 128 };

/* What a sleeping thread waits on. */
struct blocking_syscall {
	__s32 number; /* SYSCALL_NONE in a page fault */
	__s32 fd;
	__u8 object;	 /* enum wait_object */
	__u8 sleep_kind; /* enum sleep_kind */
	__u16 is_truncated;
	__u32 path_size;
	char path[MAX_WAIT_PATH_BYTES + MAX_PATH_COMPONENT_BYTES];
};
_Static_assert(sizeof(struct blocking_syscall) == 400, "no implicit padding");

/* Variable in size: the unused end of `stack` is not written. */
struct sample_record {
	struct record_header header;
	__u64 turn_start_ns;
	__u64 weight_ns;
	__u64 tls;
	__u64 ready_total;
	__u32 ready;
	__u32 run_serial;
	__u32 role;
	__u32 padding;
	struct waits waits;
	struct mark run_start;
	struct run_end previous_run;
	struct callback_state callback;
	struct pool_task task;
	struct blocking_syscall syscall;
	struct raw_stack stack;
};
_Static_assert(sizeof(struct sample_record) == 688 + sizeof(struct raw_stack),
	       "no implicit padding");

struct context_record {
	struct record_header header;
	__u32 run_serial;
	__u32 padding;
	struct raw_context context;
};

/* Each field is set in one kind of record, and 0 in the others. */
struct thread_details {
	__u32 parent_pid;	  /* RECORD_FORK */
	__u32 spawner_global_tid; /* RECORD_EXEC */
	__s32 wait_id;		  /* RECORD_LOOP_FOUND */
	__u32 padding;
};

struct thread_record {
	struct record_header header;
	__u64 tls, sp;
	__u64 start_ns;
	__u64 run_delay_ns;
	struct thread_details details;
	char name[16];
};
_Static_assert(sizeof(struct thread_record) == 88, "no implicit padding");

/* The task iterator's output for one thread. The registers are stale if the thread is running. */
struct task_snapshot {
	struct thread_record thread;
	__u64 pc, fp;
	__u64 syscall_arguments[4];
	struct futex_wait futex_wait; /* valid if the system call is futex */
	__u64 path_address;	      /* of the system call's path argument, or 0 */
	__u32 off_cpu_reason;
	__u32 padding;
	struct blocking_syscall syscall;
};
