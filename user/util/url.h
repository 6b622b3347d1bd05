/* Removes the parts of URLs that can hold secrets: credentials, query and fragment. Input beyond
 * 8 KB is dropped. The caller frees each result. */
#pragma once

/* For free text, in which a URL has a scheme and ends at whitespace. */
char *redact_urls(const char *text);
/* For the name of a script, which is one URL or path, with an optional EVAL_SUFFIX. Without a
 * scheme, "?" or "#" starts a query only before "key=", because a path can contain them. */
char *redact_location(const char *location);

#define EVAL_SUFFIX " (eval)"
