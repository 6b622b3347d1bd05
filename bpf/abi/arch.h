/* Selects a value by the target architecture, in BPF and in user space. */
#pragma once

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define BY_ARCH(x86_64, arm64) (arm64)
#else
#define BY_ARCH(x86_64, arm64) (x86_64)
#endif
