/* Operates the sample clocks that the kernel side requests: see bpf/abi/sample_clock.h. */
#pragma once

#include "capture/bpf_loader.h"

struct clock_controller;

/* Opens a disabled perf event on each online CPU. Returns NULL and sets errno on failure. */
struct clock_controller *clock_controller_open(const struct bpf_loader *loader,
					       const struct settings *settings);
/* Starts the thread that serves requests. It inherits the caller's capabilities and signal mask,
 * and needs no capability. Returns false and sets errno on failure. */
bool clock_controller_start(struct clock_controller *controller);
void clock_controller_free(struct clock_controller *controller);
