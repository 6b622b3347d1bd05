/* The checks of `looplat doctor`, which try each feature on this host or on a target. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum check_status { CHECK_OK, CHECK_DEGRADED, CHECK_FAILED };

struct check_result {
	enum check_status status;
	const char *subject, *finding;
	const char *impact, *fix; /* NULL for CHECK_OK */
};

typedef void check_callback(void *context, const struct check_result *result);

void preflight_check_host(check_callback *callback, void *context);
void preflight_check_target(uint32_t pid, check_callback *callback, void *context);
