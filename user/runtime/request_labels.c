#include "runtime/request_labels.h"

enum { MAX_WORD_LENGTH = 20, MAX_SEGMENT_LENGTH = 32, MAX_METHOD_LENGTH = 16 };

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
/* Each starts a parameter, a wildcard or a pattern in some framework's templates. */
#define TEMPLATE_SYNTAX ":{[*(?<"

static char *decode_text(const struct raw_text *text)
{
	return g_convert((const char *)text->bytes, MIN(text->size, REQUEST_TEXT_BYTES), "UTF-8",
			 "ISO-8859-1", NULL, NULL, NULL);
}

static bool consists_of(const char *text, const char *characters)
{
	return !text[strspn(text, characters)];
}

/* Whether a path segment is words, as in "order-items" or "getUser", or a version, as in "v2". */
static bool is_static_segment(const char *segment)
{
	size_t length = strlen(segment), word_length = 0;

	if (length > 1 && length <= 3 && *segment == 'v' && consists_of(segment + 1, DIGITS))
		return true;
	if (length > MAX_SEGMENT_LENGTH || !consists_of(segment, LOWER_CASE UPPER_CASE "-_."))
		return false;
	for (const char *cursor = segment; *cursor; cursor++) {
		word_length = g_ascii_islower(*cursor) ? word_length + 1 : 0;
		/* In a word, two lower-case letters follow a capital. In a token they rarely do. */
		if (word_length > MAX_WORD_LENGTH ||
		    (g_ascii_isupper(*cursor) && strspn(cursor + 1, LOWER_CASE) < 2))
			return false;
	}
	return true;
}

/* Appends `path`, with each segment that may be an identifier replaced. */
static void append_masked(GString *output, const char *path)
{
	g_auto(GStrv) segments = g_strsplit(path, "/", -1);

	for (char **segment = segments; *segment; segment++)
		g_string_append_printf(output, "%s%s", segment == segments ? "" : "/",
				       is_static_segment(*segment) ? *segment : ":id");
}

/* Removes the query and the fragment, and the origin of a proxy's request. Returns NULL if `url`
 * has no path. */
static char *extract_path(char *url, bool *is_truncated)
{
	size_t length = strcspn(url, "?#");
	char *authority = *url == '/' ? NULL : g_strstr_len(url, (gssize)length, "://");

	*is_truncated &= !url[length];
	url[length] = '\0';
	char *path = authority ? strchr(authority + strlen("://"), '/') : url;

	if (!path || *path != '/')
		return NULL;
	/* The start of an identifier can look like a word. */
	if (*is_truncated)
		strrchr(path, '/')[1] = '\0';
	return path;
}

/* A template can remain from a route that passed the request on. And one that is only a wildcard
 * says less than the path. */
static bool describes_path(const char *template, const char *prefix, const char *path)
{
	size_t literal_length = strcspn(template, TEMPLATE_SYNTAX);

	if (literal_length <= 1 && strchr(template, '*') && !strchr(template + 1, '/'))
		return false;
	if (!path)
		return true;
	/* A server behind a proxy can have a prefix that is not in its paths. */
	if (g_str_has_prefix(path, prefix))
		path += strlen(prefix);
	while (literal_length && template[literal_length - 1] == '/')
		literal_length--;
	return !g_ascii_strncasecmp(template, path, literal_length);
}

/* Returns LABEL_ROUTE or LABEL_PATH, whichever it appends to `output`; or NULL. */
static const char *format_route(const struct raw_text *request, GString *output)
{
	g_autofree char *template = decode_text(&request[REQUEST_ROUTE]);
	g_autofree char *prefix = decode_text(&request[REQUEST_PREFIX]);
	g_autofree char *url = decode_text(&request[REQUEST_PATH]);
	bool is_truncated = request[REQUEST_PATH].is_truncated;
	const char *path = extract_path(url, &is_truncated);

	if (*template && !request[REQUEST_ROUTE].is_truncated &&
	    !request[REQUEST_PREFIX].is_truncated && describes_path(template, prefix, path)) {
		append_masked(output, prefix);
		if (!*prefix || !g_str_equal(template, "/"))
			g_string_append(output, template);
		return LABEL_ROUTE;
	}
	if (!path)
		return NULL;
	append_masked(output, path);
	g_string_append(output, is_truncated ? "…" : "");
	return LABEL_PATH;
}

/* Returns false if `name` is new, and the capture has no room for it. */
static bool admit_request(struct symbolizer *symbolizer, const char *name)
{
	if (!symbolizer->requests)
		symbolizer->requests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (g_hash_table_size(symbolizer->requests) < MAX_DISTINCT_REQUESTS)
		g_hash_table_add(symbolizer->requests, g_strdup(name));
	return g_hash_table_contains(symbolizer->requests, name);
}

const struct label_set *request_labels_intern(struct symbolizer *symbolizer,
					      const struct raw_text *request)
{
	if (!request[REQUEST_METHOD].size && !request[REQUEST_OPERATION].size)
		return NULL;
	g_autofree char *method = decode_text(&request[REQUEST_METHOD]);
	g_autofree char *operation = decode_text(&request[REQUEST_OPERATION]);
	g_autoptr(GString) route = g_string_new(NULL);
	bool is_method = *method && strlen(method) <= MAX_METHOD_LENGTH &&
			 consists_of(method, UPPER_CASE "-");
	const char *route_key = is_method ? format_route(request, route) : NULL;
	struct stack_table *stacks = symbolizer->stacks;
	const struct label_set *labels = NULL;

	if (!route_key && !*operation)
		return NULL;
	g_autofree char *name = g_strjoin(" ", method, route->str, operation, NULL);

	if (!admit_request(symbolizer, name))
		return stack_table_add_label(stacks, NULL, LABEL_PATH, "(other)");
	if (route_key)
		labels = stack_table_add_label(
			stacks, stack_table_add_label(stacks, NULL, route_key, route->str),
			LABEL_METHOD, method);
	return *operation ? stack_table_add_label(stacks, labels, LABEL_OPERATION, operation)
			  : labels;
}
