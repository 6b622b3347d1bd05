#include "runtime/v8/v8_functions.h"

#include "runtime/v8/js_forwarding.h"

enum { SHARED_DATA = 8, DEBUG_INFO_SCRIPT = 24 };

/* A ScopeInfo's optional fields follow its variables. A flag marks each that is present. */
enum {
	SCOPE_FLAGS = 8,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_MAX_INLINE_NAMES = 75,
	SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	SCOPE_HAS_NAME = 3 << 12,
	SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

/* The maximum distance from a function's name to its parameters: `name = async function* (`. */
enum { MAX_NAME_DISTANCE = 32 };
enum { MAX_READ_ATTEMPTS = 3 };
#define ADDRESS_LIFETIME_NS (250 * NS_PER_MS)

struct function_identity {
	uint64_t shared; /* the SharedFunctionInfo, or 0 if there is none at that address */
	uint32_t script_id, literal_id;
};

struct declaration {
	char *name; /* NULL if it could not be read */
	int32_t offset, end_offset;
};

static void free_function(void *data)
{
	struct v8_function *function = data;

	g_clear_pointer(&function->bytecode_positions, g_array_unref);
	g_clear_pointer(&function->forwarding_calls, g_array_unref);
	g_free(function);
}

void v8_function_cache_init(struct v8_function_cache *functions, int memory_fd,
			    const struct v8_layout *layout, const struct symbolizer *symbolizer,
			    uint32_t pid)
{
	*functions = (struct v8_function_cache){
		.heap = {memory_fd, layout, g_hash_table_new(NULL, NULL),
			 g_new0(struct memory_cache, 1)},
		.symbolizer = symbolizer,
		.pid = pid,
		.scripts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)v8_script_free),
		.by_identity = g_hash_table_new_full(NULL, NULL, NULL, free_function),
		.by_address = g_hash_table_new_full(NULL, NULL, NULL, free_function),
	};
}

void v8_function_cache_clear(struct v8_function_cache *functions)
{
	g_hash_table_unref(functions->by_address);
	g_hash_table_unref(functions->by_identity);
	g_hash_table_unref(functions->scripts);
	g_hash_table_unref(functions->heap.map_types);
	g_free(functions->heap.cache);
}

void v8_function_cache_expire(struct v8_function_cache *functions, uint64_t now_ns)
{
	v8_heap_invalidate_cache(&functions->heap);
	if (now_ns - functions->by_address_since_ns < ADDRESS_LIFETIME_NS)
		return;
	g_hash_table_remove_all(functions->by_address);
	functions->by_address_since_ns = now_ns;
}

/* g_direct_hash() uses only the low 32 bits, so mix both ids into them. */
static void *make_identity_key(uint32_t script_id, uint32_t literal_id)
{
	return (void *)((uint64_t)script_id << 32 | (uint32_t)(literal_id + script_id * 40503));
}

/* Returns the function's Script, or 0. */
static uint64_t read_identity(const struct v8_heap *heap, uint64_t shared,
			      struct function_identity *identity)
{
	const struct v8_unwind_layout *layout = &heap->layout->unwind;

	*identity = (struct function_identity){0};
	if (v8_resolve_object(heap, &shared) != layout->type_shared)
		return 0;
	uint64_t script = v8_read_field(heap, shared, layout->shared_script);

	identity->shared = shared;
	identity->literal_id = (uint32_t)v8_read_field(heap, shared, layout->shared_literal_id);
	if (v8_resolve_object(heap, &script) != layout->type_script) {
		/* Older V8 puts a DebugInfo in between, under a debugger or coverage. */
		script = v8_read_field(heap, script, DEBUG_INFO_SCRIPT);
		if (v8_resolve_object(heap, &script) != layout->type_script)
			return 0;
	}
	identity->script_id = (uint32_t)v8_decode_smi(v8_read_field(heap, script, V8_SCRIPT_ID));
	return script;
}

static struct declaration read_scope(const struct v8_heap *heap, uint64_t scope)
{
	const struct v8_layout *layout = heap->layout;
	uint32_t flags =
		(uint32_t)(v8_read_field(heap, scope, SCOPE_FLAGS) >> layout->scope_flags_shift);
	uint32_t local_count =
		(uint32_t)v8_decode_smi(v8_read_field(heap, scope, SCOPE_LOCAL_COUNT));
	uint32_t name_words = local_count < SCOPE_MAX_INLINE_NAMES ? local_count : 1;
	uint32_t offset = layout->scope_variables +
			  8 * (name_words + local_count + !!(flags & SCOPE_HAS_CLASS_VARIABLE));
	char *name = NULL;

