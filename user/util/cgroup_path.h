/* The path of a process's cgroup, as the host names it. */
#pragma once

#include <stdint.h>

/* The kernel prints paths relative to the reader's cgroup namespace, so in a container the host's
 * cgroups read "/../..". This moves the calling thread to the namespace of pid 1, if it has
 * CAP_SYS_ADMIN. The thread stays in its cgroup. */
void cgroup_path_enter_init_namespace(void);
/* Returns the sanitized path without any leading "/..", or NULL if the process has exited. */
char *cgroup_path_read(uint32_t pid);
