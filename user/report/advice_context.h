/* The input and the output of the functions that write advice. */
#pragma once

#include "analysis/result.h"
#include "rules/runtime_advice.h"

struct advice_context {
	GString *text; /* a line for each append_sentence() */
	const struct job *job;
	const struct placement *placement;
	const struct runtime_advice *runtime;
	/* For a bare job, `hotspot` is all zero and the rest is NULL. */
	const struct hotspot *hotspot;
	struct frame_annotation annotation; /* of the example stack */
	const struct blocking_call *call;
	const struct result *result;
};

static inline G_GNUC_PRINTF(2, 3) void append_sentence(const struct advice_context *context,
						       const char *format, ...)
{
	va_list arguments;

	if (context->text->len)
		g_string_append_c(context->text, '\n');
	va_start(arguments, format);
	g_string_append_vprintf(context->text, format, arguments);
	va_end(arguments);
}