	if (flags & SCOPE_HAS_NAME) {
		name = v8_read_string(heap, v8_read_field(heap, scope, offset));
		offset += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		if (!name || !*name) {
			g_free(name);
			name = v8_read_string(heap, v8_read_field(heap, scope, offset));
		}
		offset += 8;
	}
	offset = layout->scope_position ?: offset;
	return (struct declaration){name ?: g_strdup(""),
				    v8_decode_smi(v8_read_field(heap, scope, offset)),
				    v8_decode_smi(v8_read_field(heap, scope, offset + 8))};
}

static struct declaration read_declaration(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t name = v8_read_field(heap, shared, heap->layout->shared_name);

	if (v8_resolve_object(heap, &name) == heap->layout->type_scope)
		return read_scope(heap, name);
	return (struct declaration){name ? v8_read_string(heap, name) : g_strdup(""), V8_NO_OFFSET};
}

static struct v8_script *get_script(struct v8_function_cache *functions, uint64_t address,
				    uint32_t id)
{
	struct v8_script *script = g_hash_table_lookup(functions->scripts, GUINT_TO_POINTER(id));

	if (script)
		return script;
	script = v8_script_read(&functions->heap, address, functions->symbolizer, functions->pid);
	if (script &&
	    (uint32_t)v8_decode_smi(v8_read_field(&functions->heap, address, V8_SCRIPT_ID)) != id)
		g_clear_pointer(&script, v8_script_free);
	if (script)
		g_hash_table_insert(functions->scripts, GUINT_TO_POINTER(id), script);
	return script;
}

/* Returns the index of the last occurrence of the identifier `name` that ends by `limit`, or -1. */
static int find_last_identifier(const struct v8_text *text, uint32_t limit, const char *name)
{
	uint32_t length = (uint32_t)strlen(name);

	for (uint32_t end = limit; length && end >= length; end--) {
		uint32_t start = end - length, match_length = 0;

		while (match_length < length && v8_text_get_character(text, start + match_length) ==
							(uint8_t)name[match_length])
			match_length++;
		if (match_length == length &&
		    (end == limit || !js_is_identifier_part(v8_text_get_character(text, end))) &&
		    (!start || !js_is_identifier_part(v8_text_get_character(text, start - 1))))
			return (int)start;
	}
	return -1;
}

/* A source map has names for tokens, not functions. The token is the generated name before the
 * parameter list, or else that list's opening parenthesis. */
static const char *find_original_name(const struct v8_heap *heap, uint64_t script_address,
				      const struct v8_function *function,
				      struct declaration declaration)
{
	const char *dot = strrchr(declaration.name, '.'), *name = dot ? dot + 1 : declaration.name;
	uint32_t distance =
		MIN((uint32_t)declaration.offset, (uint32_t)strlen(name) + MAX_NAME_DISTANCE);
	int32_t from = declaration.offset - (int32_t)distance;
	struct v8_text text;

	if (!v8_text_read(heap, v8_read_field(heap, script_address, V8_SCRIPT_SOURCE),
			  (uint32_t)from, distance + 1, &text))
		return NULL;
	G_GNUC_UNUSED g_autofree char *characters = text.characters;

	if (text.length <= distance)
		return NULL;
	int index = find_last_identifier(&text, distance, name);
	const char *original =
		index < 0 ? NULL
			  : v8_script_get_location(function->script, function->map, from + index)
				    .name;

	if (original || v8_text_get_character(&text, distance) != '(')
		return original;
	return v8_script_get_location(function->script, function->map, declaration.offset).name;
}

/* Returns 0 if the end maps to another file than `start`, or to an earlier line. */
static uint32_t find_end_line(const struct v8_function *function, struct declaration declaration,
			      struct v8_source_location start)
{
	if (declaration.end_offset <= declaration.offset)
		return 0;
	struct v8_source_location end =
		v8_script_get_location(function->script, function->map, declaration.end_offset - 1);

	return end.file == start.file && end.line >= start.line ? end.line : 0;
}

/* Returns script offsets, or NULL. */
static GArray *find_forwarding_calls(const struct v8_heap *heap, uint64_t script,
				     struct declaration declaration)
{
	uint32_t start = (uint32_t)declaration.offset;
	uint32_t length =
		MIN((uint32_t)declaration.end_offset - start, MAX_FORWARDING_SOURCE_LENGTH);
	struct v8_text text;

