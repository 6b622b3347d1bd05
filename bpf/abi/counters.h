/* State that the BPF programs update and user space reads. */
#pragma once

#include "bpf/abi/histogram.h"
#include "bpf/abi/timing.h"
#include "bpf/abi/types.h"

struct loss_counters {
	__u64 dropped_records;
	__u64 dropped_threads;
	__u64 thinned_samples;
};

/* A process is followed while it has an entry. User space inserts a zeroed entry for a process that
 * predates the capture, and never updates one. */
struct process_state {
	__u64 image_id; /* changes at each fork and exec */
	__u64 probe_hits;
	__u32 spawner_global_tid; /* the loop that started this process or an ancestor, or 0 */
	__u32 is_in_pid_filter;
};
_Static_assert(sizeof(struct process_state) == 24, "no implicit padding");

/* For --callbacks: one entry for each loop. */
struct callback_totals {
	__u64 phase_start_ns;
	__u64 callback_start_ns; /* 0 between callbacks */
	__u64 max_duration_ns;
	__u32 phase;
	__u32 padding;
	__u64 internal_function; /* the address of the SCOPE_INTERNAL function */
	__u64 phase_ns[PHASES];
	__u64 phase_callbacks[PHASES];
	__u32 histogram[HISTOGRAM_BUCKETS];
};
