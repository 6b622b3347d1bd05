/* Tells from a process's stacks which library runs its loop, such as asyncio or gevent. */
#pragma once

#include "analysis/result.h"

/* Sets `runtime_advice` in each hotspot. */
void loop_library_assign_advice(struct result *result);
