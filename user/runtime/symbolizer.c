#include "runtime/symbolizer.h"

#include "util/string_util.h"

void symbolizer_emit_note(const struct symbolizer *symbolizer, uint32_t pid, const char *format,
			  ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	g_autofree char *text = sanitize_text(raw);

	emit(symbolizer->sink, &(struct event){.kind = EVENT_NOTE, .pid = pid, .text = text});
}
