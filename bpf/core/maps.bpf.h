/* The maps of processes and threads, and their lookups. */
#pragma once

#include "bpf/abi/config.h"
#include "bpf/abi/counters.h"
#include "bpf/abi/thread.h"
#include "bpf/core/common.bpf.h"

const volatile struct settings settings;
struct loss_counters loss_counters;

/* The number of followed processes for each hash of the global pid, so that a host-wide hook
 * rejects an unrelated process with one load. A false positive costs a map lookup. */
__u32 pid_filter[1 << 15];

/* Zeroed values, too large for the BPF stack. Never written. */
struct measured_thread zeroed_thread;
struct process_config default_config;

/* User space sets max_entries. */
#define DEFINE_HASH_MAP(name, value_type)        \
	struct {                                 \
		__uint(type, BPF_MAP_TYPE_HASH); \
		__uint(max_entries, 1);          \
		__type(key, __u32);              \
		__type(value, value_type);       \
	} name SEC(".maps")

/* Keyed by pid. */
DEFINE_HASH_MAP(process_configs, struct process_config);
DEFINE_HASH_MAP(processes, struct process_state);

/* Keyed by global_tid. User space writes runtime_threads; an exec deletes the thread's entry. */
DEFINE_HASH_MAP(threads, struct measured_thread);
DEFINE_HASH_MAP(runtime_threads, struct runtime_thread_state);
DEFINE_HASH_MAP(callback_totals, struct callback_totals);

static __always_inline __u32 *get_pid_filter_slot(__u32 global_pid)
{
	return &pid_filter[global_pid % (sizeof(pid_filter) / sizeof(*pid_filter))];
}

/* The process's exit removes it. */
static __always_inline void add_to_pid_filter(struct process_state *process, __u32 global_pid)
{
	if (!process->is_in_pid_filter)
		__sync_fetch_and_add(get_pid_filter_slot(global_pid), 1);
	process->is_in_pid_filter = true;
}

static __always_inline bool may_be_followed(struct task_struct *task)
{
	return *get_pid_filter_slot(task->tgid);
}

/* The key is passed by value: Linux 6.1 rejects a key in memory that is a global function's
 * argument. */
static __always_inline void *lookup_by_id(void *map, __u32 id)
{
	return bpf_map_lookup_elem(map, &id);
}

static __always_inline struct process_state *find_process(struct task_struct *task)
{
	if (!may_be_followed(task))
		return NULL;
	return lookup_by_id(&processes, get_local_pid(task));
}

/* Returns the defaults until user space has configured the process's current image. */
static __always_inline const struct process_config *get_config(const struct process_state *process,
							       __u32 pid)
{
	const struct process_config *config = lookup_by_id(&process_configs, pid);

	return config && config->image_id == process->image_id ? config : &default_config;
}

/* Returns NULL if the process is not followed. */
static __always_inline const struct process_config *find_config(__u32 pid)
{
	const struct process_state *process = lookup_by_id(&processes, pid);

	return process ? get_config(process, pid) : NULL;
}

static __always_inline struct measured_thread *find_thread(struct task_struct *task)
{
	if (!may_be_followed(task))
		return NULL;
	return lookup_by_id(&threads, task->pid);
}

static __always_inline const struct runtime_thread_state *find_current_runtime_thread(void)
{
	return lookup_by_id(&runtime_threads, get_current_global_tid());
}

/* Starts to measure the current thread. Returns NULL if its process is not measured. */
static struct measured_thread *add_current_thread(enum thread_role role)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = get_local_pid(task), global_tid = task->pid;
	const struct process_config *config = find_config(pid);

	if (!config || config->flags & PROCESS_IGNORED)
		return NULL;
	bpf_map_update_elem(&threads, &global_tid, &zeroed_thread, BPF_NOEXIST);
	struct measured_thread *thread = bpf_map_lookup_elem(&threads, &global_tid);

	if (!thread) {
		loss_counters.dropped_threads = 1;
		return NULL;
	}
	thread->turn.wait_id = WAIT_ID_NONE;
	thread->identity.role = role;
	thread->identity.pid = pid;
	thread->identity.tid = get_local_tid(task);
	return thread;
}
