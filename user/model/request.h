/* A request, as the labels of a sample describe it. */
#pragma once

#include "model/label_set.h"

#include <stdbool.h>

/* Returns the template or the masked path, or NULL if `labels` has neither. */
const char *request_get_route(const struct label_set *labels);
/* Returns "GET /users/:id" or "POST /graphql (ListUsers)", which the caller frees; or "". */
char *request_format(const struct label_set *labels);
/* `patterns` is a comma-separated list of globs. Each can match the route, the method and the
 * route, or the operation. The match ignores case and repeated spaces. */
bool request_matches(const struct label_set *labels, const char *patterns);
