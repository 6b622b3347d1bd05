/* Recognizes kernels on which looplat's programs are unsafe, where no probe can test for the bug.
 */
#pragma once

#include <stdbool.h>

/* `release` and `version` are the fields of struct utsname. */
bool kernel_has_usercopy_lock_bug(const char *release, const char *version);

/* Whether the running kernel has that bug, and CONFIG_HARDENED_USERCOPY, which exposes it. */
bool kernel_can_deadlock_in_user_reads(void);
