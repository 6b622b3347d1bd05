/* Decodes the items of a recording's blocks, in any format version. */
#pragma once

#include "recording/format.h"
#include "recording/validator.h"

struct decoder;

/* Objects are interned in `stacks`, and events go to `validator`. */
struct decoder *decoder_new(const struct format_version *format, struct stack_table *stacks,
			    struct validator *validator);
void decoder_free(struct decoder *decoder);
/* Returns NULL, or a static description of the first invalid item. */
const char *decoder_decode_block(struct decoder *decoder, const uint8_t *items, size_t size);
