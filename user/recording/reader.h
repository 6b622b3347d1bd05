/* Reads a recording of any format version, which is untrusted input. */
#pragma once

#include "model/event.h"

#include <stdio.h>

/* Emits the recording's events, with the guarantees in validator.h. A truncated recording is read
 * up to its last complete block, and gets a note. `name` is for error messages. */
bool replay_recording(FILE *file, const char *name, struct stack_table *stacks,
		      const struct event_sink *sink, GError **error);
/* Whether `path` is a regular file that starts with RECORDING_MAGIC. */
bool is_recording(const char *path);
