/* Turns the request that the kernel side copied into labels that are safe to store. */
#pragma once

#include "bpf/abi/raw_context.h"
#include "runtime/symbolizer.h"

/* Clients choose paths and operation names, so a capture keeps only this many distinct requests.
 * Later ones have the path "(other)". */
enum { MAX_DISTINCT_REQUESTS = 1000 };

/* `request` is indexed by enum request_field. Returns NULL unless it has an operation, or a method
 * and either a route or a path. */
const struct label_set *request_labels_intern(struct symbolizer *symbolizer,
					      const struct raw_text *request);
