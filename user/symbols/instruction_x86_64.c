/* Covers the integer, x87 and SSE instructions that compilers emit. */
#include "symbols/instruction.h"

#include <string.h>

enum { RSP = 4, RBP = 5, MAX_PREFIXES = 10, TWO_BYTE = 0x100 };
enum { REX_B = 1, REX_R = 4, REX_W = 8 };

/* What follows each opcode, in rows of 16:
 *   .  nothing      b  imm8          z  imm16 or imm32          q  imm16, imm32 or imm64
 *   m  ModRM        B  ModRM, imm8   Z  ModRM, imm16 or imm32   ?  not decoded
 *   3  a third opcode byte and ModRM                            T  those and imm8 */
static const char operand_formats[] = "mmmmbz??mmmmbz??"
				      "mmmmbz??mmmmbz??"
				      "mmmmbz??mmmmbz??"
				      "mmmmbz??mmmmbz??"
				      "????????????????"
				      "................"
				      "???m????zZbB????"
				      "bbbbbbbbbbbbbbbb"
				      "BZ?Bmmmmmmmmmmm?"
				      "..........?...?."
				      "????....bz......"
				      "bbbbbbbbqqqqqqqq"
				      "BB?.??BZ?.??????"
				      "mmmm????mmmmmmmm"
				      "bbbb????zz?b????"
				      "?????.mm..??..mm"
				      /* After 0F. */
				      "?m???.???????m??"
				      "mmmmmmmmmmmmmmmm"
				      "????????mmmmmmmm"
				      "?.??????3?T?????"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "BBBBmmm.????mmmm"
				      "zzzzzzzzzzzzzzzz"
				      "mmmmmmmmmmmmmmmm"
				      "??.mBm?????mBmmm"
				      "mm?m??mmm?Bmmmmm"
				      "mmBmBBBm........"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmm?";

struct encoding {
	unsigned opcode, rex;
	unsigned operation; /* the reg field of ModRM, where it extends the opcode */
	unsigned reg, rm;   /* register numbers; `rm` is the base of a memory operand */
	bool is_direct;	    /* `rm` is the operand itself */
	bool is_based;	    /* the operand is at `rm` plus `displacement` */
	int64_t displacement, immediate;
};

static int64_t read_signed(const uint8_t **cursor, size_t size)
{
	uint64_t bits = 0;

	memcpy(&bits, *cursor, size);
	*cursor += size;
	return size ? (int64_t)(bits << (64 - 8 * size)) >> (64 - 8 * size) : 0;
}

static void read_modrm(const uint8_t **cursor, struct encoding *encoding)
{
	unsigned modrm = *(*cursor)++, mode = modrm >> 6, base = modrm & 7;
	bool has_index = false;

	encoding->operation = modrm >> 3 & 7;
	encoding->reg = encoding->operation | (encoding->rex & REX_R ? 8 : 0);
	encoding->is_direct = mode == 3;
	if (mode != 3 && base == RSP) {
		unsigned sib = *(*cursor)++;

		base = sib & 7;
		has_index = (sib >> 3 & 7) != RSP;
	}
	bool lacks_base = mode == 0 && base == RBP;

	encoding->rm = base | (encoding->rex & REX_B ? 8 : 0);
	encoding->is_based = mode != 3 && !lacks_base && !has_index;
	encoding->displacement = read_signed(cursor, mode == 2 || lacks_base ? 4 : mode == 1);
}

/* Returns the instruction's length, or 0 if it is not decoded. */
static uint32_t read_encoding(const uint8_t *code, struct encoding *encoding)
{
	static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
	const uint8_t *cursor = code;
	size_t word_bytes = 4;

	for (; cursor < code + MAX_PREFIXES && *cursor && strchr(prefixes, *cursor); cursor++)
		word_bytes = *cursor == 0x66 ? 2 : word_bytes;
	encoding->rex = *cursor >> 4 == 4 ? *cursor++ : 0;
	encoding->opcode = *cursor++;
	if (encoding->opcode == 0x0f)
		encoding->opcode = TWO_BYTE | *cursor++;
	char format = operand_formats[encoding->opcode];

	cursor += format == '3' || format == 'T';
	if (strchr("mBZ3T", format))
		read_modrm(&cursor, encoding);
	/* Of this group, only TEST has an immediate. */
	if ((encoding->opcode == 0xf6 || encoding->opcode == 0xf7) && encoding->operation < 2)
		format = encoding->opcode == 0xf6 ? 'B' : 'Z';
	if (encoding->rex & REX_W)
		word_bytes = format == 'q' ? 8 : 4;
	if (strchr("bBTzZq", format))
		encoding->immediate = read_signed(&cursor, strchr("bBT", format) ? 1 : word_bytes);
	return format == '?' ? 0 : (uint32_t)(cursor - code);
}

