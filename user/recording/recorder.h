/* Writes a capture's events to a file. The file only grows, except that at `limit_bytes` it is
 * replaced by its own newer half.
 *
 * Until the first loop thread is reported, the events go to an unlinked file, so a capture that
 * measures nothing neither creates nor replaces `path`. */
#pragma once

#include "recording/writer.h"

struct recorder {
	const char *path;
	bool may_replace;
	uint64_t limit_bytes; /* or 0 */
	struct stack_table *stacks;

	int fd;
	uint64_t size;
	struct writer writer;
	GArray *checkpoints;
	bool has_begun, has_loop;
	bool is_published; /* the file is at `path` */
	bool is_broken;	   /* a write failed, and `error` is set */
	GError *error;
	int error_number; /* the errno of `error` */

	/* The events that a checkpoint repeats. */
	struct event begin, tick;
	GHashTable *threads, *probes, *notes;
};

/* The caller has set the first four fields and zeroed the rest. Fails if `path` must not be
 * replaced, or its directory is not writable. */
bool recorder_open(struct recorder *recorder, GError **error);
/* Like recorder_open(), but leaves the recorder broken until recorder_resume() succeeds. */
void recorder_init(struct recorder *recorder);
/* Clears a write error, and continues in a new file that starts with a checkpoint. On failure, the
 * file at `path` is unchanged. Call it before the first event, or directly after a tick. */
bool recorder_resume(struct recorder *recorder);
/* For a struct event_sink. */
void recorder_handle_event(void *context, const struct event *event);
/* Writes a block at which a reader can start. Call these two directly after a tick. */
void recorder_add_checkpoint(struct recorder *recorder);
/* Writes a complete recording that starts at the last checkpoint before `from_ns`. On failure, it
 * leaves no file and sets errno. */
bool recorder_copy(struct recorder *recorder, const char *path, uint64_t from_ns);
/* Fails if any write failed. */
bool recorder_close(struct recorder *recorder, GError **error);
