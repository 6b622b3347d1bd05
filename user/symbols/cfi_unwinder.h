/* Unwinds a copy of a stack with the call frame information (CFI) in .eh_frame. */
#pragma once

#include "symbols/address_space.h"

struct cfi_frame {
	uint64_t pc, sp, fp;
	const uint8_t *copy;
	uint64_t copy_start, copy_bytes;
	uint64_t link_register; /* the leaf's return address, if a register has it */
};

/* Moves `frame` to its caller. `pc` is the current instruction: for all but the leaf, the return
 * address minus 1. Returns false at the root, and at the end of the copy. */
bool cfi_unwind_step(struct cfi_frame *frame, struct address_space *space, uint64_t pc);

/* With arm64 pointer authentication, a saved return address has a signature in its high bits. */
uint64_t strip_pointer_signature(uint64_t return_address);

void cfi_table_free(struct cfi_table *table);
