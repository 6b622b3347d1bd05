/* Fixed-width types, for headers that compile both as BPF and in user space. */
#pragma once

#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif
