/* Converts the kernel side's record of what a sleeping thread waits on. */
#pragma once

#include "bpf/abi/records.h"
#include "model/stack_table.h"

const struct blocking_call *blocking_syscall_intern(struct stack_table *stacks,
						    const struct blocking_syscall *call);
