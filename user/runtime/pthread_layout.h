/* The C library's thread descriptor (struct pthread). `tls` is a thread pointer. */
#pragma once

#include "bpf/abi/arch.h"

#include <stdint.h>

/* It starts at the thread pointer on x86-64, and ends there on arm64. */
enum { PTHREAD_WORDS = 288, PTHREAD_OFFSET = BY_ARCH(0, -8 * PTHREAD_WORDS) };

enum { MUSL_KEY_COUNT = 128 };

/* glibc stores the following in the descriptor, and musl outside it. */

/* Returns 0 for the main thread, or with another C library. */
uint64_t musl_read_start_routine(int memory_fd, uint64_t tls);
/* Reads the values of the thread's pthread keys. With another C library, `values` is unchanged. */
void musl_read_key_values(int memory_fd, uint64_t tls, uint64_t values[MUSL_KEY_COUNT]);
