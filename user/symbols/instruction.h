/* Decodes the effect of a machine instruction on control flow and on the stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MAX_INSTRUCTION_BYTES = 32
}; /* what a decoder can read, including a malformed one's excess */

enum control_flow {
	FLOW_UNKNOWN, /* a trap, an indirect jump, or an instruction that is not understood */
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* a conditional jump */
	FLOW_RETURN,
};

enum stack_register { REGISTER_NONE, REGISTER_SP, REGISTER_FP, REGISTER_RETURN, REGISTER_COUNT };

/* `destination` becomes `source` plus `offset`. It becomes unknown if `source` is REGISTER_NONE. */
struct register_move {
	enum stack_register destination, source;
	int64_t offset;
};

/* `target` is loaded from, or stored at, sp plus `offset`. */
struct stack_access {
	enum stack_register target;
	int64_t offset;
	bool is_store;
};

/* arm64 frees a frame that is too large for an immediate operand with a constant in a register. */
enum { GENERAL_REGISTER_COUNT = 32 };

struct constant_use {
	enum { CONSTANT_UNUSED, CONSTANT_SET, CONSTANT_ADDED_TO_SP } kind;
	uint32_t register_number;
	uint32_t value; /* CONSTANT_SET */
};

/* The effects apply in the order of the fields. */
struct instruction {
	uint32_t length;
	enum control_flow flow;
	int64_t jump_offset; /* from the instruction's start */
	struct register_move move;
	struct stack_access accesses[2];
	int64_t sp_increment;
	struct constant_use constant;
};

struct instruction x86_64_decode_instruction(const uint8_t code[static MAX_INSTRUCTION_BYTES]);
struct instruction arm64_decode_instruction(const uint8_t code[static MAX_INSTRUCTION_BYTES]);
