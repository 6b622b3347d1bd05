/* Context switches: starts off-CPU intervals, and samples a thread that sleeps inside a turn. */
#pragma once

#include "bpf/abi/syscalls.h"
#include "bpf/core/lock_holder.bpf.h"
#include "bpf/core/rate_limiter.bpf.h"
#include "bpf/core/sample_clock.bpf.h"
#include "bpf/core/stack_sample.bpf.h"
#include "bpf/core/turn_timer.bpf.h"
#include "bpf/pool/task_slot.bpf.h"
#include "bpf/runtime/futex_wait.h"

enum futex_class { FUTEX_CLASS_OTHER, FUTEX_CLASS_IDLE, FUTEX_CLASS_RUNTIME_LOCK };

#define SLEEP_SITE_WINDOW_NS (100 * NS_PER_MS)
#define GOLDEN_RATIO_64 0x9e3779b97f4a7c15ULL

/* A contended futex mutex calls FUTEX_WAIT_BITSET_PRIVATE with val == 2. A parking worker can too,
 * once. So the wait is a lock only if park_address is known and differs from uaddr. */
static __always_inline bool is_parking(struct off_cpu_state *state, struct pt_regs *regs)
{
	enum { FUTEX_WAIT_BITSET_PRIVATE = 137, MUTEX_CONTENDED = 2 };
	__u64 uaddr = SYSCALL_PARM1(regs);

	if ((__u32)PT_REGS_PARM2_SYSCALL(regs) != FUTEX_WAIT_BITSET_PRIVATE ||
	    (__u32)PT_REGS_PARM3_SYSCALL(regs) != MUTEX_CONTENDED)
		state->park_address = uaddr;
	return !state->park_address || uaddr == state->park_address;
}

/* Whether the current thread's futex wait is on an object in `range`. Not inlined, so that the
 * registers do not add to the stack of the caller's deeper calls. */
__noinline int is_waiting_in_range(const struct futex_range *range)
{
	struct futex_wait wait = get_futex_wait(get_user_regs(bpf_get_current_task_btf()));

	return range && futex_wait_is_in_range(&wait, range, -1);
}

/* `is_idle` is the result of poll_task_slot(). */
static __always_inline enum futex_class classify_futex(struct measured_thread *thread,
						       struct task_struct *task, bool is_idle)
{
	struct pt_regs *regs = get_user_regs(task);

	if (SYSCALL_NUMBER(regs) != __NR_futex)
		return FUTEX_CLASS_OTHER;
	const struct process_config *config = find_config(thread->identity.pid);

	if (!config)
		return FUTEX_CLASS_OTHER;
	if (is_waiting_in_range(&config->known_waits[KNOWN_WAIT_RUNTIME_LOCK]))
		return FUTEX_CLASS_RUNTIME_LOCK;
	if (is_idle)
		return FUTEX_CLASS_IDLE;
	if (thread->identity.role == ROLE_LOOP)
		return config->flags & PROCESS_SHARES_LOOP && is_parking(&thread->off_cpu, regs)
			       ? FUTEX_CLASS_IDLE
			       : FUTEX_CLASS_OTHER;
	/* While uprobes are attached, only they end a task: the range also holds other locks. */
	if (thread->turn.flags & TURN_TASK && config->flags & PROCESS_POOL_PROBED)
		return FUTEX_CLASS_OTHER;
	if (is_waiting_in_range(&config->known_waits[KNOWN_WAIT_POOL_IDLE]))
		return FUTEX_CLASS_IDLE;
	return FUTEX_CLASS_OTHER;
}

/* Returns false if the call site was already in the filter. A new site bypasses the rate limit, so
 * that many short sleeps at one site cannot hide a long sleep at another. */
static __always_inline bool add_sleep_site(struct sampler_state *sampler, struct task_struct *task,
					   __u64 now)
{
	struct pt_regs *regs = get_user_regs(task);
	__u64 bit = 1ULL << ((PT_REGS_SP(regs) + SYSCALL_NUMBER(regs)) * GOLDEN_RATIO_64 >> 58);

	if (now - sampler->filter_reset_ns > SLEEP_SITE_WINDOW_NS) {
		sampler->filter_reset_ns = now;
		sampler->sleep_site_filter = 0;
	}
	if (sampler->sleep_site_filter & bit)
		return false;
	sampler->sleep_site_filter |= bit;
	return true;
}

static __always_inline void handle_switch_out(struct measured_thread *thread,
					      struct task_struct *task, bool is_preempted,
					      __u64 now)
{
	enum off_cpu_reason reason = is_preempted ? OFF_CPU_RUNNABLE : get_off_cpu_reason(task);
	enum futex_class futex = FUTEX_CLASS_OTHER;
	bool is_loop = thread->identity.role == ROLE_LOOP;

	flush_off_cpu_time(thread, now);
	bool is_idle = !is_loop && poll_task_slot(thread, now);

	if (reason != OFF_CPU_RUNNABLE)
		futex = classify_futex(thread, task, is_idle);
	thread->off_cpu.is_parked = futex == FUTEX_CLASS_IDLE;
	if (futex == FUTEX_CLASS_IDLE) {
		if (is_idle)
			discard_spurious_wakeup(thread);
		if (thread->turn.start_ns)
			end_turn(thread, now);
		return;
	}
	if (futex == FUTEX_CLASS_RUNTIME_LOCK && reason == OFF_CPU_ASLEEP)
		reason = OFF_CPU_RUNTIME_LOCK;
	/* A stop interrupts the loop's wait, but fexit misses a wait that predates the attach. */
	if (reason == OFF_CPU_STOPPED && is_loop && !thread->turn.start_ns)
		start_partial_turn(thread, now);
	if (ensure_turn_started(thread, now)) {
		if (is_loop)
			poll_callback_state(thread, now);
		if (is_loop && reason == OFF_CPU_RUNTIME_LOCK)
			sample_lock_holder(thread, now);
		if (reason == OFF_CPU_ASLEEP && (add_sleep_site(&thread->sampler, task, now) ||
						 rate_limit_allows(thread, SAMPLE_BLOCKED, now))) {
			sample_turn(thread, RECORD_SLEEP, now);
			rate_limit_consume(thread, SAMPLE_BLOCKED, now);
		}
	}
	start_off_cpu_interval(thread, task, reason, now);
}

static __always_inline void handle_switch_in(struct measured_thread *thread, __u64 now)
{
	thread->off_cpu.switch_in_ns = now;
	if (thread->off_cpu.is_parked)
		thread->turn.start_ns = now;
	thread->off_cpu.is_parked = false;
	request_substitute_tick(now);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool is_preempted, struct task_struct *previous, struct task_struct *next)
{
	struct measured_thread *thread = find_thread(previous);

	if (thread && !thread->identity.exit_ns)
		handle_switch_out(thread, previous, is_preempted, bpf_ktime_get_ns());
	thread = find_thread(next);
	set_substitute_tick_held(thread);
	if (!thread || thread->identity.exit_ns)
		return 0;
	handle_switch_in(thread, bpf_ktime_get_ns());
	if (thread->identity.role == ROLE_LOOP)
		note_cpu_holder(&thread->off_cpu.holder, previous, next);
	return 0;
}
