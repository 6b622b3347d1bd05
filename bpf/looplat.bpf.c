/* The BPF programs, compiled as one object so that they share maps and inline functions. Each of
 * these headers defines programs. docs/architecture.md describes the design. */
#include "bpf/core/process_lifecycle.bpf.h"
#include "bpf/core/sampler.bpf.h"
#include "bpf/core/sched_switch.bpf.h"
#include "bpf/core/task_snapshot.bpf.h"
#include "bpf/core/uprobe_dispatch.bpf.h"
#include "bpf/core/wait_hooks.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
