#include "runtime/hotspot/hotspot_code.h"

#include "util/binary_search.h"

enum {
	FREE_SEGMENT = 255,
	MAX_CODE_HEAPS = 8,
	MAX_SEGMENT_HOPS = 1024,
	MAX_INLINING_DEPTH = 128,
	MAX_FRAME_WORDS = 1 << 16,
};

/* The addresses of an nmethod's debug information. */
struct debug_info {
	struct hotspot_vm *vm;
	uint64_t pc_descs, pc_desc_count, scopes, metadata;
};

bool hotspot_code_contains(struct hotspot_vm *vm, uint64_t pc)
{
	return pc >= hotspot_vm_read_field(vm, 0, FIELD_CODE_LOW_BOUND) &&
	       pc < hotspot_vm_read_field(vm, 0, FIELD_CODE_HIGH_BOUND);
}

/* Each byte of the segment map is a distance towards its block's first segment, whose byte is 0.
 * Returns the address of the HeapBlock, or 0. */
static uint64_t find_block_in_heap(struct hotspot_vm *vm, uint64_t heap, uint64_t pc)
{
	uint64_t memory = heap + hotspot_vm_get_offset(vm, FIELD_HEAP_MEMORY);
	uint64_t start = hotspot_vm_read_field(vm, memory, FIELD_SPACE_LOW);

	if (pc < start || pc >= hotspot_vm_read_field(vm, memory, FIELD_SPACE_HIGH))
		return 0;
	uint64_t map = hotspot_vm_read_field(
		vm, heap + hotspot_vm_get_offset(vm, FIELD_HEAP_SEGMENT_MAP), FIELD_SPACE_LOW);
	uint64_t shift = hotspot_vm_read_field(vm, heap, FIELD_HEAP_SEGMENT_SHIFT) % 64;
	uint64_t segment = (pc - start) >> shift;

	for (int hop = 0; hop < MAX_SEGMENT_HOPS; hop++) {
		uint64_t distance = hotspot_vm_read_integer(vm, map + segment, 1);

		if (!distance)
			return start + (segment << shift);
		if (distance == FREE_SEGMENT || distance > segment)
			break;
		segment -= distance;
	}
	return 0;
}

static uint64_t find_block(struct hotspot_vm *vm, uint64_t pc)
{
	uint64_t list = hotspot_vm_read_field(vm, 0, FIELD_CODE_HEAPS);
	uint64_t heaps = hotspot_vm_read_field(vm, list, FIELD_LIST_DATA), block = 0;
	uint64_t count = MIN(hotspot_vm_read_field(vm, list, FIELD_LIST_LENGTH), MAX_CODE_HEAPS);

	for (uint64_t i = 0; i < count && !block; i++)
		block = find_block_in_heap(
			vm, hotspot_vm_read_word(vm, heaps + i * sizeof(uint64_t)), pc);
	return block;
}

bool hotspot_code_find_blob(struct hotspot_vm *vm, uint64_t pc, struct hotspot_blob *blob)
{
	static const char *const kind_names[BLOB_STUB] = {"Interpreter", "nmethod",
							  "native nmethod"};
	uint64_t block = find_block(vm, pc);

	if (!block || !hotspot_vm_read_field(vm, block, FIELD_BLOCK_IS_USED))
		return false;
	uint64_t address = block + hotspot_vm_get_offset(vm, FIELD_BLOCK_SIZEOF);
	uint64_t frame_words = hotspot_vm_read_field(vm, address, FIELD_BLOB_FRAME_WORDS);
	g_autofree char *name =
		hotspot_vm_read_string(vm, hotspot_vm_read_field(vm, address, FIELD_BLOB_NAME));

	*blob = (struct hotspot_blob){
		.address = address,
		.frame_bytes = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0};
	g_strlcpy(blob->name, name, sizeof(blob->name));
	while (blob->kind != BLOB_STUB && !g_str_equal(name, kind_names[blob->kind]))
		blob->kind++;
	return *name && pc - address < hotspot_vm_read_field(vm, address, FIELD_BLOB_SIZE);
}

/* Reads a field that is a pointer in some versions, and an offset from `base` in the others. */
static uint64_t read_location(struct hotspot_vm *vm, const struct hotspot_blob *blob,
			      enum hotspot_field field, uint64_t base)
{
	return hotspot_vm_read_field(vm, blob->address, field) +
	       (vm->fields[field].size == sizeof(uint64_t) ? 0 : base);
}

bool hotspot_code_is_in_method(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc)
{
	uint64_t code = read_location(vm, blob, FIELD_BLOB_CODE, blob->address);

	/* A native wrapper makes no Java calls. */
	return pc >= read_location(vm, blob, FIELD_CODE_VERIFIED_ENTRY, code) &&
	       (blob->kind == BLOB_NATIVE_WRAPPER ||
		pc < read_location(vm, blob, FIELD_CODE_STUBS, blob->address));
}

bool hotspot_code_is_deopt_handler(struct hotspot_vm *vm, const struct hotspot_blob *blob,
				   uint64_t pc)
{
	return blob->kind == BLOB_COMPILED_METHOD &&
	       (pc == read_location(vm, blob, FIELD_CODE_DEOPT_HANDLER, blob->address) ||
		pc == read_location(vm, blob, FIELD_CODE_MH_DEOPT_HANDLER, blob->address));
}

