/* A hotspot's call, file, pattern, program or count. The caller frees each result, which can be
 * NULL.
 */
#pragma once

#include "analysis/result.h"

char *format_hotspot_detail(const struct hotspot *hotspot);
/* "fs.readFileSync: read /var/data/big.json". `child` can be NULL. */
char *format_call_detail(const struct stack_duration *example, enum cause cause, const char *child);
