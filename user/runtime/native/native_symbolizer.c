#include "runtime/native/native_symbolizer.h"

#include "symbols/dwarf_lines.h"

enum { MAX_CACHED_ADDRESSES = 100000 };

/* Code in an executable that is not the application's. */
static const struct {
	const char *name, *file; /* globs */
	enum origin origin;
} static_libraries[] = {
	{"std::*", "*", ORIGIN_RUNTIME},	 {"core::*", "*", ORIGIN_RUNTIME},
	{"alloc::*", "*", ORIGIN_RUNTIME},	 {"tokio::*", "*", ORIGIN_RUNTIME},
	{"mio::*", "*", ORIGIN_RUNTIME},	 {"__*", "*", ORIGIN_RUNTIME},
	{"uv_*", "*", ORIGIN_RUNTIME},		 {"*", "*library/*/src/*", ORIGIN_RUNTIME},
	{"*", "/usr/include/*", ORIGIN_RUNTIME}, {"*", "*cargo/registry/*", ORIGIN_LIBRARY},
};

static enum origin get_origin_in_executable(const struct function *function)
{
	for (size_t i = 0; i < G_N_ELEMENTS(static_libraries); i++)
		if (g_pattern_match_simple(static_libraries[i].name,
					   function->name + strspn(function->name, "<&")) &&
		    g_pattern_match_simple(static_libraries[i].file, function->file))
			return static_libraries[i].origin;
	return ORIGIN_APP;
}

/* Whether `path` is a package's shared object. `library` is its base name. */
static bool is_addon(const char *path, const char *library)
{
	bool is_in_package = strstr(path, "/node_modules/") ||
			     (strstr(path, "-packages/") && !strstr(path, "/uvloop/"));

	return g_str_has_suffix(library, ".node") ||
	       (is_in_package && strstr(library, ".so") && !g_str_has_prefix(library, "libnode."));
}

static const struct function *intern_function(const struct symbolizer *symbolizer,
					      const struct module *module, struct function function,
					      bool is_program)
{
	g_autofree char *library = g_path_get_basename(module->path);

	function.module = function.file ? module->path : NULL;
	function.file = function.file ?: module->path;
	function.flags |= FUNCTION_NATIVE;
	function.origin = is_program ? get_origin_in_executable(&function) : ORIGIN_SYSTEM;
	if (is_addon(module->path, library)) {
		function.origin = ORIGIN_LIBRARY;
		function.flags |= FUNCTION_ADDON;
	}
	return stack_table_intern_function(symbolizer->stacks, &function);
}

static const struct function *find_symbol_function(const struct symbolizer *symbolizer,
						   const struct mapping *mapping, uint64_t pc,
						   bool is_program)
{
	const struct module *module = mapping->module;
	uint64_t address = module->elf ? mapping_get_elf_address(mapping, pc) : 0;
	int index = module->elf ? elf_file_find_function(module->elf, address) : -1;
	g_autofree char *name = NULL;

	if (index >= 0) {
		name = elf_file_get_function_name(module->elf, index);
		return intern_function(symbolizer, module, (struct function){.name = name},
				       is_program);
	}
	uint64_t start = module->elf ? elf_file_find_function_start(module->elf, address) : 0;
	g_autofree char *library = g_path_get_basename(module->path);

	if (start)
		name = g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", library, start);
	else
		name = g_strdup_printf(*library == '[' ? "%s" : "[%s]", library);
	return intern_function(symbolizer, module,
			       (struct function){.name = name, .flags = FUNCTION_NO_SYMBOL},
			       is_program && start);
}

static struct symbolized_frame *symbolize_address(const struct symbolizer *symbolizer,
						  const struct mapping *mapping, uint64_t pc,
						  bool is_program)
{
	struct module *module = mapping->module;
	g_autoptr(GArray) sources = NULL;

	if (is_program && module->elf)
		sources = dwarf_lines_find_frames(module->lines,
						  mapping_get_elf_address(mapping, pc));
	guint count = sources ? sources->len : 0;
	struct symbolized_frame *frames = g_new0(struct symbolized_frame, MAX(count, 1) + 1);

	for (guint i = 0; i < count; i++) {
		const struct source_frame *source = &g_array_index(sources, struct source_frame, i);

		frames[i] = (struct symbolized_frame){
			intern_function(
				symbolizer, module,
				(struct function){source->name, source->file, source->first_line},
				true),
			source->line};
	}
	if (!count)
		frames->function = find_symbol_function(symbolizer, mapping, pc, is_program);
	return frames;
}

const struct symbolized_frame *native_symbolize(const struct symbolizer *symbolizer,
						const struct address_space *space,
						const struct mapping *mapping, uint64_t pc,
						bool is_program)
{
	GHashTable *frame_cache = mapping->module->frame_cache;
	void *offset = (void *)(pc - mapping->start + mapping->offset);
	struct symbolized_frame *frames = g_hash_table_lookup(frame_cache, offset);

	if (frames)
		return frames;
	if (g_hash_table_size(frame_cache) >= MAX_CACHED_ADDRESSES)
		g_hash_table_remove_all(frame_cache);
	mapping_open_elf(space, mapping);
	frames = symbolize_address(symbolizer, mapping, pc, is_program);
	g_hash_table_insert(frame_cache, offset, frames);
	return frames;
}
