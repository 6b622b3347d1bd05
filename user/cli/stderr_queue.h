/* Keeps a blocked standard error, such as a full pipe or a terminal after Ctrl-S, from blocking a
 * capture. O_NONBLOCK would also apply to the other processes that share the open file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Replaces `stderr`, for the rest of the process, with a stream that a thread writes out. A write
 * returns once it is complete, or when the descriptor is found blocked. Then up to 64 KB are
 * queued; later messages are dropped, and their number is printed when the queue has drained. */
bool stderr_queue_start(GError **error);
