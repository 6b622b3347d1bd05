/* Enforces the limit on uprobe hits while looplat cannot: under SIGSTOP, in a debugger, or blocked
 * on a disk. A uprobe is removed only when its descriptors are closed, and SIGSTOP stops every
 * thread, so the watchdog is a child process that shares looplat's descriptor table. */
#pragma once

#include "capture/bpf_loader.h"

/* One process's uprobes. The functions that take one do nothing if it is NULL. */
struct watchdog_entry;

/* Call it early, since the child keeps a copy of the heap. Returns NULL and sets errno on failure.
 */
struct uprobe_watchdog *uprobe_watchdog_start(void);
void uprobe_watchdog_free(struct uprobe_watchdog *watchdog);
/* The watchdog sleeps until 500 ms after the latest call. */
void uprobe_watchdog_reset_timeout(struct uprobe_watchdog *watchdog,
				   const struct bpf_map_fds *maps);

/* Returns NULL if `watchdog` is NULL or has no free entry. */
struct watchdog_entry *uprobe_watchdog_add_entry(struct uprobe_watchdog *watchdog, uint32_t pid);
void watchdog_entry_remove(struct watchdog_entry *entry);

/* Lets the watchdog replace `fds` with inert descriptors, which the caller still has to close. It
 * does nothing after the watchdog has done so, until watchdog_entry_acknowledge_detach(). */
void watchdog_entry_arm(struct watchdog_entry *entry, const GArray *fds, uint64_t hit_count);
/* Call it before closing any of those descriptors. */
void watchdog_entry_disarm(struct watchdog_entry *entry);
/* Returns true, once, if the watchdog has detached the uprobes. */
bool watchdog_entry_acknowledge_detach(struct watchdog_entry *entry);
