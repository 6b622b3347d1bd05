/* The registers of a thread that sleeps in futex(). */
#pragma once

#include "bpf/abi/arch.h"
#include "bpf/abi/types.h"

enum { CALLEE_SAVED_REGISTER_COUNT = BY_ARCH(6, 10) };

struct futex_wait {
	__u64 address; /* uaddr */
	__u32 operation, value;
	__u64 sp;
	__u64 saved_registers[CALLEE_SAVED_REGISTER_COUNT];
};
