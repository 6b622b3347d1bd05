/* The URLs in source maps, and in the comments that link code to them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns the path to report for a source, or NULL if `url` has none. A relative URL is resolved
 * against `directory`, unless that is NULL. A bundler's URL gives a path within its project. */
char *source_url_to_path(const char *url, const char *directory);
/* Whether a result of source_url_to_path() names code that the bundler itself added. */
bool source_path_is_bundler_runtime(const char *path);

/* Returns the absolute path of a relative or file: URL, or NULL for any other URL and for one that
 * leads above the root directory. */
char *source_url_to_local_path(const char *url, const char *directory);

bool source_url_is_data(const char *url);
/* Decodes a data: URL in place, and returns its body, which is empty if the URL is malformed. */
const char *source_url_decode_data(char *url, size_t *size);