/* JDK 25 keeps the debug information outside the code cache, and in another order. */
static struct debug_info locate_debug_info(struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	bool is_outside = vm->fields[FIELD_CODE_IMMUTABLE_DATA].is_present;
	uint64_t base =
		is_outside ? read_location(vm, blob, FIELD_CODE_IMMUTABLE_DATA, 0) : blob->address;
	struct debug_info info = {vm,
				  .pc_descs = read_location(vm, blob, FIELD_CODE_PC_DESCS, base),
				  .scopes = read_location(vm, blob, FIELD_CODE_SCOPES, base)};
	uint64_t end =
		is_outside ? info.scopes : read_location(vm, blob, FIELD_CODE_DEPENDENCIES, base);

	info.pc_desc_count =
		(end - info.pc_descs) / MAX(hotspot_vm_get_offset(vm, FIELD_PC_DESC_SIZEOF), 1);
	if (is_outside)
		info.metadata = read_location(vm, blob, FIELD_BLOB_RELOCATION_SIZE,
					      read_location(vm, blob, FIELD_BLOB_MUTABLE_DATA, 0));
	else
		info.metadata = read_location(vm, blob, FIELD_CODE_METADATA, base);
	return info;
}

static uint32_t read_pc_desc(const struct debug_info *info, size_t index, enum hotspot_field field)
{
	uint64_t size = hotspot_vm_get_offset(info->vm, FIELD_PC_DESC_SIZEOF);

	return (uint32_t)hotspot_vm_read_field(info->vm, info->pc_descs + index * size, field);
}

/* The first PcDesc is a sentinel whose offset is -1. */
static bool is_pc_desc_before(const void *info, size_t index, uint64_t pc_offset)
{
	return !index || read_pc_desc(info, index, FIELD_PC_DESC_OFFSET) < pc_offset;
}

static bool append_position(struct hotspot_vm *vm, uint64_t method, int64_t bytecode_index,
			    GArray *positions)
{
	struct hotspot_position position = {.bytecode_index = (int32_t)bytecode_index};

	if (!hotspot_method_read(vm, method, &position.method) ||
	    bytecode_index >= (int64_t)position.method.bytecode_size)
		return false;
	g_array_append_val(positions, position);
	return true;
}

/* A scope is its caller's scope, an index from 1 into the metadata, and its bytecode index plus 1.
 * Returns the outermost Method, or 0. */
static uint64_t append_scopes(const struct debug_info *info, uint32_t scope, GArray *positions)
{
	struct hotspot_vm *vm = info->vm;

	for (int depth = 0; depth < MAX_INLINING_DEPTH; depth++) {
		uint64_t stream = info->scopes + scope;

		scope = hotspot_vm_read_stream_number(vm, &stream);
		uint64_t index = hotspot_vm_read_stream_number(vm, &stream);
		int64_t bytecode_index = (int64_t)hotspot_vm_read_stream_number(vm, &stream) - 1;
		uint64_t method =
			hotspot_vm_read_word(vm, info->metadata + (index - 1) * sizeof(uint64_t));

		if (!append_position(vm, method, bytecode_index, positions))
			break;
		if (!scope)
			return method;
	}
	return 0;
}

/* Whether the instruction at `pc` is `test [register], eax`, with which a loop polls for a
 * safepoint. */
static bool is_safepoint_poll(struct hotspot_vm *vm, uint64_t pc)
{
	enum { REX_B = 0x41, TEST = 0x85 };
	uint64_t opcode = pc + (hotspot_vm_read_integer(vm, pc, 1) == REX_B);

	return hotspot_vm_read_integer(vm, opcode, 1) == TEST &&
	       hotspot_vm_read_integer(vm, opcode + 1, 1) < 8;
}

/* Removes the inlined methods from `positions[first...]` that `scope` is not also inside. */
static void keep_common_scopes(const struct debug_info *info, uint32_t scope, GArray *positions,
			       guint first)
{
	guint end = positions->len, common_count = 1;
	bool is_valid = scope && append_scopes(info, scope, positions);
	const struct hotspot_position *own =
		&g_array_index(positions, struct hotspot_position, end - 1);
	const struct hotspot_position *other =
		&g_array_index(positions, struct hotspot_position, positions->len - 1);

	for (; is_valid && common_count < MIN(end - first, positions->len - end);
	     common_count++, own--, other--)
		if (own->bytecode_index != other->bytecode_index ||
		    own[-1].method.body != other[-1].method.body)
			break;
	g_array_set_size(positions, end);
	g_array_remove_range(positions, first, end - first - common_count);
}

bool hotspot_code_read_positions(struct hotspot_vm *vm, const struct hotspot_blob *blob,
				 uint64_t pc, enum hotspot_match match, GArray *positions)
{
	uint64_t method = hotspot_vm_read_field(vm, blob->address, FIELD_CODE_METHOD);

	if (match == MATCH_NONE || blob->kind == BLOB_NATIVE_WRAPPER)
		return append_position(vm, method, -1, positions);
	struct debug_info info = locate_debug_info(vm, blob);
	uint64_t code = read_location(vm, blob, FIELD_BLOB_CODE, blob->address);
	size_t index =
		find_partition_point(info.pc_desc_count, &info, pc - code, is_pc_desc_before);
	uint64_t next_pc = code + read_pc_desc(&info, index, FIELD_PC_DESC_OFFSET);
	uint32_t scope =
		index < info.pc_desc_count ? read_pc_desc(&info, index, FIELD_PC_DESC_SCOPE) : 0;
	guint first = positions->len;

	if (!scope)
		return match == MATCH_NEXT && append_position(vm, method, -1, positions);
	if ((match == MATCH_EXACT && next_pc != pc) || !method ||
	    append_scopes(&info, scope, positions) != method)
		return false;
	/* The next poll ends the loop that is running, but the next call can be on a branch that is
	 * never taken. So an inlined method needs debug information on both sides of `pc`. */
	if (next_pc != pc && !is_safepoint_poll(vm, next_pc))
		keep_common_scopes(&info, read_pc_desc(&info, index - 1, FIELD_PC_DESC_SCOPE),
				   positions, first);
	return true;
}
