#include "runtime/v8/v8_code.h"

#include "symbols/remote_memory.h"
#include "util/binary_search.h"

enum {
	HEADER_ALIGNMENT = 16,
	SCAN_BYTES = 4096,
	MAX_CODE_BYTES = 2 << 20,
	STREAM_CODE = 8,
	CODE_START = 40,
	WRAPPER_SHARED = 8,
	WEAK_BIT = 2,
	MAX_INLINED = 4096,
};

/* Freed code can be replaced by other code for the same function, but not within this time. */
#define REVALIDATION_INTERVAL_NS (250 * NS_PER_MS)

/* V8's InliningPosition. */
struct raw_inlining {
	uint64_t caller_position;
	int32_t literal;
	int32_t padding;
};

struct inlining {
	struct v8_position caller;
	const struct v8_function *function; /* NULL if it could not be symbolized */
};

struct code {
	uint64_t start, end;
	uint64_t object, table; /* these change if the address is reused */
	uint64_t validated_ns;
	const struct v8_function *owner; /* NULL if the code belongs to no function */
	GArray *positions;
	GArray *inlinings;
};

static void free_code(void *data)
{
	struct code *code = data;

	g_clear_pointer(&code->positions, g_array_unref);
	g_array_unref(code->inlinings);
	g_free(code);
}

void v8_code_cache_init(struct v8_code_cache *codes)
{
	*codes = (struct v8_code_cache){.by_start = address_tree_new(free_code)};
}

void v8_code_cache_clear(struct v8_code_cache *codes)
{
	g_tree_unref(codes->by_start);
}

/* Returns the Code object for a header at this address, or 0. */
static uint64_t read_code_object(const struct v8_heap *heap, uint64_t header)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t code = header + V8_HEAP_TAG;

	if (layout->type_stream) {
		code = v8_read_field(heap, code, STREAM_CODE);
		if (v8_read_field(heap, code, CODE_START) != header + layout->stream_header)
			return 0;
	}
	return v8_read_type(heap, code) == layout->type_code ? code : 0;
}

static bool is_header_map(const struct v8_code_cache *codes, const struct v8_heap *heap,
			  uint64_t word)
{
	if (codes->header_map)
		return word == codes->header_map;
	struct v8_heap uncached = {heap->memory_fd, heap->layout, NULL};

	return v8_is_heap_object(word) && !(word >> 47) &&
	       v8_read_map_type(&uncached, word) ==
		       (heap->layout->type_stream ?: heap->layout->type_code);
}

static uint64_t find_header(struct v8_code_cache *codes, const struct v8_heap *heap, uint64_t pc)
{
	uint64_t words[SCAN_BYTES / 8];

	for (uint64_t page = pc - pc % SCAN_BYTES; pc - page < MAX_CODE_BYTES; page -= SCAN_BYTES) {
		if (!remote_memory_read(heap->memory_fd, page, words, sizeof(words)))
			return 0;
		for (uint64_t offset = SCAN_BYTES; offset;) {
			offset -= HEADER_ALIGNMENT;
			if (page + offset < pc && is_header_map(codes, heap, words[offset / 8]) &&
			    read_code_object(heap, page + offset)) {
				codes->header_map = words[offset / 8];
				return page + offset;
			}
		}
	}
	return 0;
}

/* Returns only functions with a script, because the cache expires the others. */
static const struct v8_function *find_function_in_slot(struct v8_function_cache *functions,
						       uint64_t slot)
{
	uint64_t object = slot & ~(uint64_t)WEAK_BIT;

	if (v8_read_type(&functions->heap, object) != functions->heap.layout->unwind.type_shared)
		object = v8_read_field(&functions->heap, object, WRAPPER_SHARED);
	const struct v8_function *function = v8_function_cache_find_by_address(functions, object);

	return function && function->script ? function : NULL;
}

static void read_optimized(struct code *code, struct v8_function_cache *functions, uint64_t deopt,
			   GBytes *table)
{
	const struct v8_heap *heap = &functions->heap;
	const struct v8_layout *layout = heap->layout;
	uint64_t literals = v8_read_element(heap, deopt, layout->deopt_literals);
	g_autoptr(GBytes) bytes = v8_read_bytes(
		heap, v8_read_element(heap, deopt, layout->deopt_inlining), V8_ARRAY_DATA);
	size_t size;
	const struct raw_inlining *raw = g_bytes_get_data(bytes, &size);

	code->owner = find_function_in_slot(functions,
					    v8_read_element(heap, deopt, layout->deopt_shared));
	code->positions = v8_positions_decode(table, layout->position_flag_bits);
	for (size_t i = 0; code->owner && i < MIN(size / sizeof(*raw), MAX_INLINED); i++) {
		struct inlining inlining = {v8_position_unpack(raw[i].caller_position),
					    code->owner};

		/* A function that was inlined into itself has no literal. */
		if (raw[i].literal >= 0)
			inlining.function = find_function_in_slot(
				functions,
				v8_read_element(heap, literals, (uint32_t)raw[i].literal));
		g_array_append_val(code->inlinings, inlining);
	}
	/* The garbage collector moved the literals during the reads. */
	v8_heap_invalidate_cache(heap);
	if (v8_read_element(heap, deopt, layout->deopt_literals) != literals)
		code->owner = NULL;
}

