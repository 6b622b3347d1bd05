#include "symbols/unwind_rule.h"

#include <glib.h>

enum { MAX_VISITED_INSTRUCTIONS = 4096 };

/* An address, relative to the value that sp or fp had at the first instruction. */
struct value {
	enum stack_register base; /* REGISTER_NONE if unknown */
	int64_t offset;
};

struct path {
	uint64_t address;
	struct value registers[REGISTER_COUNT];
	struct value restored_from[REGISTER_COUNT];
	bool is_stored[REGISTER_COUNT]; /* the path saves the register, so it has the caller's value
					 */
	uint32_t constants[GENERAL_REGISTER_COUNT]; /* the latest that the path has set, or 0 */
};

static void apply_constant_use(struct path *path, struct constant_use use)
{
	uint32_t *constant = &path->constants[use.register_number];
	struct value *sp = &path->registers[REGISTER_SP];

	if (use.kind == CONSTANT_SET)
		*constant = use.value;
	else if (use.kind == CONSTANT_ADDED_TO_SP)
		*sp = (struct value){*constant ? sp->base : REGISTER_NONE, sp->offset + *constant};
}

/* Returns false if the stack pointer is needed but unknown. */
static bool apply_instruction(struct path *path, const struct instruction *instruction)
{
	struct register_move move = instruction->move;
	struct value *sp = &path->registers[REGISTER_SP], source = path->registers[move.source];

	if (move.destination)
		path->registers[move.destination] =
			(struct value){source.base, source.offset + move.offset};
	for (size_t i = 0; i < G_N_ELEMENTS(instruction->accesses); i++) {
		struct stack_access access = instruction->accesses[i];

		if (!access.target)
			continue;
		if (access.is_store) {
			path->is_stored[access.target] |= !path->restored_from[access.target].base;
			continue;
		}
		if (!sp->base)
			return false;
		if (!path->is_stored[access.target] && !path->restored_from[access.target].base)
			path->restored_from[access.target] =
				(struct value){sp->base, sp->offset + access.offset};
		path->registers[access.target].base = REGISTER_NONE;
	}
	sp->offset += instruction->sp_increment;
	apply_constant_use(path, instruction->constant);
	return true;
}

/* `path` has just returned, so its sp is the CFA. */
static bool convert_to_rule(const struct path *path, struct unwind_rule *rule)
{
	struct value cfa = path->registers[REGISTER_SP];
	int64_t offsets[REGISTER_COUNT] = {0};

	for (int i = 0; i < REGISTER_COUNT; i++) {
		struct value slot = path->restored_from[i];

		if (slot.base && slot.base != cfa.base)
			return false;
		offsets[i] = slot.base ? slot.offset - cfa.offset : 0;
	}
	if (!cfa.base || cfa.offset < 0)
		return false;
	*rule = (struct unwind_rule){cfa.base, .offset = cfa.offset,
				     .pc_offset = offsets[REGISTER_RETURN],
				     .fp_offset = offsets[REGISTER_FP]};
	return true;
}

/* Adds the successors of `path` to `pending`. A call may never return, and other code then follows
 * it. So the paths with the fewest calls go first. */
static void add_successors(GQueue *pending, struct path path, const struct instruction *instruction)
{
	enum control_flow flow = instruction->flow;
	uint64_t address = path.address;

	path.address = address + (uint64_t)instruction->jump_offset;
	if (flow == FLOW_JUMP || flow == FLOW_BRANCH)
		g_queue_push_head(pending, g_memdup2(&path, sizeof(path)));
	path.address = address + instruction->length;
	if (flow == FLOW_NEXT || flow == FLOW_BRANCH)
		g_queue_push_head(pending, g_memdup2(&path, sizeof(path)));
	else if (flow == FLOW_CALL)
		g_queue_push_tail(pending, g_memdup2(&path, sizeof(path)));
}

bool unwind_rule_infer(const struct elf_file *file, uint64_t address,
		       struct instruction (*decode)(const uint8_t *code), struct unwind_rule *rule)
{
	struct path start = {address,
			     {[REGISTER_SP] = {REGISTER_SP}, [REGISTER_FP] = {REGISTER_FP}}};
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	GQueue pending = G_QUEUE_INIT;
	bool is_found = false;

	g_queue_push_head(&pending, g_memdup2(&start, sizeof(start)));
	while (!is_found && pending.length &&
	       g_hash_table_size(visited) < MAX_VISITED_INSTRUCTIONS) {
		g_autofree struct path *path = g_queue_pop_head(&pending);
		uint8_t code[MAX_INSTRUCTION_BYTES];

		if (!g_hash_table_add(visited, (void *)path->address) ||
		    !elf_file_read(file, path->address, code, sizeof(code)))
			continue;
		struct instruction instruction = decode(code);

		if (!apply_instruction(path, &instruction))
			continue;
		if (instruction.flow == FLOW_RETURN)
			is_found = convert_to_rule(path, rule);
		add_successors(&pending, *path, &instruction);
	}
	g_queue_clear_full(&pending, g_free);
	return is_found;
}
