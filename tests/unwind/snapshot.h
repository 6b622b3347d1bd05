/* A snapshot of a blocked process: its registers, its mappings, and the pages that were read.
 *
 * The Makefile links with --wrap, which routes looplat's accesses to the process through
 * snapshot.c. Snapshots are taken at test time, because they contain third-party code. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct snapshot {
	uint32_t pid;
	uint64_t pc, sp, fp, tls;
	GHashTable *proc_entries; /* the text of files and links in /proc/PID, by name */
	GHashTable *mapped_files; /* descriptors, by the name of their link in /proc/PID */
	GHashTable *pages;	  /* by address */
	int memory_fd;		  /* the descriptor whose reads are intercepted */
	bool is_replaying;	  /* the process has exited */
};

/* Runs `command`, and stops it once its main thread blocks in a read of stdin. From then on, every
 * access to the process is recorded. Returns NULL on failure. One snapshot can exist at a time. */
struct snapshot *snapshot_start(const char *const *command);
/* Kills the process. Later accesses get only the recorded data. */
void snapshot_begin_replay(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
