#include "runtime/cpython/cpython_code.h"

#include "runtime/cpython/cpython_object.h"
#include "symbols/remote_memory.h"

/* The same in every supported version. */
enum { BYTES_DATA = 32, FUNCTION_CODE = 48, CODE_NAMES = 32, CODE_FLAGS = 48, CODE_LINES = 136 };
enum { MAX_LINE_TABLE_BYTES = 4 << 20 };

enum {
	CODE_HAS_VARARGS = 0x04,
	CODE_IS_NESTED = 0x10,
	CODE_IS_COROUTINE = 0x80,
	MAX_WRAPPER_BYTES = 1024
};

/* The kinds of entry in a line table: Objects/locations.md in CPython. */
enum { SAME_LINE_FORMS = 10, NO_COLUMNS_FORM = 13, LONG_FORM, NO_LINE_FORM, STARTS_ENTRY = 0x80 };

/* uvloop has no Python frame, so a loop is recognized by the names that its caller refers to. */
static const struct {
	const char *name;
	uint32_t flags;
} flags_by_name[] = {
	{"run_forever", CODE_RUNS_LOOP},
	{"run_until_complete", CODE_RUNS_LOOP},
	{"runUntilCurrent", CODE_RUNS_LOOP | CODE_IS_REACTOR},
	{"fork", CODE_FORKS},
};

static uint32_t read_flags(const struct cpython_heap *heap, uint64_t code)
{
	uint64_t names = cpython_read_slot(heap, code + CODE_NAMES);
	uint32_t flags = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(flags_by_name); i++)
		if (cpython_find_in_tuple(heap, names, flags_by_name[i].name) >= 0)
			flags |= flags_by_name[i].flags;
	return flags;
}

/* The standard library can be anywhere, as in a source tree or a zip file. The interpreter always
 * imports `encodings` from it, so the file name in that package's code gives the directory. */
static bool is_in_standard_library(const struct cpython_heap *heap, const char *file)
{
	static const char suffix[] = "/encodings/__init__.py";

	if (g_str_has_prefix(file, "<frozen ") || strstr(file, "/lib/python3.") ||
	    strstr(file, "/lib64/python3."))
		return true;
	uint64_t function = cpython_read_global(heap, "encodings", "search_function");
	uint64_t code = cpython_read_slot(heap, function + FUNCTION_CODE);
	g_autofree char *path =
		cpython_read_string(heap, cpython_read_slot(heap, code + CPYTHON_CODE_FILE));

	if (!path || !g_str_has_suffix(path, suffix))
		return false;
	path[strlen(path) - strlen(suffix + 1)] = '\0';
	return g_str_has_prefix(file, path);
}

static enum origin get_origin(const struct cpython_heap *heap, const char *file)
{
	if (strstr(file, "/site-packages/") || strstr(file, "/dist-packages/"))
		return ORIGIN_LIBRARY;
	return is_in_standard_library(heap, file) ? ORIGIN_RUNTIME : ORIGIN_APP;
}

static GBytes *read_line_table(int memory_fd, uint64_t code)
{
	uint64_t object = remote_memory_read_word(memory_fd, code + CODE_LINES);
	size_t size = MIN(remote_memory_read_word(memory_fd, object + CPYTHON_OBJECT_LENGTH),
			  MAX_LINE_TABLE_BYTES);
	void *bytes = g_malloc(size);

	return g_bytes_new_take(
		bytes, remote_memory_read_partial(memory_fd, object + BYTES_DATA, bytes, size));
}

static uint32_t decode_line_delta(const uint8_t *cursor, const uint8_t *end)
{
	uint32_t form = *cursor >> 3 & 15, bits = 0;

	if (form < SAME_LINE_FORMS || form == NO_LINE_FORM)
		return 0;
	if (form < NO_COLUMNS_FORM)
		return form - SAME_LINE_FORMS;
	for (int shift = 0; ++cursor < end && shift < 32; shift += 6) {
		bits |= (uint32_t)(*cursor & 63) << shift;
		if (!(*cursor & 64))
			break;
	}
	return bits & 1 ? -(bits >> 1) : bits >> 1;
}

