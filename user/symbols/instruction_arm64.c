#include "symbols/instruction.h"

#include <string.h>

enum { X29 = 29, X30 = 30, SP = 31 };

static uint32_t get_bits(uint32_t word, int first, int count)
{
	return word >> first & ((1U << count) - 1);
}

static int64_t get_signed_bits(uint32_t word, int first, int count)
{
	return (int32_t)(word << (32 - first - count)) >> (32 - count);
}

/* In a load or a store, register 31 is zero and not sp. */
static enum stack_register get_saved_register(uint32_t number)
{
	if (number == X29)
		return REGISTER_FP;
	return number == X30 ? REGISTER_RETURN : REGISTER_NONE;
}

static enum stack_register get_base_register(uint32_t number)
{
	if (number == SP)
		return REGISTER_SP;
	return number == X29 ? REGISTER_FP : REGISTER_NONE;
}

static void decode_control_flow(uint32_t word, struct instruction *result)
{
	if ((word & 0xfc000000) == 0x14000000) { /* b */
		result->flow = FLOW_JUMP;
		result->jump_offset = 4 * get_signed_bits(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		result->flow = FLOW_BRANCH; /* b.cond, cbz, cbnz */
		result->jump_offset = 4 * get_signed_bits(word, 5, 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		result->flow = FLOW_BRANCH;
		result->jump_offset = 4 * get_signed_bits(word, 5, 14);
	} else if ((word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000) {
		result->flow = FLOW_CALL; /* bl, blr */
	} else if (word == 0xd65f03c0 ||
		   (word & 0xfffffbff) == 0xd65f0bff) { /* ret, retaa, retab */
		result->flow = FLOW_RETURN;
	} else if ((word & 0xfe000000) == 0xd6000000 || (word & 0xffe00000) == 0xd4200000 ||
		   !(word >> 16)) { /* br, brk, udf */
		result->flow = FLOW_UNKNOWN;
	}
}

/* Decodes ldp, stp, ldr and str with sp as the base and an immediate offset. */
static void decode_stack_access(uint32_t word, struct instruction *result)
{
	enum { POST_INDEX = 1, PRE_INDEX = 3 };
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_vector = get_bits(word, 26, 1);
	bool is_64_bit = !is_vector && get_bits(word, 30, 2) == (is_pair ? 2 : 3);
	uint32_t mode = 0;
	int64_t offset;

	if (is_pair) {
		mode = get_bits(word, 23, 2);
		offset = get_signed_bits(word, 15, 7) *
			 (4 << get_bits(word, is_vector ? 30 : 31, is_vector ? 2 : 1));
	} else if ((word & 0x3b200000) == 0x38000000) {
		mode = get_bits(word, 10, 2);
		offset = get_signed_bits(word, 12, 9);
	} else if ((word & 0x3b000000) == 0x39000000) {
		offset = 8 * (int64_t)get_bits(word, 10, 12);
	} else {
		return;
	}
	for (int i = 0; is_64_bit && i <= is_pair; i++)
		result->accesses[i] = (struct stack_access){
			get_saved_register(get_bits(word, 10 * i, 5)),
			(mode == POST_INDEX ? 0 : offset) + 8L * i, !get_bits(word, 22, 1)};
	if (mode == POST_INDEX || mode == PRE_INDEX)
		result->sp_increment = offset;
}

struct instruction arm64_decode_instruction(const uint8_t code[static MAX_INSTRUCTION_BYTES])
{
	struct instruction result = {sizeof(uint32_t), FLOW_NEXT};
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	enum stack_register destination = get_base_register(get_bits(word, 0, 5));
	enum stack_register base = get_base_register(get_bits(word, 5, 5));

	decode_control_flow(word, &result);
	if ((word & 0xbf800000) ==
	    0x91000000) { /* add or sub with an immediate, which includes mov */
		int64_t amount = (int64_t)get_bits(word, 10, 12) << 12 * get_bits(word, 22, 1);

		result.move = (struct register_move){destination, base,
						     get_bits(word, 30, 1) ? -amount : amount};
	} else if ((word & 0xffe00000) == 0xd2800000) { /* movz without a shift */
		result.constant = (struct constant_use){CONSTANT_SET, get_bits(word, 0, 5),
							get_bits(word, 5, 16)};
	} else if ((word & 0xffe0ffff) == 0x8b2063ff) { /* add sp, sp, xN */
		result.constant =
			(struct constant_use){CONSTANT_ADDED_TO_SP, get_bits(word, 16, 5)};
	} else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000) {
		result.move.destination = destination; /* add or sub with a register; and */
	} else if (base == REGISTER_SP) {
		decode_stack_access(word, &result);
	}
	return result;
}
