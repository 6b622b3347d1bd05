/* Loads the BPF object and attaches its programs. Descriptors hold everything and nothing is
 * pinned, so the kernel removes it all however looplat exits. */
#pragma once

#include "bpf/abi/config.h"
#include "bpf/abi/counters.h"
#include "bpf/abi/records.h"
#include "capture/attachment.h"
#include "capture/wait_hook.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

struct bpf_loader_options {
	struct settings settings;
	enum hook hook;
	uint32_t process_count, thread_count; /* of the targets at the start */
	/* Verify their program before the capture, which it would otherwise delay. */
	bool expects_uprobes;
};

struct bpf_map_fds {
	int process_configs, processes;
	int threads, runtime_threads, callback_totals;
	int records, sample_clocks, clock_requests;
};

struct bpf_loader {
	struct looplat_bpf *skeleton;
	struct deferred_loader *deferred;
	struct bpf_map_fds maps;
	enum hook hook;
	bool has_uprobe_multi;
	GPtrArray *attachments;
	GPtrArray *raw_attachments; /* sys_enter and sys_exit */
	GArray *hook_events;	    /* struct hook_event, for HOOK_KPROBE and HOOK_TRACEPOINT */
};

/* Creates the maps. The programs are verified in the background, until bpf_loader_finish_load().
 * Call bpf_loader_close() even if this fails. */
bool bpf_loader_load(struct bpf_loader *loader, const struct bpf_loader_options *options,
		     GError **error);
bool bpf_loader_finish_load(struct bpf_loader *loader, GError **error);
bool bpf_loader_attach(struct bpf_loader *loader, GError **error);
void bpf_loader_close(struct bpf_loader *loader);
bool bpf_loader_supports_hook(const struct bpf_loader *loader, enum hook hook);

/* The hooks for poll, select and io_uring_enter run at every system call, so they are attached only
 * while needed. Sets errno on failure. */
bool bpf_loader_set_non_epoll_hooks(struct bpf_loader *loader, bool is_needed);
/* Attaches all of `set`, or none of it and sets errno. */
bool bpf_loader_attach_uprobes(const struct bpf_loader *loader, const struct uprobe_set *set,
			       GPtrArray *attachments);

/* Returns a struct task_snapshot for each thread of each followed process, or NULL and sets errno.
 * The hooks ignore a process that user space has inserted until a snapshot has included it. */
GArray *bpf_loader_snapshot_tasks(const struct bpf_loader *loader);
struct loss_counters bpf_loader_get_loss_counters(const struct bpf_loader *loader);
void bpf_loader_set_min_sample_interval(const struct bpf_loader *loader, uint64_t interval_ns);
