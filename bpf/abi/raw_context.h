/* What a step is part of: the functions that await it, and the request that it serves. */
#pragma once

#include "bpf/abi/raw_stack.h"

enum { CONTEXT_MAX_FRAMES = 32, REQUEST_TEXT_BYTES = 256 };

enum request_field {
	REQUEST_METHOD,
	REQUEST_PATH,	/* can include a query */
	REQUEST_PREFIX, /* the part of the path at which the router is mounted */
	REQUEST_ROUTE,	/* the template of the rest */
	REQUEST_OPERATION,
	REQUEST_FIELD_COUNT,
};

/* Latin-1, without a terminator. */
struct raw_text {
	__u32 size;
	__u32 is_truncated;
	__u8 bytes[REQUEST_TEXT_BYTES];
};

struct raw_context {
	__u32 frame_count;
	__u32 padding;
	struct raw_frame frames[CONTEXT_MAX_FRAMES]; /* the async callers, nearest first */
	struct raw_text request[REQUEST_FIELD_COUNT];
	/* For the verifier, which assumes that a copy has both its largest offset and size. */
	__u8 guard[REQUEST_TEXT_BYTES];
};
_Static_assert(sizeof(struct raw_context) == 8 + 32 * CONTEXT_MAX_FRAMES + 264 * 5 + 256,
	       "no padding");
