/* Attaches loaded BPF programs. Each attach function appends to `attachments`, or returns false and
 * sets errno. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct bpf_program;

/* Entry probes in one file, for one process. */
struct uprobe_set {
	uint32_t pid;
	int file_fd;
	guint count;
	const uint64_t *offsets, *cookies;
};

#define BPF_LICENSE "Dual MIT/GPL"
/* The initializers of a program's two instructions. */
#define BPF_RETURN_ZERO                        \
	{.code = BPF_ALU64 | BPF_MOV | BPF_K}, \
	{                                      \
		.code = BPF_JMP | BPF_EXIT     \
	}

/* BPF_TRACE_UPROBE_MULTI, which Linux's headers define from 6.6. */
enum { ATTACH_TYPE_UPROBE_MULTI = 48 };

bool attachment_supports_fentry(uint32_t btf_id);
bool attachment_supports_uprobe_multi(void);
/* Returns the uint64_t ids of these tracefs events, or NULL. `names` is NULL-terminated. */
GArray *attachment_find_tracepoints(const char *const *names);
/* These return a perf event, or -1. If `function` is NULL, `offset` is an address. */
int attachment_open_tracepoint(uint64_t id);
int attachment_open_kprobe(const char *function, uint64_t offset);

/* Attaches a tp_btf, fentry or fexit program. */
bool attachment_add_program(GPtrArray *attachments, const struct bpf_program *program);
/* Takes ownership of `event_fd`. If that is -1, errno is unchanged. */
bool attachment_add_event(GPtrArray *attachments, const struct bpf_program *program, int event_fd);
/* Attaches one link for each probe of `set`: all of them, or none. */
bool attachment_add_uprobes(GPtrArray *attachments, const struct bpf_program *program,
			    const struct uprobe_set *set);
/* Attaches one link. `program` must have been loaded with ATTACH_TYPE_UPROBE_MULTI. */
bool attachment_add_uprobe_multi(GPtrArray *attachments, const struct bpf_program *program,
				 const struct uprobe_set *set);

/* Appends to `fds` each descriptor that keeps one of `attachments` attached. */
void attachment_list_fds(const GPtrArray *attachments, GArray *fds);

/* Detaching waits for RCU grace periods, tens of milliseconds for each link. These functions detach
 * in parallel on other threads, and leave `attachments` empty. The second does not wait. */
void attachment_detach_all(GPtrArray *attachments);
void attachment_detach_all_async(GPtrArray *attachments);
