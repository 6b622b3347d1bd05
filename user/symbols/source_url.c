#include "symbols/source_url.h"

#include "util/url.h"

/* Decodes in place. Unlike g_uri_unescape_string(), it keeps a "%" that starts no escape, as the
 * URL standard does: many tools write file names unencoded. */
static char *decode_percent_escapes(char *text)
{
	char *output = text;

	for (const char *input = text; *input; input++) {
		int high = *input == '%' ? g_ascii_xdigit_value(input[1]) : -1;
		int low = high < 0 ? -1 : g_ascii_xdigit_value(input[2]);
		bool is_escape = low >= 0 && (high || low);

		*output++ = (char)(is_escape ? high << 4 | low : *input);
		input += is_escape ? 2 : 0;
	}
	*output = '\0';
	return text;
}

/* Returns what follows the next "/", or the empty string. */
static const char *skip_component(const char *path)
{
	path = strchrnul(path, '/');
	return *path ? path + 1 : path;
}

static const char *skip_prefix(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

/* Returns the path in `url` relative to the bundler's project, or NULL for another scheme. */
static const char *find_project_path(const char *url)
{
	const char *path = skip_component(skip_component(url));

	/* turbopack:///[project]/src/a.ts, with two or three slashes. */
	if (g_str_has_prefix(url, "turbopack://"))
		return skip_prefix(skip_prefix(path, "/"), "[project]/");
	if (!g_str_has_prefix(url, "webpack://") && !g_str_has_prefix(url, "webpack-internal://"))
		return NULL;
	/* webpack://NAMESPACE/(LAYER)/./src/a.ts, where the namespace can be @scope/name. */
	path = skip_component(*path == '@' ? skip_component(path) : path);
	if (*path == '(' && *skip_component(path) == '.')
		path = skip_component(path);
	return skip_prefix(path, "./");
}

static char *copy_decoded_path(const char *path)
{
	return decode_percent_escapes(g_strndup(path, strcspn(path, "?#")));
}

/* Returns the absolute path in a file: URL, or NULL for another scheme. */
static const char *find_file_path(const char *url)
{
	if (g_ascii_strncasecmp(url, "file:/", strlen("file:/")))
		return NULL;
	url += strlen("file:");
	return url[1] == '/' ? strchrnul(url + strlen("//"), '/') : url;
}

char *source_url_to_path(const char *url, const char *directory)
{
	g_autofree char *redacted = redact_location(url);
	const char *known_path = find_project_path(url) ?: find_file_path(redacted);
	char *authority = strstr(redacted, "://");

	if (!known_path && authority)
		known_path = skip_component(authority + strlen("://"));
	if (known_path)
		return strcspn(known_path, "?#") ? copy_decoded_path(known_path) : NULL;
	/* An unencoded "?" or "#" in a directory's name, as in "c#/a.ts", starts no query. */
	char *name = strrchr(g_strdelimit(redacted, "\\", '/'), '/') ?: redacted;

	name[strcspn(name, "?#")] = '\0';
	if (!*decode_percent_escapes(redacted))
		return NULL;
	return directory ? g_canonicalize_filename(redacted, directory)
			 : g_steal_pointer(&redacted);
}

bool source_path_is_bundler_runtime(const char *path)
{
	return g_str_equal(path, "webpack/bootstrap") ||
	       g_str_has_prefix(path, "webpack/runtime/") || g_str_has_prefix(path, "[turbopack]/");
}

static bool escapes_root(const char *directory, const char *relative)
{
	g_autofree char *prefixed = g_build_filename(
		"/\n", g_path_is_absolute(relative) ? "/" : directory, relative, NULL);
	g_autofree char *canonical = g_canonicalize_filename(prefixed, NULL);

	return !g_str_has_prefix(canonical, "/\n");
}

char *source_url_to_local_path(const char *url, const char *directory)
{
	const char *path = g_uri_peek_scheme(url) ? find_file_path(url) : url;
	g_autofree char *decoded = path ? copy_decoded_path(path) : NULL;

	if (!decoded || escapes_root(directory, decoded))
		return NULL;
	return g_canonicalize_filename(decoded, directory);
}

bool source_url_is_data(const char *url)
{
	return !g_ascii_strncasecmp(url, "data:", strlen("data:"));
}

const char *source_url_decode_data(char *url, size_t *size)
{
	static const char marker[] = ";base64";
	char *comma = strchrnul(url, ','), *body = decode_percent_escapes(comma + !!*comma);
	bool is_base64 = (size_t)(comma - url) >= strlen(marker) &&
			 !g_ascii_strncasecmp(comma - strlen(marker), marker, strlen(marker));
	size_t length = strlen(body);
	int state = 0;
	guint saved_bits = 0;

	*size = length;
	if (!is_base64)
		return body;
	/* The URL can omit its padding, which GLib needs to decode the last group. */
	*size = g_base64_decode_step(body, length, (guchar *)url, &state, &saved_bits);
	*size += g_base64_decode_step("==", 2, (guchar *)url + *size, &state, &saved_bits);
	return url;
}
