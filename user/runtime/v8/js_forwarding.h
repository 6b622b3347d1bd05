/* Finds the calls in which a JavaScript function only dispatches to other code:
 *
 * - a call to one of its parameters: next(), fn?.(x), fn.call(context, x)
 * - a call with its receiver: original.call(this, x), original.apply(this, values)
 * - a call with its arguments: fn(...rest), fn.apply(context, arguments),
 *   this.original.apply(this, rest), Reflect.apply(fn, this, rest)
 *
 * A call that is in doubt, such as one to a parameter's name that may be shadowed, is left out. */
#pragma once

#include <glib.h>

/* The analysis is quadratic in the worst case, so callers truncate `source` to this length. */
enum { MAX_FORWARDING_SOURCE_LENGTH = 8192 };

/* `source` starts at the function's parameters, with one byte for each UTF-16 code unit. Returns
 * the uint32_t offsets that V8 uses as those calls' positions, or NULL if there are none. */
GArray *js_find_forwarding_calls(const char *source);
