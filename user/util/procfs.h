/* Reads /proc/PID. The caller frees each returned string. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These return the contents or the link target of /proc/`pid`/`name`, or NULL on failure. */
char *procfs_read_file(uint32_t pid, const char *name);
char *procfs_read_link(uint32_t pid, const char *name);

/* Returns an empty vector on failure. */
char **procfs_read_command_line(uint32_t pid);

/* Parses the line `field` ("Uid", without the colon) of `status`, the text of /proc/PID/status.
 * Stores at most `capacity` numbers in `base`, and returns their count. `status` can be NULL. */
size_t procfs_parse_status_field(const char *status, const char *field, unsigned base,
				 uint64_t *values, size_t capacity);
/* Reads the first number of one line of /proc/`pid`/status. Returns false if there is none. */
bool procfs_read_status_field(uint32_t pid, const char *field, unsigned base, uint64_t *value);

/* Whether one of the first 4,096 open descriptors of the process is an epoll instance. */
bool procfs_has_epoll_fd(uint32_t pid);
