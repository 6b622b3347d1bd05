#pragma once

#include <stdint.h>

/* Implements runtime_ops.find_main_script(). Returns a canonical path in the target's root. */
char *node_find_main_script(uint32_t pid, const char *executable, char **arguments);
