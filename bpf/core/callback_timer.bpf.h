/* --callbacks: exact durations of callbacks and loop phases, from uprobes. A callback lasts until
 * the next callback, phase or wait begins, so it includes the microtasks that it triggers. */
#pragma once

#include "bpf/abi/uprobe.h"
#include "bpf/core/callback_boundary.bpf.h"
#include "bpf/core/maps.bpf.h"

/* An upper bound on the code size of the SCOPE_INTERNAL function. */
enum { MAX_INTERNAL_FUNCTION_BYTES = 1024 };
enum { PHASE_BETWEEN_TURNS = PHASES };

struct callback_totals zeroed_callback_totals;

/* Ends the current callback and phase. `phase` is an enum phase, or PHASE_BETWEEN_TURNS. */
__noinline int enter_phase(__u32 phase, __u64 now)
{
	struct callback_totals *totals = lookup_by_id(&callback_totals, get_current_global_tid());

	if (!totals)
		return 0;
	if (totals->callback_start_ns) {
		__u64 duration_ns = now - totals->callback_start_ns;

		totals->histogram[histogram_bucket(duration_ns)]++;
		totals->max_duration_ns = MAX(totals->max_duration_ns, duration_ns);
		totals->callback_start_ns = 0;
	}
	if (totals->phase_start_ns)
		totals->phase_ns[totals->phase % PHASES] += now - totals->phase_start_ns;
	totals->phase = phase;
	totals->phase_start_ns = phase < PHASES ? now : 0;
	return 0;
}

static __always_inline int handle_phase_entry(enum phase phase)
{
	struct measured_thread *thread = find_thread(bpf_get_current_task_btf());

	/* A callback can run the phases of a nested loop, for example to wait for a child. */
	if (thread && thread->turn.start_ns && !runtime_is_in_callback(thread))
		enter_phase(phase, bpf_ktime_get_ns());
	return 0;
}

static __always_inline struct callback_totals *ensure_callback_totals(void)
{
	__u32 global_tid = get_current_global_tid();
	struct callback_totals *totals = bpf_map_lookup_elem(&callback_totals, &global_tid);

	if (totals)
		return totals;
	bpf_map_update_elem(&callback_totals, &global_tid, &zeroed_callback_totals, BPF_NOEXIST);
	return bpf_map_lookup_elem(&callback_totals, &global_tid);
}

static __always_inline int handle_callback_entry(enum callback_scope scope, __u64 function,
						 __u64 return_address)
{
	struct measured_thread *thread = find_thread(bpf_get_current_task_btf());

	if (!thread || !thread->turn.start_ns || runtime_is_in_callback(thread))
		return 0;
	struct callback_totals *totals = ensure_callback_totals();
	__u64 now = bpf_ktime_get_ns();

	if (!totals)
		return 0;
	if (scope == SCOPE_INTERNAL) {
		totals->internal_function = function;
		return 0;
	}
	if (return_address - totals->internal_function < MAX_INTERNAL_FUNCTION_BYTES ||
	    (totals->callback_start_ns && scope == SCOPE_MAYBE_SECOND))
		return 0;
	enter_phase(totals->phase, now);
	totals->phase_callbacks[totals->phase % PHASES]++;
	totals->callback_start_ns = now;
	flush_off_cpu_time(thread, now);
	start_next_run(thread, now);
	return 0;
}