	if (!v8_text_read(heap, v8_read_field(heap, script, V8_SCRIPT_SOURCE), start, length,
			  &text))
		return NULL;
	g_autofree char *source = g_malloc0(text.length + 1);

	for (uint32_t i = 0; i < text.length; i++) {
		gunichar2 unit = v8_text_get_character(&text, i);

		source[i] = (char)(unit < 0x80 ? unit : unit | 0x80);
	}
	g_free(text.characters);
	GArray *calls = js_find_forwarding_calls(source);

	for (guint i = 0; calls && i < calls->len; i++)
		g_array_index(calls, uint32_t, i) += start;
	return calls;
}

static void symbolize_top_level(struct v8_function_cache *functions, struct v8_function *result)
{
	const struct v8_script *script = result->script;
	struct function function = {"(top level)", script->file, 1, .origin = script->origin};

	result->map = script->map;
	result->file = script->file;
	result->function = stack_table_intern_function(functions->symbolizer->stacks, &function);
}

static void symbolize_script_function(struct v8_function_cache *functions,
				      struct v8_function *result, struct v8_script *script,
				      uint64_t script_address, struct declaration declaration)
{
	result->map = v8_script_validate_map(script, (uint32_t)declaration.offset,
					     (uint32_t)declaration.end_offset);
	struct v8_source_location location =
		v8_script_get_location(script, result->map, declaration.offset);
	/* A line does not identify a function in minified code. */
	bool needs_column =
		!result->map && v8_script_check_minified(script, (uint32_t)declaration.offset);
	g_autofree char *name_with_position =
		*declaration.name
			? g_strdup_printf("%s:%u:%u", declaration.name, location.line,
					  location.column)
			: g_strdup_printf("(anonymous:%u:%u)", location.line, location.column);
	struct function function = {.name = *declaration.name && !needs_column ? declaration.name
									       : name_with_position,
				    .file = location.file,
				    .line = location.line,
				    .end_line = find_end_line(result, declaration, location),
				    .origin = script->origin};

	if (location.file != script->file) {
		function.name =
			find_original_name(&functions->heap, script_address, result, declaration)
				?: function.name;
		function.module = script->file;
		/* A bundle of the application also contains its packages. */
		if (script->origin == ORIGIN_APP)
			function.origin =
				location.is_ignored ? ORIGIN_LIBRARY : v8_get_origin(location.file);
	} else if (result->map && script->origin == ORIGIN_APP) {
		/* Code without an original position is a helper that the compiler generated. */
		function.origin = ORIGIN_LIBRARY;
	}
	if (function.origin == ORIGIN_APP)
		result->forwarding_calls =
			find_forwarding_calls(&functions->heap, script_address, declaration);
	result->file = function.file;
	result->function = stack_table_intern_function(functions->symbolizer->stacks, &function);
}

