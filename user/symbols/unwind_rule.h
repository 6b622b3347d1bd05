/* How to find the caller's frame from one instruction. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/instruction.h"

/* One row of the CFI table, reduced to pc, sp and fp. The canonical frame address (CFA) is a
 * register plus `offset`. If `is_indirect`, as in some assembly code, it is the word at that
 * address plus `indirect_offset`. */
struct unwind_rule {
	enum stack_register cfa_base; /* REGISTER_NONE if the rule is not supported */
	bool is_indirect;
	int64_t offset, indirect_offset;
	int64_t pc_offset, fp_offset; /* from the CFA; 0 if not saved */
};

/* For code without CFI, such as musl: derives the rule by following the instructions from
 * `address` to a return. Returns false, and leaves `rule` unchanged, if no path reaches one. */
bool unwind_rule_infer(const struct elf_file *file, uint64_t address,
		       struct instruction (*decode)(const uint8_t *code), struct unwind_rule *rule);
