#pragma once

#include <stdbool.h>

/* Starts the function name of a regular expression, in which "?" and "#" are not parts of a URL. */
#define REGEX_NAME_PREFIX "RegExp "

/* Returns a copy of `untrusted` that is safe to display: valid UTF-8 of bounded length, with
 * control and bidirectional characters escaped, and URLs redacted. */
char *sanitize_text(const char *untrusted);
/* A glob may match the whole `path` or any suffix of its components, and a directory matches
 * everything below it. Either argument can be NULL. */
bool matches_path_globs(const char *path, char **globs);
/* `names` is a comma-separated list, or NULL. The match ignores case, and a method's class is
 * optional. */
bool matches_function_name(const char *function, const char *names);
