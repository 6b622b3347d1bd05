/* Rules for system calls and for the file operations of a worker pool. */
#pragma once

#include "model/cause.h"
#include "model/stack_table.h"

/* A page fault is CAUSE_HOUSEKEEPING. */
enum cause system_rules_get_sleep_cause(const struct blocking_call *call);
/* Whether a task_event's `operation` can be replaced by several smaller ones. */
bool system_rules_is_divisible_operation(const char *operation);
