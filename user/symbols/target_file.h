/* Opens the target's files. Their paths are untrusted, so only regular files are opened, only
 * inside the target's root directory, and only with the target's credentials. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Opens a link that the kernel maintains in /proc/PID, such as "exe". Returns -1 on failure. */
int target_file_open_proc_link(uint32_t pid, const char *link);

/* Returns -1 on failure. */
int target_file_open(uint32_t pid, const char *path, GError **error);
/* Returns the first `limit_bytes`, or NULL unless the file has changed since the process started.
 */
GBytes *target_file_read_if_newer_than_process(uint32_t pid, const char *path, size_t limit_bytes);

/* Returns the path of an open file as process `pid` sees it, or NULL if it is outside its root. */
char *target_file_get_path(uint32_t pid, int fd);
/* Returns the canonical path of a regular file inside the target's root, or NULL. A relative
 * `path` is resolved against the target's working directory. */
char *target_file_resolve(uint32_t pid, const char *path);