static void read_baseline(struct code *code, struct v8_function_cache *functions,
			  struct v8_function *function, uint64_t shared, uint64_t bytecode,
			  GBytes *lengths)
{
	const struct v8_heap *heap = &functions->heap;
	const GArray *positions = v8_function_get_positions(functions, function, shared);

	if (!positions || v8_function_read_bytecode(functions, function, shared) != bytecode)
		return;
	g_autoptr(GBytes) bytes = v8_read_bytes(heap, bytecode, heap->layout->bytecode_header);

	code->owner = function;
	code->positions = v8_positions_decode_baseline(lengths, bytes, positions, heap->layout);
}

static struct code *read_code(struct v8_code_cache *codes, struct v8_function_cache *functions,
			      struct v8_function *function, uint64_t shared, uint64_t pc)
{
	const struct v8_heap *heap = &functions->heap;
	const struct v8_layout *layout = heap->layout;
	uint64_t header = find_header(codes, heap, pc);
	uint64_t object = header ? read_code_object(heap, header) : 0;
	uint64_t start = header + layout->stream_header;
	uint64_t end = start + (uint32_t)v8_read_field(heap, object, layout->code_size);

	if (!object || pc < start || pc >= end)
		return NULL;
	struct code *code = g_new(struct code, 1);
	uint64_t deopt = v8_read_field(heap, object, layout->code_deopt);

	*code = (struct code){start, end, object,
			      v8_read_field(heap, object, layout->code_positions),
			      .inlinings = g_array_new(FALSE, FALSE, sizeof(struct inlining))};
	g_autoptr(GBytes) table = v8_read_bytes(heap, code->table, V8_ARRAY_DATA);

	if (v8_read_type(heap, deopt) == layout->unwind.type_bytecode)
		read_baseline(code, functions, function, shared, deopt, table);
	else
		read_optimized(code, functions, deopt, table);
	v8_heap_invalidate_cache(heap);
	if (v8_read_field(heap, object, layout->code_positions) != code->table ||
	    v8_read_field(heap, object, layout->code_deopt) != deopt)
		code->owner = NULL;
	return code;
}

static struct code *find_preceding_code(const struct v8_code_cache *codes, uint64_t address)
{
	GTreeNode *node = address_tree_find_floor(codes->by_start, address);

	return node ? g_tree_node_value(node) : NULL;
}

static bool is_unchanged(const struct v8_heap *heap, const struct code *code)
{
	for (guint i = 0; i < code->inlinings->len; i++)
		if (!g_array_index(code->inlinings, struct inlining, i).function)
			return false;
	return read_code_object(heap, code->start - heap->layout->stream_header) == code->object &&
	       v8_read_field(heap, code->object, heap->layout->code_positions) == code->table;
}

static const struct code *get_code(struct v8_code_cache *codes, struct v8_function_cache *functions,
				   struct v8_function *function, uint64_t shared, uint64_t pc,
				   uint64_t now_ns)
{
	struct code *code = find_preceding_code(codes, pc);

	if (code && pc < code->end && code->owner) {
		if (code->owner == function &&
		    now_ns - code->validated_ns < REVALIDATION_INTERVAL_NS)
			return code;
		/* If the target has exited, the cached entry is still valid for its last samples.
		 */
		if (is_unchanged(&functions->heap, code) ||
		    !remote_memory_read_word(functions->heap.memory_fd, shared - V8_HEAP_TAG)) {
			code->validated_ns = now_ns;
			return code;
		}
	}
	code = read_code(codes, functions, function, shared, pc);
	if (!code)
		return NULL;
	for (struct code *overlapping; (overlapping = find_preceding_code(codes, code->end - 1)) &&
				       overlapping->end > code->start;)
		g_tree_remove(codes->by_start, (void *)overlapping->start);
	code->validated_ns = now_ns;
	g_tree_insert(codes->by_start, (void *)code->start, code);
	return code;
}

bool v8_code_expand(struct v8_code_cache *codes, struct v8_function_cache *functions,
		    struct v8_function *function, uint64_t shared, uint64_t pc, uint64_t now_ns,
		    GArray *frames)
{
	const struct code *code = get_code(codes, functions, function, shared, pc, now_ns);

	/* Early releases of Node.js 24 keep no positions for Maglev's code. */
	if (!code || code->owner != function || !code->positions->len)
		return false;
	struct v8_position position =
		v8_positions_find(code->positions, (int64_t)(pc - code->start));
	guint first = frames->len;

	while (position.inlining_id != V8_NOT_INLINED) {
		if ((guint)position.inlining_id >= code->inlinings->len ||
		    frames->len - first >= code->inlinings->len) {
			g_array_set_size(frames, first);
			return false;
		}
		const struct inlining *inlining =
			&g_array_index(code->inlinings, struct inlining, position.inlining_id);
		struct symbolized_frame frame = {0};

		if (inlining->function)
			frame = v8_function_get_frame(inlining->function, position.script_offset);
		g_array_append_val(frames, frame);
		position = inlining->caller;
	}
	struct symbolized_frame outermost = v8_function_get_frame(function, position.script_offset);

	g_array_append_val(frames, outermost);
	return true;
}
