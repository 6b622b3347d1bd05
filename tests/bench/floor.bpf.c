/* The minimal program that times turns: a filter, one lookup, two clock reads and an increment. */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "bpf/abi/histogram.h"

struct turns {
	__u64 start_ns;
	__u32 counts[HISTOGRAM_BUCKETS];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, __u32);
	__type(value, struct turns);
} threads SEC(".maps");

__u32 target_pid;
static struct turns zeroed_turns;

static __always_inline int on_wait(bool is_entry)
{
	__u64 pid_tgid = bpf_get_current_pid_tgid();
	__u32 global_tid = pid_tgid;

	if (pid_tgid >> 32 != target_pid)
		return 0;
	struct turns *turns = bpf_map_lookup_elem(&threads, &global_tid);

	if (!turns)
		bpf_map_update_elem(&threads, &global_tid, &zeroed_turns, BPF_NOEXIST);
	else if (is_entry)
		turns->counts[histogram_bucket(bpf_ktime_get_ns() - turns->start_ns)]++;
	else
		turns->start_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tracepoint")
int tracepoint_enter(void *event)
{
	return on_wait(true);
}

SEC("tracepoint")
int tracepoint_leave(void *event)
{
	return on_wait(false);
}

/* Measures the fixed cost of a program on sched_switch. */
SEC("tp_btf/sched_switch")
int on_switch(void *context)
{
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