/* V8 stores a builtin's name without its namespace. `arity` distinguishes equal names. */
static const char *qualify_builtin_name(const char *name, uint32_t arity)
{
	static const struct {
		const char *name;
		uint32_t arity;
		const char *qualified_name;
	} builtins[] = {
		{"parse", 2, "JSON.parse"},
		{"stringify", 3, "JSON.stringify"},
		{"wait", 4, "Atomics.wait"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
		if (builtins[i].arity == arity && g_str_equal(builtins[i].name, name))
			return builtins[i].qualified_name;
	return name;
}

static void symbolize_builtin(struct v8_function_cache *functions, struct v8_function *result,
			      uint64_t shared, const char *name)
{
	uint16_t arity = (uint16_t)v8_read_field(&functions->heap, shared,
						 functions->heap.layout->shared_length);
	struct function function = {.name = qualify_builtin_name(name, arity),
				    .origin = ORIGIN_RUNTIME};

	result->function = stack_table_intern_function(functions->symbolizer->stacks, &function);
}

static bool is_same_function(const struct function_identity *a, const struct function_identity *b)
{
	return a->shared && b->shared && a->script_id == b->script_id &&
	       a->literal_id == b->literal_id;
}

/* Reads each value twice, to detect that the garbage collector moved an object in between. */
static struct v8_function *read_function(struct v8_function_cache *functions,
					 uint64_t script_address,
					 const struct function_identity *identity)
{
	const struct v8_heap *heap = &functions->heap;
	struct v8_function function = {.script_id = identity->script_id,
				       .literal_id = identity->literal_id};
	struct declaration first = read_declaration(heap, identity->shared);

	v8_heap_invalidate_cache(heap);
	struct declaration second = read_declaration(heap, identity->shared);
	g_autofree char *name = first.name, *second_name = second.name;
	struct function_identity after;

	read_identity(heap, identity->shared, &after);
	if (!name || g_strcmp0(name, second_name) || first.offset != second.offset ||
	    first.end_offset != second.end_offset || !is_same_function(identity, &after))
		return NULL;
	struct v8_script *script =
		script_address ? get_script(functions, script_address, identity->script_id) : NULL;

	/* A negative offset means that V8 has flushed its bytecode and ScopeInfo since the sample.
	 */
	if (script_address && (!script || first.offset < 0))
		return NULL;
	function.script = script;
	if (!script)
		symbolize_builtin(functions, &function, identity->shared, name);
	else if (!*name && !first.offset)
		symbolize_top_level(functions, &function);
	else
		symbolize_script_function(functions, &function, script, script_address, first);
	return g_memdup2(&function, sizeof(function));
}

struct v8_function *v8_function_cache_find_by_address(struct v8_function_cache *functions,
						      uint64_t shared)
{
	/* read_function() fails if a collection overlaps it. */
	for (int attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
		struct function_identity identity;
		uint64_t script = read_identity(&functions->heap, shared, &identity);

		if (!identity.shared)
			break;
		GHashTable *table = script ? functions->by_identity : functions->by_address;
		void *key = script ? make_identity_key(identity.script_id, identity.literal_id)
				   : (void *)shared;
		struct v8_function *function = g_hash_table_lookup(table, key);

		if (!function && (function = read_function(functions, script, &identity)))
			g_hash_table_insert(table, key, function);
		if (function)
			return function;
		v8_heap_invalidate_cache(&functions->heap);
	}
	return NULL;
}

struct v8_function *v8_function_cache_find_by_frame(struct v8_function_cache *functions,
						    const struct raw_frame *frame)
{
	uint32_t script_id = frame->function_id[V8_ID_SCRIPT];
	uint32_t literal_id = frame->function_id[V8_ID_LITERAL];
	struct v8_function *function;

	if (script_id)
		function = g_hash_table_lookup(functions->by_identity,
					       make_identity_key(script_id, literal_id));
	else
		function =
			g_hash_table_lookup(functions->by_address, (void *)frame->function_address);
	if (!function)
		function = v8_function_cache_find_by_address(functions, frame->function_address);
	if (!function || function->literal_id != literal_id ||
	    (script_id && function->script_id != script_id))
		return NULL;
	return function;
}

uint64_t v8_function_read_bytecode(const struct v8_function_cache *functions,
				   const struct v8_function *function, uint64_t shared)
{
	const struct v8_heap *heap = &functions->heap;
	uint64_t data = v8_read_field(heap, shared, SHARED_DATA);
	struct function_identity identity;

	/* After Sparkplug has compiled the function, its Code object refers to the bytecode. */
	if (v8_read_type(heap, data) == heap->layout->type_code)
		data = v8_read_field(heap, data, heap->layout->code_deopt);
	read_identity(heap, shared, &identity);
	if (identity.script_id != function->script_id ||
	    identity.literal_id != function->literal_id)
		return 0;
	return v8_read_type(heap, data) == heap->layout->unwind.type_bytecode ? data : 0;
}

const GArray *v8_function_get_positions(const struct v8_function_cache *functions,
					struct v8_function *function, uint64_t shared)
{
	const struct v8_heap *heap = &functions->heap;

	if (function->bytecode_positions)
		return function->bytecode_positions;
	uint64_t bytecode = v8_function_read_bytecode(functions, function, shared);

	if (bytecode) {
		uint64_t address = v8_read_field(heap, bytecode, heap->layout->bytecode_positions);
		g_autoptr(GBytes) table = v8_read_bytes(heap, address, V8_ARRAY_DATA);

		v8_heap_invalidate_cache(heap);
		if (v8_read_field(heap, bytecode, heap->layout->bytecode_positions) == address)
			function->bytecode_positions =
				v8_positions_decode(table, heap->layout->position_flag_bits);
	}
	return function->bytecode_positions;
}

struct symbolized_frame v8_function_get_frame(const struct v8_function *function,
					      int32_t script_offset)
{
	struct v8_source_location location =
		function->script
			? v8_script_get_location(function->script, function->map, script_offset)
			: (struct v8_source_location){0};
	const GArray *calls = function->forwarding_calls;
	struct symbolized_frame frame = {function->function,
					 location.file == function->file ? location.line : 0};

	for (guint i = 0; calls && i < calls->len; i++)
		frame.is_forwarding |= g_array_index(calls, uint32_t, i) == (uint32_t)script_offset;
	return frame;
}
