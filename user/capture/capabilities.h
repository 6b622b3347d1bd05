/* The capabilities of the calling thread. A `mask` is a set of CAPABILITY() bits. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/capability.h>

#define CAPABILITY(name) (1ULL << CAP_##name)

/* Whether every capability in `mask` is effective. */
bool capabilities_are_effective(uint64_t mask);
/* Permanently drops those outside `mask`, for this thread and the threads that it starts later. */
bool capabilities_restrict(uint64_t mask, GError **error);
/* Returns the names of the missing capabilities that tracing needs, or NULL. */
const char *capabilities_find_missing_for_tracing(void);
