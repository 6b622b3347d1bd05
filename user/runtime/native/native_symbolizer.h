/* Symbolizes native code. */
#pragma once

#include "symbols/address_space.h"
#include "runtime/symbolizer.h"

/* Returns the frames at `pc`, innermost first, terminated by one whose function is NULL. `mapping`
 * must have a module. A function without a symbol is named by its start address, as in
 * "nginx+0x4a10". `is_program` is true for the executable of a native process. */
const struct symbolized_frame *native_symbolize(const struct symbolizer *symbolizer,
						const struct address_space *space,
						const struct mapping *mapping, uint64_t pc,
						bool is_program);
