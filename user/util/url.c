#include "util/url.h"

#include <glib.h>

enum { MAX_INPUT_BYTES = 8192 };

/* Returns the length of the credentials at the start of `authority`, with their "@". */
static size_t get_credentials_length(const char *authority)
{
	size_t length = strcspn(authority, "/?#");
	const char *at_sign = memrchr(authority, '@', length);
	const char *colon = memchr(authority, ':', length);

	if (at_sign)
		return (size_t)(at_sign + 1 - authority);
	if (!colon || *authority == '[' ||
	    colon + 1 + strspn(colon + 1, "0123456789:") >= authority + length)
		return 0;
	/* What follows the colon is no port, so it is a password that is unescaped or truncated. */
	at_sign = strchr(colon, '@');
	return at_sign ? (size_t)(at_sign + 1 - authority) : length;
}

static void remove_credentials(char *authority)
{
	const char *host = authority + get_credentials_length(authority);

	memmove(authority, host, strlen(host) + 1);
}

/* Redacts in place from the first "://" to the end of `text`. A path can contain another URL. */
static void redact_url(char *text)
{
	for (char *separator = strstr(text, "://"); separator;
	     separator = strstr(separator + 1, "://")) {
		remove_credentials(separator + strlen("://"));
		separator[strcspn(separator, "?#")] = '\0';
	}
}

char *redact_urls(const char *text)
{
	char *result = g_strndup(text, strnlen(text, MAX_INPUT_BYTES));

	for (char *url = strstr(result, "://"); url; url = strstr(url, "://")) {
		char *rest = url + strcspn(url, " \t\r\n"), delimiter = *rest;

		*rest = '\0';
		redact_url(url);
		url += strlen(url);
		*rest = delimiter;
		memmove(url, rest, strlen(rest) + 1);
	}
	return result;
}

static void remove_query_from_path(char *path)
{
	for (char *mark = strpbrk(path, "?#"); mark; mark = strpbrk(mark + 1, "?#")) {
		if (mark[strcspn(mark, "/=")] == '=') {
			*mark = '\0';
			return;
		}
	}
}

char *redact_location(const char *location)
{
	size_t suffix_length = g_str_has_suffix(location, EVAL_SUFFIX) ? strlen(EVAL_SUFFIX) : 0;
	size_t length = strlen(location) - suffix_length;
	g_autofree char *result = g_strndup(location, MIN(length, MAX_INPUT_BYTES));

	/* A data: URL contains the source code itself. */
	if (!g_ascii_strncasecmp(result, "data:", strlen("data:")))
		return g_strconcat("(data: URL)", location + length, NULL);
	if (g_str_has_prefix(result, "//"))
		remove_credentials(result + strlen("//"));
	redact_url(result);
	remove_query_from_path(result);
	return g_strconcat(result, location + length, NULL);
}
