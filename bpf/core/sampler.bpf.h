/* Decides when to sample the stack of a running thread.
 *
 * The sampler runs at each hrtimer expiry that interrupts a target thread. A busy CPU already takes
 * the kernel's tick, so the sample clock is requested only if a sample is due before that. */
#pragma once

#include "bpf/core/rate_limiter.bpf.h"
#include "bpf/core/sample_clock.bpf.h"
#include "bpf/core/stack_sample.bpf.h"
#include "bpf/core/turn_timer.bpf.h"
#include "bpf/pool/task_slot.bpf.h"

#define MAX_POOL_SAMPLE_INTERVAL_NS (100 * NS_PER_MS)

/* Any process can make hrtimers expire at any rate. After a poll, a CPU ignores them for three
 * times the poll's duration. The maximum keeps a hypervisor pause from suspending sampling. */
enum { POLL_INTERVAL_RATIO = 3 };
#define MIN_POLL_INTERVAL_NS (NS_PER_MS / 10)
#define MAX_POLL_INTERVAL_NS (3 * NS_PER_MS)

/* A timer that expires late shows that the hypervisor descheduled the CPU. Count the delay as
 * run-queue time, so that no function is charged for it. */
static __always_inline void account_steal_time(struct measured_thread *thread, __u64 expiry_ns,
					       __u64 now)
{
	__u64 accounted_ns = MAX(thread->run.accounted_until_ns, thread->turn.start_ns);
	__u64 steal_ns = now - MAX(expiry_ns, accounted_ns);

	if (expiry_ns + NS_PER_MS > now || accounted_ns + settings.tick_ns / 2 > now)
		return;
	add_waits(thread, &(struct waits){.queued_ns = steal_ns});
	thread->run.accounted_until_ns = accounted_ns + steal_ns;
}

/* Whether the run exceeds leave_ns, or the turn exceeds leave_ns for each ready descriptor. */
static __always_inline bool may_become_stall(const struct measured_thread *thread,
					     enum run_transition transition, __u64 active_ns)
{
	__u64 expected_ns = settings.leave_ns * MAX(thread_get_ready_count(thread), 1);

	if (transition == RUN_SAME && thread->run.observed_ns >= settings.leave_ns)
		return true;
	return transition != RUN_NEXT_READY && active_ns > MIN(expected_ns, settings.budget_ns);
}

/* A mostly idle loop is sampled less often, so that the cost stays proportional to its work. */
static __always_inline bool is_background_sample_due(const struct sampler_state *sampler, __u64 now)
{
	if (sampler->unsampled_ns >= settings.background_period_ns)
		return now >= sampler->next_background_ns;
	return now >= sampler->next_background_ns + 2 * settings.background_period_ns;
}

/* Returns for how many microseconds the sample clock is needed, or 0 if the tick suffices. */
__noinline int poll_loop_thread(struct measured_thread *thread, __u64 now)
{
	if (!thread)
		return 0;
	struct sampler_state *sampler = &thread->sampler;
	enum run_transition transition = poll_callback_state(thread, now);
	__u64 active_ns = get_turn_active_ns(thread, now);
	__u64 interval_ns = get_sample_interval_ns(active_ns);
	bool needs_first_sample = !(thread->turn.flags & TURN_RUN_SAMPLED) &&
				  thread->run.observed_ns >= settings.leave_ns;
	bool is_background = is_background_sample_due(sampler, now);
	/* A run that may exceed the budget gets one sample with its request, even if the token
	 * bucket is empty. */
	bool is_required = is_background || (!has_searched_request(thread) &&
					     thread->run.observed_ns >= settings.budget_ns / 2);
	bool is_due = needs_first_sample || now + interval_ns / 4 >= sampler->next_sample_ns;
	bool is_long = may_become_stall(thread, transition, active_ns);

	if (is_background)
		sampler->next_background_ns = now + settings.background_period_ns;
	else if (!is_long || !is_due)
		return 0;
	if ((!is_required || min_sample_interval_ns) &&
	    !rate_limit_allows(thread, SAMPLE_RUNNING, now))
		return 0;
	sample_turn(thread, RECORD_SAMPLE, now);
	rate_limit_consume(thread, SAMPLE_RUNNING, now);
	sampler->next_sample_ns = now + interval_ns;
	/* Starting and stopping the clock costs more than a background sample does. */
	if (!is_long || interval_ns >= settings.tick_ns * 3 / 4)
		return 0;
	/* The clock's phase is arbitrary, so the lease must cover one period more than interval_ns.
	 * Two more save wakeups of the controller thread. */
	return (interval_ns + 3 * settings.leave_ns) / 1000;
}

/* A pool task needs only enough samples to classify its work. */
static __always_inline void poll_pool_thread(struct measured_thread *thread, __u64 now)
{
	poll_task_slot(thread, now);
	__u64 active_ns = get_turn_active_ns(thread, now);

	thread->run.accounted_until_ns = now;
	if (active_ns < settings.leave_ns ||
	    (thread->turn.flags & TURN_SAMPLED && now < thread->sampler.next_sample_ns))
		return;
	if (!rate_limit_allows(thread, SAMPLE_RUNNING, now))
		return;
	sample_turn(thread, RECORD_SAMPLE, now);
	rate_limit_consume(thread, SAMPLE_RUNNING, now);
	thread->sampler.next_sample_ns = now + MIN(2 * active_ns, MAX_POOL_SAMPLE_INTERVAL_NS);
}

static __always_inline void poll_thread(struct measured_thread *thread, __u64 expiry_ns, __u64 now)
{
	__u64 period_ns = settings.substitute_tick_ns ?: settings.tick_ns;
	__u64 running_ns = MIN(now - thread->sampler.last_interrupt_ns, period_ns);

	thread->sampler.last_interrupt_ns = now;
	flush_off_cpu_time(thread, now);
	if (!ensure_turn_started(thread, now))
		return;
	account_steal_time(thread, expiry_ns, now);
	thread->sampler.unsampled_ns += running_ns;
	if (thread->identity.role == ROLE_POOL) {
		poll_pool_thread(thread, now);
		return;
	}
	__u64 lease_ns = poll_loop_thread(thread, now) * 1000ULL;

	if (lease_ns)
		extend_clock_lease(CLOCK_RATE_FAST, now, lease_ns);
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_timer, struct hrtimer *timer)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct measured_thread *thread = find_thread(task);

	/* A target's thread can be running, and not measured yet. */
	if (!may_be_followed(task))
		set_substitute_tick_held(false);
	if (!thread || thread->identity.exit_ns)
		return 0;
	struct sample_clock *clock = get_sample_clock();
	__u64 now = bpf_ktime_get_ns();

	if (!clock || now < clock->next_poll_ns)
		return 0;
	/* Linux 5.15 lets a hard timer re-enter this program while it runs for a soft timer. */
	clock->next_poll_ns = now + MAX_POLL_INTERVAL_NS;
	poll_thread(thread, timer->node.expires, now);
	request_substitute_tick(now);
	__u64 end_ns = bpf_ktime_get_ns();
	__u64 interval_ns = MIN((end_ns - now) * POLL_INTERVAL_RATIO, MAX_POLL_INTERVAL_NS);

	clock->next_poll_ns = end_ns + MAX(interval_ns, MIN_POLL_INTERVAL_NS);
	return 0;
}
