#pragma once

#include "util/units.h"

#include <time.h>

/* Reads the clock that bpf_ktime_get_ns() uses. */
static inline uint64_t get_monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
