#include "symbols/dwarf_lines.h"

#include "symbols/elf_section.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/stat.h>
#include <unistd.h>

/* libdw reads the sections into memory. */
enum { MAX_FILE_BYTES = 256 << 20, MAX_DIE_DEPTH = 128 };

/* libdw's marker for a failed search. Without it, libdw would open the supplement's path itself, as
 * root and outside the target's root directory. */
#define NO_SUPPLEMENT ((Dwarf *)-1)

struct dwarf_file {
	int fd;
	Elf *elf;
	Dwarf *dwarf;
};

struct dwarf_lines {
	struct dwarf_file main, supplement;
	bool is_loaded;
	struct debug_search search;
	const struct elf_file *symbols;
};

struct dwarf_lines *dwarf_lines_open(const struct elf_file *file, const struct debug_search *search)
{
	struct dwarf_lines lines = {{elf_file_get_debug_fd(file)}, {-1}, false, *search, file};

	return g_memdup2(&lines, sizeof(lines));
}

static bool load_file(struct dwarf_file *file)
{
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status) || status.st_size > MAX_FILE_BYTES)
		return false;
	file->elf = elf_open_descriptor(file->fd);
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (file->dwarf)
		dwarf_setalt(file->dwarf, NO_SUPPLEMENT);
	return file->dwarf;
}

static void load_files(struct dwarf_lines *lines)
{
	lines->is_loaded = true;
	if (!load_file(&lines->main))
		return;
	lines->supplement.fd = debug_file_open_supplement(&lines->search, lines->main.fd);
	if (load_file(&lines->supplement))
		dwarf_setalt(lines->main.dwarf, lines->supplement.dwarf);
}

static void unload_file(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	unload_file(&lines->main);
	unload_file(&lines->supplement);
	if (lines->supplement.fd >= 0)
		close(lines->supplement.fd);
	g_free(lines);
}

/* dwarf_addrdie() needs .debug_aranges, which some compilers omit. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
	if (dwarf_addrdie(dwarf, address, unit))
		return true;
	for (Dwarf_CU *next = NULL; !dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL);)
		if (dwarf_haspc(unit, address) > 0)
			return true;
	return false;
}

/* Appends the functions that contain `address` to `found`, innermost first. */
static bool find_functions(Dwarf_Die *parent, uint64_t address, int depth, GArray *found)
{
	Dwarf_Die die;

	for (int end = depth > MAX_DIE_DEPTH || dwarf_child(parent, &die); !end;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		bool is_namespace = tag == DW_TAG_namespace || tag == DW_TAG_structure_type;

		if (is_namespace) {
			if (find_functions(&die, address, depth + 1, found))
				return true;
			continue;
		}
		if (dwarf_haspc(&die, address) <= 0)
			continue;
		find_functions(&die, address, depth + 1, found);
		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			g_array_append_val(found, die);
		return true;
	}
	return false;
}

static uint32_t get_attribute_value(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr_integrate(die, attribute, &(Dwarf_Attribute){0}), &number);
	return (uint32_t)number;
}

/* Returns NULL if the name is in a supplement that is missing. */
static char *get_function_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
				   ? dwarf_formstring(&attribute)
				   : dwarf_diename(die);

	return name ? elf_demangle(name) : NULL;
}

static char *find_symbol_name(const struct dwarf_lines *lines, uint64_t address)
{
	int index = elf_file_find_function(lines->symbols, address);

	return index < 0 ? NULL : elf_file_get_function_name(lines->symbols, index);
}

static void clear_frame(void *frame)
{
	g_free(((struct source_frame *)frame)->name);
}

GArray *dwarf_lines_find_frames(struct dwarf_lines *lines, uint64_t address)
{
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
	Dwarf_Die unit;
	int line = 0;

	g_array_set_clear_func(frames, clear_frame);
	if (!lines->is_loaded)
		load_files(lines);
	if (!lines->main.dwarf || !find_unit(lines->main.dwarf, address, &unit))
		return frames;
	find_functions(&unit, address, 0, functions);
	dwarf_lineno(dwarf_getsrc_die(&unit, address), &line);
	for (guint i = 0; i < functions->len; i++) {
		Dwarf_Die *die = &g_array_index(functions, Dwarf_Die, i);
		struct source_frame frame = {get_function_name(die), dwarf_decl_file(die),
					     get_attribute_value(die, DW_AT_decl_line),
					     (uint32_t)line};
		bool is_outermost = i + 1 == functions->len;

		if (!frame.name && is_outermost)
			frame.name = find_symbol_name(lines, address);
		/* An inlined function without a name counts as its caller. */
		if (frame.name)
			g_array_append_val(frames, frame);
		else if (is_outermost)
			g_array_set_size(frames, 0);
		line = (int)get_attribute_value(die, DW_AT_call_line);
	}
	return frames;
}
