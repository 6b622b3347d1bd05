#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets `error` to a message for the user, and evaluates to false: `return fail(error, "...")`. */
#define fail(error, ...) \
	(g_set_error(error, g_quark_from_static_string("looplat"), 1, __VA_ARGS__), false)
