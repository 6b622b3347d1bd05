#include "util/string_util.h"

#include "util/url.h"

#include <glib.h>

enum { MAX_TEXT_BYTES = 1024 };

char *sanitize_text(const char *untrusted)
{
	g_autofree char *redacted =
		g_str_has_prefix(untrusted, REGEX_NAME_PREFIX) ? NULL : redact_urls(untrusted);
	g_autofree char *valid = g_utf8_make_valid(redacted ?: untrusted, -1);
	GString *text = g_string_new(NULL);
	const char *cursor = valid;

	for (; *cursor && text->len < MAX_TEXT_BYTES; cursor = g_utf8_next_char(cursor)) {
		gunichar character = g_utf8_get_char(cursor);
		GUnicodeType type = g_unichar_type(character);

		if (type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
		    type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR)
			g_string_append_printf(text, character < 0x100 ? "\\x%02x" : "\\u{%x}",
					       character);
		else
			g_string_append_unichar(text, character);
	}
	if (*cursor)
		g_string_append(text, "…");
	return g_string_free(text, FALSE);
}

bool matches_function_name(const char *function, const char *names)
{
	size_t function_length = strlen(function);

	for (const char *end; names && *names; names = end + (*end == ',')) {
		end = strchrnul(names, ',');
		size_t length = (size_t)(end - names);
		const char *tail = function + function_length - MIN(length, function_length);

		if (length <= function_length && !g_ascii_strncasecmp(tail, names, length) &&
		    (tail == function || tail[-1] == '.'))
			return true;
	}
	return false;
}

bool matches_path_globs(const char *path, char **globs)
{
	for (; path && globs && *globs; globs++) {
		const char *glob = g_str_has_prefix(*globs, "./") ? *globs + 2 : *globs;
		g_autofree char *descendants = g_build_path("/", glob, "*", NULL);

		for (const char *suffix = path; *suffix;) {
			if (g_pattern_match_simple(glob, suffix) ||
			    g_pattern_match_simple(descendants, suffix))
				return true;
			suffix = strchrnul(suffix, '/');
			suffix += *suffix == '/';
		}
	}
	return false;
}
