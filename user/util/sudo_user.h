/* The user who ran looplat through sudo. Commands run and files are written with that user's
 * credentials, not root's. Without sudo, these functions keep the current credentials. */
#pragma once

#include "util/credentials.h"

/* Sets all user and group ids irreversibly, for a child process that is about to exec. */
bool sudo_user_switch_permanently(void);

struct sudo_file_access {
	bool is_switched;
	struct credentials saved;
};

/* Between these two calls, the thread accesses files as the sudo user. If the switch fails, the
 * process exits rather than write files as root. The second call preserves errno. */
struct sudo_file_access sudo_user_begin_file_access(void);
void sudo_user_end_file_access(const struct sudo_file_access *access);

char *sudo_user_get_cache_directory(void);