static enum control_flow get_control_flow(const struct encoding *encoding)
{
	unsigned opcode = encoding->opcode;

	if (opcode >> 4 == 7 || opcode >> 4 == (TWO_BYTE | 0x80) >> 4 || opcode >> 2 == 0xe0 >> 2)
		return FLOW_BRANCH;
	if (opcode == 0xe9 || opcode == 0xeb)
		return FLOW_JUMP;
	if (opcode == 0xe8 || (opcode == 0xff && encoding->operation == 2))
		return FLOW_CALL;
	if (opcode == 0xff && encoding->operation > 2 && encoding->operation != 6)
		return FLOW_UNKNOWN;
	return opcode == 0xc3 ? FLOW_RETURN : FLOW_NEXT;
}

static enum stack_register get_stack_register(unsigned number)
{
	if (number == RSP)
		return REGISTER_SP;
	return number == RBP ? REGISTER_FP : REGISTER_NONE;
}

/* Decodes the 64-bit operations with which compilers change rsp and rbp. */
static struct register_move get_move(const struct encoding *encoding)
{
	enum { ADD = 0, SUB = 5, CMP = 7 };
	enum stack_register reg = get_stack_register(encoding->reg), none = REGISTER_NONE;
	enum stack_register rm = get_stack_register(encoding->rm);
	enum stack_register direct = encoding->is_direct ? rm : none;
	unsigned operation = encoding->operation;

	switch (encoding->rex & REX_W ? encoding->opcode : 0) {
	case 0x01: /* add */
	case 0x21: /* and */
	case 0x29: /* sub */
		return (struct register_move){direct};
	case 0x03:
	case 0x2b:
		return (struct register_move){reg};
	case 0x81:
	case 0x83:
		if (operation == ADD || operation == SUB)
			return (struct register_move){
				direct, direct, encoding->immediate * (operation == ADD ? 1 : -1)};
		return (struct register_move){operation == CMP ? none : direct};
	case 0x89: /* mov */
		return (struct register_move){direct, reg};
	case 0x8b:
		return (struct register_move){reg, direct};
	case 0x8d: /* lea */
		return (struct register_move){reg, encoding->is_based ? rm : none,
					      encoding->displacement};
	default:
		return (struct register_move){0};
	}
}

struct instruction x86_64_decode_instruction(const uint8_t code[static MAX_INSTRUCTION_BYTES])
{
	struct encoding encoding = {0};
	struct instruction result = {read_encoding(code, &encoding)};
	unsigned opcode = encoding.opcode;

	if (!result.length)
		return result;
	result.flow = get_control_flow(&encoding);
	result.jump_offset = result.length + encoding.immediate;
	result.move = get_move(&encoding);
	if (opcode >> 4 == 5) { /* push or pop */
		bool is_push = opcode < 0x58,
		     is_fp = (opcode & 7) == RBP && !(encoding.rex & REX_B);

		result.accesses[0] = (struct stack_access){is_fp ? REGISTER_FP : REGISTER_NONE,
							   is_push ? -8 : 0, is_push};
		result.sp_increment = is_push ? -8 : 8;
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && encoding.operation == 6)) { /* other pushes */
		result.sp_increment = -8;
	} else if (opcode == 0x9d) { /* popf */
		result.sp_increment = 8;
	} else if (opcode == 0xc9) { /* leave */
		result.move = (struct register_move){REGISTER_SP, REGISTER_FP};
		result.accesses[0].target = REGISTER_FP;
		result.sp_increment = 8;
	} else if (result.flow == FLOW_RETURN) {
		result.accesses[0].target = REGISTER_RETURN;
		result.sp_increment = 8;
	}
	return result;
}
