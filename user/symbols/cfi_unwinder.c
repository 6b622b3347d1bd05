#include "symbols/cfi_unwinder.h"

#include "bpf/abi/arch.h"
#include "symbols/elf_section.h"
#include "symbols/unwind_rule.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
	DWARF_FP = BY_ARCH(6, 29),
	DWARF_SP = BY_ARCH(7, 31),
	DWARF_PC = BY_ARCH(16, 30),
	MAX_CACHED_RULES = 100000
};

struct cfi_table {
	Elf *elf;
	Dwarf_CFI *cfi;
	GHashTable *rules; /* by address */
};

static const struct unwind_rule frame_pointer_rule = {REGISTER_FP, false, 16, 0, -8, -16};

void cfi_table_free(struct cfi_table *table)
{
	g_hash_table_unref(table->rules);
	dwarf_cfi_end(table->cfi);
	elf_end(table->elf);
	g_free(table);
}

static int64_t get_saved_register_offset(Dwarf_Frame *frame, int number)
{
	Dwarf_Op buffer[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, buffer, &ops, &count) || count != 2 ||
	    ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return 0;
	return (int64_t)ops[1].number;
}

static struct unwind_rule decode_rule(Dwarf_Frame *frame)
{
	struct unwind_rule rule = {.pc_offset = get_saved_register_offset(frame, DWARF_PC),
				   .fp_offset = get_saved_register_offset(frame, DWARF_FP)};
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return rule;
	bool is_bregx = ops->atom == DW_OP_bregx;
	uint64_t number = is_bregx ? ops->number : (uint64_t)ops->atom - DW_OP_breg0;

	if (number == DWARF_SP)
		rule.cfa_base = REGISTER_SP;
	else if (number == DWARF_FP)
		rule.cfa_base = REGISTER_FP;
	rule.offset = (int64_t)(is_bregx ? ops->number2 : ops->number);
	/* The only other expression in use is the PLT's. Its first term is correct once the symbol
	 * is bound. */
	rule.is_indirect = count > 1 && ops[1].atom == DW_OP_deref;
	if (count > 2 && ops[2].atom == DW_OP_plus_uconst)
		rule.indirect_offset = (int64_t)ops[2].number;
	return rule;
}

/* `next_address` is where execution continues, which differs from `address` during a call. */
static const struct unwind_rule *get_rule(struct module *module, uint64_t address,
					  uint64_t next_address)
{
	struct cfi_table *table = module->cfi_table;
	Dwarf_Frame *frame;

	if (!table) {
		table = module->cfi_table = g_new(struct cfi_table, 1);
		table->elf = elf_open_descriptor(elf_file_get_fd(module->elf));
		table->cfi = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
		table->rules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	}
	struct unwind_rule *rule = g_hash_table_lookup(table->rules, (void *)address);

	if (rule)
		return rule;
	if (g_hash_table_size(table->rules) >= MAX_CACHED_RULES)
		g_hash_table_remove_all(table->rules);
	rule = g_memdup2(&frame_pointer_rule, sizeof(*rule));
	if (!dwarf_cfi_addrframe(table->cfi, address, &frame)) {
		*rule = decode_rule(frame);
		free(frame);
	} else {
		unwind_rule_infer(module->elf, next_address,
				  BY_ARCH(x86_64_decode_instruction, arm64_decode_instruction),
				  rule);
	}
	g_hash_table_insert(table->rules, (void *)address, rule);
	return rule;
}

/* Returns 0 outside the copy. */
static uint64_t read_copied_word(const struct cfi_frame *frame, uint64_t address)
{
	uint64_t word = 0, offset = address - frame->copy_start;

	if (offset < frame->copy_bytes && offset + sizeof(word) <= frame->copy_bytes)
		memcpy(&word, frame->copy + offset, sizeof(word));
	return word;
}

uint64_t strip_pointer_signature(uint64_t return_address)
{
#ifdef __aarch64__
	/* XPACLRI, which is a no-op on a CPU without pointer authentication. */
	register uint64_t link_register __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(link_register));
	return link_register;
#else
	return return_address;
#endif
}

bool cfi_unwind_step(struct cfi_frame *frame, struct address_space *space, uint64_t pc)
{
	const struct mapping *mapping = address_space_find_mapping(space, pc);
	bool is_in_file = mapping && mapping_open_elf(space, mapping);
	/* Generated code and the vDSO keep the frame pointer. */
	const struct unwind_rule *rule =
		is_in_file ? get_rule(mapping->module, mapping_get_elf_address(mapping, pc),
				      mapping_get_elf_address(mapping, frame->pc))
			   : &frame_pointer_rule;
	uint64_t cfa =
		(rule->cfa_base == REGISTER_SP ? frame->sp : frame->fp) + (uint64_t)rule->offset;

	if (rule->is_indirect)
		cfa = read_copied_word(frame, cfa) + (uint64_t)rule->indirect_offset;
	if (!mapping || rule->cfa_base == REGISTER_NONE || cfa < frame->sp + BY_ARCH(1, 0))
		return false;
	/* In an epilogue, the rule can refer to a slot that has already been popped. */
	if (rule->fp_offset && cfa + (uint64_t)rule->fp_offset >= frame->sp)
		frame->fp = read_copied_word(frame, cfa + (uint64_t)rule->fp_offset);
	frame->pc = rule->pc_offset ? read_copied_word(frame, cfa + (uint64_t)rule->pc_offset)
				    : frame->link_register;
	frame->pc = strip_pointer_signature(frame->pc);
	frame->link_register = 0;
	frame->sp = cfa;
	return frame->pc;
}
