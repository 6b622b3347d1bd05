#include "model/request.h"

#include <glib.h>

const char *request_get_route(const struct label_set *labels)
{
	return label_set_find(labels, LABEL_ROUTE) ?: label_set_find(labels, LABEL_PATH);
}

char *request_format(const struct label_set *labels)
{
	const char *method = label_set_find(labels, LABEL_METHOD);
	const char *operation = label_set_find(labels, LABEL_OPERATION);

	if (operation && !request_get_route(labels))
		return g_strconcat("the GraphQL operation ", operation, NULL);
	return g_strconcat(method ?: "", method ? " " : "", request_get_route(labels) ?: "",
			   operation ? " (" : NULL, operation, ")", NULL);
}

static bool matches_glob(const char *glob, const char *text)
{
	g_autofree char *lower_glob = g_ascii_strdown(glob, -1);
	g_autofree char *lower_text = g_ascii_strdown(text ?: "", -1);

	return text && g_pattern_match_simple(g_strstrip(lower_glob), lower_text);
}

bool request_matches(const struct label_set *labels, const char *patterns)
{
	g_auto(GStrv) globs = g_strsplit(patterns, ",", -1);
	const char *route = request_get_route(labels);
	g_autofree char *whole = request_format(labels);

	for (char **glob = globs; labels && *glob; glob++) {
		g_auto(GStrv) words = g_strsplit_set(*glob, " \t", 2);

		if (matches_glob(*glob, route) || matches_glob(*glob, whole) ||
		    matches_glob(*glob, label_set_find(labels, LABEL_OPERATION)) ||
		    (g_strv_length(words) == 2 &&
		     matches_glob(words[0], label_set_find(labels, LABEL_METHOD)) &&
		     matches_glob(words[1], route)))
			return true;
	}
	return false;
}
