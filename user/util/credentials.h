/* Switches the credentials that the kernel checks when the calling thread accesses a file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_SUPPLEMENTARY_GROUPS = 1024 };

struct credentials {
	uid_t uid;
	gid_t gid;
	int group_count;
	gid_t groups[MAX_SUPPLEMENTARY_GROUPS];
};

/* Reads the filesystem uid, the filesystem gid and the supplementary groups of a process. */
bool credentials_read_from_process(uint32_t pid, struct credentials *credentials);

/* Applies `credentials` to the calling thread, and stores its own in `saved`. Returns false, with
 * nothing changed, if that needs CAP_SETUID or CAP_SETGID and the thread lacks it. */
bool credentials_begin_file_access(const struct credentials *credentials,
				   struct credentials *saved);
/* Restores `saved`, and preserves errno. */
void credentials_end_file_access(const struct credentials *saved);
