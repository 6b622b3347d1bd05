/* One line for each stack: the verdict and cause, the frames from the root, and microseconds. */
#include "report/formats.h"
#include "report/format_util.h"

static void prepend_frame(GString *line, const char *name)
{
	g_autofree char *text = g_strdelimit(g_strdup(name), ";", ',');

	g_string_prepend(line, text);
	g_string_prepend_c(line, ';');
}

void folded_write_report(FILE *out, const struct result *result)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (guint i = 0; i < result->weights->len; i++) {
		const struct stack_weight *weight = result_get_weight(result, i);

		g_string_truncate(line, 0);
		for (const struct stack *frame = weight->stack; frame; frame = frame->caller)
			prepend_frame(line, stack_get_shown_function(frame)->name);
		if (weight->ns >= NS_PER_US)
			fprintf(out, "[%s %s]%s %" G_GUINT64_FORMAT "\n",
				format_get_verdict_name(weight->hotspot),
				cause_get_name(weight->cause), line->str,
				(uint64_t)(weight->ns / NS_PER_US));
	}
}
