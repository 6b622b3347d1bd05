/* The state of a loop or pool thread. User space may insert an entry for a thread that has not
 * reached a hook; after that, only the BPF programs update it.
 *
 * A pool thread's turn is one task or, if tasks are not observable, the span between two idle
 * waits. */
#pragma once

#include "bpf/abi/histogram.h"
#include "bpf/abi/timing.h"
#include "bpf/abi/token_bucket.h"
#include "bpf/abi/types.h"

enum thread_role { ROLE_UNKNOWN, ROLE_LOOP, ROLE_POOL };

/* Any flag sends the end of the turn to the slow path, which clears them all. */
enum turn_flag {
	TURN_PARTIAL = 1 << 0, /* its start was not observed */
	TURN_STARTUP = 1 << 1, /* from exec to the first wait */
	TURN_TASK = 1 << 2,    /* a uprobe started it */
	TURN_LAST = 1 << 3,    /* the thread exited in it */
	TURN_WAITED = 1 << 4,
	TURN_SAMPLED = 1 << 5,
	TURN_OVER_BUDGET = 1 << 6,
	TURN_RUN_STARTED = 1 << 7, /* run.start is valid */
	TURN_RUN_POLLED = 1 << 8,  /* run.callback describes the current run */
	TURN_RUN_SAMPLED = 1 << 9,
	TURN_HAS_TASK = 1 << 10, /* a poll found a task in the thread's task_slot */
};

enum { WAIT_ID_NONE = -1 };

/* All that a short turn touches, apart from one histogram bucket. */
struct turn_timer {
	__u64 start_ns;	    /* 0 between turns */
	__u64 off_since_ns; /* nonzero while an off-CPU interval has yet to be accounted for */
	__u64 busy_ns;
	__u64 max_duration_ns;
	__u64 ready_total;
	__u64 peak_ready_at_ns;
	/* The loop's epoll or io_uring descriptor. For poll and select, a value below WAIT_ID_NONE
	 * that is derived from the stack pointer. */
	__s32 wait_id;
	__u32 ready; /* the result of the latest wait */
	__u32 previous_ready;
	__u16 peak_ready; /* the largest recent result */
	__u16 flags;	  /* enum turn_flag */
};
_Static_assert(sizeof(struct turn_timer) == 64, "the size of a cache line");

struct thread_identity {
	__u32 pid, tid;
	__u32 role; /* enum thread_role */
	__u32 padding;
	__u64 wait_sp; /* the stack pointer at the loop's wait; a nested wait is below it */
	__u64 wait_file_type, wait_context_switches; /* when that wait became the loop's */
	__u64 exit_ns;				     /* or 0 */
};

enum off_cpu_reason { OFF_CPU_RUNNABLE, OFF_CPU_ASLEEP, OFF_CPU_STOPPED, OFF_CPU_RUNTIME_LOCK };

/* The task that ran last before the thread did. */
struct cpu_holder {
	__u64 wait_ns; /* since the latest record */
	char name[16]; /* empty if the CPU was idle */
	__u32 pid;
	__u32 padding;
};

struct off_cpu_state {
	__u64 switch_in_ns;
	__u64 run_delay_ns;	 /* sched_info.run_delay at the latest switch out */
	__u64 throttle_clock_ns; /* the sum of its cgroups' throttled_time */
	__u64 throttle_group;	 /* the struct task_group at which that sum starts, or 0 */
	__u64 park_address;	 /* PROCESS_SHARES_LOOP: the futex that it parks on */
	__u32 reason;		 /* enum off_cpu_reason */
	__u32 is_parked;	 /* its next turn starts when it is switched in */
	struct quota quota;
	struct waits turn_waits;
	struct waits wakeup_waits; /* between the wakeup and the start of the turn */
	struct waits total_waits;
	struct cpu_holder holder;
};

enum callback_flag {
	CALLBACK_HAS_RUNTIME_ID = 1 << 0,  /* otherwise `id` is derived from I/O counts */
	CALLBACK_IDS_ARE_DOUBLES = 1 << 1, /* the first three fields hold IEEE 754 bit patterns */
	CALLBACK_DEFERS_EVENTS = 1 << 2,   /* a wait's events may be handled one turn later */
	CALLBACK_ID_IS_COUNT = 1 << 3,	   /* of callbacks, in the loops that maintain it */
};

/* Counters that distinguish one run from the next. A runtime leaves those that it lacks at 0. */
struct callback_state {
	__u64 id;
	__u64 trigger_id;
	__u64 created_count;
	__u64 microtask_count;
	__u64 io_count; /* read calls; without a runtime id, write calls too */
	__u64 written_bytes;
	__u32 flags; /* enum callback_flag */
	__u32 padding;
};

struct run_state {
	/* The turn's time up to here has been attributed to a run or to a wait. */
	__u64 accounted_until_ns;
	__u64 observed_ns; /* the current run's duration between its first and latest polls */
	__u32 serial;
	__u32 padding;
	struct callback_state callback;
	struct mark start;
	struct run_end sampled_end;
};

enum sample_class {
	SAMPLE_RUNNING,
	SAMPLE_BLOCKED,
	SAMPLE_FILE_SUBMIT,
	SAMPLE_OTHER_SUBMIT,
	SAMPLE_LOCK_HOLDER,
	SAMPLE_CLASS_COUNT,
};

/* A young step may not have reached its router, and any search can fail on a broken stack. */
enum request_search { SEARCH_NONE, SEARCH_WAS_EARLY, SEARCH_HAS_FAILED, SEARCH_DONE };

struct sampler_state {
	__u64 last_interrupt_ns;
	__u64 unsampled_ns; /* running time, which becomes the next sample's weight */
	__u64 next_sample_ns;
	__u64 next_background_ns;
	__u64 next_lock_holder_ns;
	__u64 sleep_site_filter; /* a Bloom filter of the call sites of recently sampled sleeps */
	__u64 filter_reset_ns;
	__u32 context_serial; /* the run.serial of the latest step whose context was read */
	__u32 request_search; /* enum request_search, in that step */
	struct token_bucket rate_limits[SAMPLE_CLASS_COUNT];
};

struct pool_state {
	__u64 task_address;
	__s32 fs_type;
	__s32 opened_fd; /* a descriptor that the task leaves open, or -1 */
	/* Values of task_slot and context_switches when the thread was last idle. */
	__u64 stale_task_address, idle_context_switches;
};

struct measured_thread {
	struct turn_timer turn;
	struct thread_identity identity;
	struct off_cpu_state off_cpu;
	struct run_state run;
	struct sampler_state sampler;
	struct pool_state pool;
	__u32 histogram[HISTOGRAM_BUCKETS]; /* of turns; may wrap, as user space takes differences
					     */
};
_Static_assert(sizeof(struct measured_thread) == 640 + 4 * HISTOGRAM_BUCKETS,
	       "no implicit padding");

/* The number of ready descriptors that the current turn may be serving. */
static inline __u32 thread_get_ready_count(const struct measured_thread *thread)
{
	if (thread->run.callback.flags & CALLBACK_DEFERS_EVENTS &&
	    thread->turn.previous_ready > thread->turn.ready)
		return thread->turn.previous_ready;
	return thread->turn.ready;
}