static uint32_t find_last_line(GBytes *line_table, uint32_t first_line)
{
	size_t size;
	const uint8_t *table = g_bytes_get_data(line_table, &size);
	uint32_t line = first_line, last_line = first_line;

	for (size_t i = 0; i < size; i++) {
		line += table[i] & STARTS_ENTRY ? decode_line_delta(table + i, table + size) : 0;
		last_line = MAX(last_line, line);
	}
	return last_line;
}

/* A nested function that takes *args and calls f(*args, **kwargs) is a decorator's wrapper. */
static uint32_t find_forwarding_line(int memory_fd, const struct cpython_layout *layout,
				     uint64_t address, const struct cpython_code *code)
{
	uint64_t flags = remote_memory_read_word(memory_fd, address + CODE_FLAGS);
	uint8_t bytecode[MAX_WRAPPER_BYTES];

	if (!(flags & CODE_HAS_VARARGS) || !(flags & CODE_IS_NESTED))
		return 0;
	size_t size = MIN(2 * remote_memory_read_word(memory_fd, address + CPYTHON_OBJECT_LENGTH),
			  sizeof(bytecode));

	size = remote_memory_read_partial(memory_fd, address + layout->code_instructions, bytecode,
					  size);
	/* The last such call, since a wrapper may first pass its arguments to a logger or a key. */
	for (size_t offset = size & ~1UL; offset; offset -= 2)
		if (bytecode[offset - 2] == layout->call_function_ex)
			return cpython_code_get_line(code, offset - 2);
	return 0;
}

struct cpython_code *cpython_code_read(int memory_fd, const struct cpython_layout *layout,
				       const struct raw_frame *frame,
				       const struct symbolizer *symbolizer)
{
	const struct cpython_heap heap = {memory_fd, layout};
	uint64_t address = frame->function_address;
	uint32_t first_line = frame->function_id[CPYTHON_ID_FIRST_LINE];
	uint32_t name_id = frame->function_id[CPYTHON_ID_NAME];
	uint64_t name_object = remote_memory_read_word(memory_fd, address + CPYTHON_CODE_NAME);
	g_autofree char *name = cpython_read_string(&heap, name_object);
	g_autofree char *file =
		cpython_read_string(&heap, cpython_read_slot(&heap, address + CPYTHON_CODE_FILE));
	g_autoptr(GBytes) line_table = read_line_table(memory_fd, address);

	/* Validate after the reads: a freed object has a reference count of 0. */
	if (!name || !file || (uint32_t)name_object != name_id ||
	    !(uint32_t)remote_memory_read_word(memory_fd, address) ||
	    (uint32_t)remote_memory_read_word(
		    memory_fd, address + layout->unwind.code_first_line) != first_line)
		return NULL;
	struct function function = {name, file, first_line, find_last_line(line_table, first_line),
				    .origin = get_origin(&heap, file)};
	struct cpython_code code = {stack_table_intern_function(symbolizer->stacks, &function),
				    name_id, read_flags(&heap, address),
				    g_steal_pointer(&line_table)};

	code.is_coroutine =
		remote_memory_read_word(memory_fd, address + CODE_FLAGS) & CODE_IS_COROUTINE;
	code.forwarding_line = find_forwarding_line(memory_fd, layout, address, &code);
	return g_memdup2(&code, sizeof(code));
}

void cpython_code_free(struct cpython_code *code)
{
	g_bytes_unref(code->line_table);
	g_free(code);
}

uint32_t cpython_code_get_line(const struct cpython_code *code, uint64_t offset)
{
	size_t size;
	const uint8_t *table = g_bytes_get_data(code->line_table, &size);
	uint32_t line = code->function->line;
	uint64_t end_offset = 0;

	for (size_t i = 0; i < size; i++) {
		if (!(table[i] & STARTS_ENTRY))
			continue;
		line += decode_line_delta(table + i, table + size);
		end_offset += 2 * ((table[i] & 7) + 1);
		if (offset < end_offset)
			return (table[i] >> 3 & 15) == NO_LINE_FORM ? 0 : line;
	}
	return 0;
}
