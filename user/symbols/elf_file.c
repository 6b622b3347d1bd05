#include "symbols/elf_file.h"

#include "symbols/elf_section.h"
#include "symbols/remote_memory.h"
#include "util/binary_search.h"

#include <libiberty/demangle.h>

enum { MAX_NAME_BYTES = 2048, MAX_SEGMENTS = 64, STRING_TABLE_PIECES = 16 };

struct indexed_function {
	uint32_t address;
	uint32_t size;
	uint32_t name_offset : 31;
	uint32_t is_dynamic : 1; /* the name is in .dynstr */
};

/* Linkers write the sorted table of .eh_frame_hdr as 32-bit offsets from that section's start. */
struct fde_index_entry {
	int32_t function, fde;
};

enum { FDE_INDEX_OFFSET = 12, FDE_RANGE_OFFSET = 12 };

struct elf_file {
	int fd, symbols_fd;		  /* the second is the debug file, or equal to `fd` */
	GArray *segments;		  /* GElf_Phdr */
	GArray *functions;		  /* struct indexed_function, by address */
	GTree *symbols_by_name;		  /* struct symbol */
	uint64_t string_table_offsets[2]; /* by is_dynamic */
	GElf_Phdr eh_frame_hdr;
	bool is_go;
};

static void read_segments(struct elf_file *file, Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
		char note_name[16] = {0};

		if (segment.p_type == PT_LOAD)
			g_array_append_val(file->segments, segment);
		if (segment.p_type == PT_GNU_EH_FRAME)
			file->eh_frame_hdr = segment;
		if (segment.p_type == PT_NOTE &&
		    remote_memory_read(file->fd, segment.p_offset + sizeof(Elf64_Nhdr), note_name,
				       4))
			file->is_go |= g_str_equal(note_name, "Go");
	}
}

struct prefix {
	const char *text;
	size_t length;
};

static GArray *measure_prefixes(const char *const *texts)
{
	GArray *prefixes = g_array_new(FALSE, FALSE, sizeof(struct prefix));

	for (; *texts; texts++)
		g_array_append_val(prefixes, ((struct prefix){*texts, strlen(*texts)}));
	return prefixes;
}

/* `name` is in a buffer of MAX_NAME_BYTES. Mangled names begin alike, so this tests the last
 * character of each prefix first. */
static bool has_any_prefix(const char *name, const GArray *prefixes)
{
	for (guint i = 0; i < prefixes->len; i++) {
		struct prefix prefix = g_array_index(prefixes, struct prefix, i);

		if (name[prefix.length - 1] == prefix.text[prefix.length - 1] &&
		    !strncmp(name, prefix.text, prefix.length))
			return true;
	}
	return false;
}

static uint64_t get_sort_key(const struct indexed_function *function)
{
	return (uint64_t)function->address << 32 | function->size;
}

/* A stable radix sort by address, then size. A comparison sort takes 20 ms for Node.js. */
static void sort_functions(GArray *functions)
{
	enum { DIGIT_BITS = 11, DIGIT_VALUES = 1 << DIGIT_BITS };
	g_autofree struct indexed_function *scratch =
		g_new(struct indexed_function, functions->len);
	struct indexed_function *from = (void *)functions->data, *to = scratch;

	/* The number of passes is even, so the last one writes to `functions`. */
	for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
		uint32_t starts[DIGIT_VALUES + 1] = {0};

		for (guint i = 0; i < functions->len; i++)
			starts[(get_sort_key(&from[i]) >> shift) % DIGIT_VALUES + 1]++;
		for (int digit = 1; digit < DIGIT_VALUES; digit++)
			starts[digit] += starts[digit - 1];
		for (guint i = 0; i < functions->len; i++)
			to[starts[(get_sort_key(&from[i]) >> shift) % DIGIT_VALUES]++] = from[i];
		struct indexed_function *sorted = to;

		to = from;
		from = sorted;
	}
}

static bool is_indexable(const Elf64_Sym *symbol, const GElf_Shdr *names)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_value <= UINT32_MAX &&
	       symbol->st_name < names->sh_size;
}

/* Reads the string table in pieces, because it can be a third of looplat's peak memory. */
static void index_names(struct elf_file *file, int fd, const Elf_Data *data, const GElf_Shdr *names,
			const char *const *prefix_texts)
{
	g_autoptr(GArray) prefixes = measure_prefixes(prefix_texts);
	const Elf64_Sym *symbols = data->d_buf, *end = symbols + data->d_size / sizeof(*symbols);
	size_t piece_bytes = names->sh_size / STRING_TABLE_PIECES + 1;
	g_autofree char *piece = g_malloc0(piece_bytes + MAX_NAME_BYTES + 1);

	for (size_t start = 0; start < names->sh_size; start += piece_bytes) {
		size_t size = remote_memory_read_partial(fd, names->sh_offset + start, piece,
							 piece_bytes + MAX_NAME_BYTES);

		piece[size] = '\0';
		for (const Elf64_Sym *symbol = symbols; symbol < end; symbol++) {
			size_t offset = symbol->st_name - start;

			if (offset >= MIN(size, piece_bytes) || !is_indexable(symbol, names) ||
			    !has_any_prefix(piece + offset, prefixes))
				continue;
			g_autofree char *name =
				g_strndup(piece + offset, strnlen(piece + offset, MAX_NAME_BYTES));
			struct symbol value = {symbol->st_value, symbol->st_size};

			if (!strchr(name, '.'))
				g_tree_insert(file->symbols_by_name, g_steal_pointer(&name),
					      g_memdup2(&value, sizeof(value)));
		}
	}
}

/* Returns false if the file has no table of this `type`. */
static bool read_symbols(struct elf_file *file, int fd, uint32_t type, const char *const *prefixes)
{
	g_autoptr(Elf) elf = elf_open_descriptor(fd);
	GElf_Shdr header = {0}, names;
	Elf_Data *data = elf_getdata(elf_find_section_by_type(elf, type, &header), NULL);

	if (!data || data->d_type != ELF_T_SYM || gelf_getclass(elf) != ELFCLASS64 ||
	    !gelf_getshdr(elf_getscn(elf, header.sh_link), &names) ||
	    names.sh_size > MAX_SECTION_BYTES)
		return false;
	file->string_table_offsets[type == SHT_DYNSYM] = names.sh_offset;
	for (size_t i = 0; i < data->d_size / sizeof(Elf64_Sym); i++) {
		const Elf64_Sym *symbol = (const Elf64_Sym *)data->d_buf + i;
		struct indexed_function function = {symbol->st_value, symbol->st_size,
						    symbol->st_name, type == SHT_DYNSYM};

		if (is_indexable(symbol, &names) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
			g_array_append_val(file->functions, function);
	}
	index_names(file, fd, data, &names, prefixes);
	return true;
}

static void index_symbols(struct elf_file *file, Elf *elf, const char *const *prefixes)
{
	bool is_complete = read_symbols(file, file->symbols_fd, SHT_SYMTAB, prefixes);

	if (!is_complete) {
		int mini_fd = file->symbols_fd == file->fd ? elf_extract_mini_debug_info(elf) : -1;

		if (mini_fd >= 0) {
			file->symbols_fd = mini_fd;
			is_complete = read_symbols(file, mini_fd, SHT_SYMTAB, prefixes);
		}
		read_symbols(file, file->fd, SHT_DYNSYM, prefixes);
	}
	sort_functions(file->functions);

	/* Assembly functions can have size 0. In a complete table, they end at the next symbol. */
	struct indexed_function *functions = (void *)file->functions->data;

	for (guint i = 1; is_complete && i < file->functions->len; i++)
		if (!functions[i - 1].size)
			functions[i - 1].size = functions[i].address - functions[i - 1].address;
}

static int compare_names(const void *first, const void *second, void *unused)
{
	return strcmp(first, second);
}

char *elf_get_build_id_if_stripped(int fd)
{
	g_autoptr(Elf) elf = elf_open_descriptor(fd);

	return elf_find_section_by_type(elf, SHT_SYMTAB, &(GElf_Shdr){0}) ? NULL
									  : elf_get_build_id(elf);
}

struct elf_file *elf_file_open(int fd, int debug_fd, const char *const *prefixes)
{
	struct elf_file *file = g_new0(struct elf_file, 1);

	file->fd = fd;
	file->symbols_fd = debug_fd >= 0 ? debug_fd : fd;
	file->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	file->functions = g_array_new(FALSE, FALSE, sizeof(struct indexed_function));
	file->symbols_by_name = g_tree_new_full(compare_names, NULL, g_free, g_free);

	g_autoptr(Elf) elf = elf_open_descriptor(fd);

	read_segments(file, elf);
	index_symbols(file, elf, prefixes);
	return file;
}

void elf_file_free(struct elf_file *file)
{
	if (file->symbols_fd != file->fd)
		close(file->symbols_fd);
	close(file->fd);
	g_array_unref(file->segments);
	g_array_unref(file->functions);
	g_tree_unref(file->symbols_by_name);
	g_free(file);
}

const struct symbol *elf_file_find_symbol(const struct elf_file *file, const char *name)
{
	if (!g_str_has_suffix(name, "*"))
		return g_tree_lookup(file->symbols_by_name, name);
	g_autofree char *prefix = g_strndup(name, strlen(name) - 1);
	GTreeNode *node = g_tree_lower_bound(file->symbols_by_name, prefix);

	return node && g_str_has_prefix(g_tree_node_key(node), prefix) ? g_tree_node_value(node)
								       : NULL;
}

static bool function_starts_by(const void *functions, size_t index, uint64_t address)
{
	return ((const struct indexed_function *)functions)[index].address <= address;
}

int elf_file_find_function(const struct elf_file *file, uint64_t address)
{
	const struct indexed_function *functions = (void *)file->functions->data;
	size_t count =
		find_partition_point(file->functions->len, functions, address, function_starts_by);

	if (!count || address - functions[count - 1].address >= functions[count - 1].size)
		return -1;
	return (int)count - 1;
}

char *elf_file_get_function_name(const struct elf_file *file, int function_index)
{
	g_assert((guint)function_index < file->functions->len);
	struct indexed_function function =
		g_array_index(file->functions, struct indexed_function, function_index);
	char name[MAX_NAME_BYTES + 1] = {0};

	remote_memory_read_partial(function.is_dynamic ? file->fd : file->symbols_fd,
				   file->string_table_offsets[function.is_dynamic] +
					   function.name_offset,
				   name, MAX_NAME_BYTES);
	return elf_demangle(name);
}

char *elf_demangle(const char *symbol)
{
	/* Remove compiler suffixes such as .cold and .isra, and symbol versions. A Rust name can
	 * contain dots before its final hash. */
	const char *hash = g_strrstr(symbol, "17h");
	const char *from = hash && strspn(hash + 3, "0123456789abcdef") == 16 ? hash : symbol;
	g_autofree char *name =
		g_strndup(symbol, MIN(from + strcspn(from, ".@") - symbol, MAX_NAME_BYTES));

	return cplus_demangle(name, DMGL_AUTO) ?: g_steal_pointer(&name);
}

static bool read_fde_index_entry(const struct elf_file *file, size_t index,
				 struct fde_index_entry *entry)
{
	uint64_t offset = file->eh_frame_hdr.p_offset + FDE_INDEX_OFFSET + index * sizeof(*entry);

	return remote_memory_read(file->fd, offset, entry, sizeof(*entry));
}

static bool fde_starts_by(const void *data, size_t index, uint64_t address)
{
	const struct elf_file *file = data;
	struct fde_index_entry entry;

	return read_fde_index_entry(file, index, &entry) &&
	       file->eh_frame_hdr.p_vaddr + entry.function <= address;
}

uint64_t elf_file_find_function_start(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *header = &file->eh_frame_hdr;
	struct fde_index_entry entry;
	uint32_t size;

	if (header->p_filesz < FDE_INDEX_OFFSET)
		return 0;
	size_t entry_count = (header->p_filesz - FDE_INDEX_OFFSET) / sizeof(entry);
	size_t count = find_partition_point(entry_count, file, address, fde_starts_by);

	if (!count || !read_fde_index_entry(file, count - 1, &entry) || !entry.fde)
		return 0;
	if (!elf_file_read(file, header->p_vaddr + entry.fde + FDE_RANGE_OFFSET, &size,
			   sizeof(size)))
		return 0;
	uint64_t start = header->p_vaddr + entry.function;

	return address - start < size ? start : 0;
}

uint64_t elf_file_offset_to_address(const struct elf_file *file, uint64_t offset)
{
	for (guint i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);

		if (offset - segment->p_offset < segment->p_filesz)
			return segment->p_vaddr + offset - segment->p_offset;
	}
	return 0;
}

uint64_t elf_file_address_to_offset(const struct elf_file *file, uint64_t address)
{
	for (guint i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);

		if (address - segment->p_vaddr < segment->p_filesz)
			return segment->p_offset + address - segment->p_vaddr;
	}
	return 0;
}

bool elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = elf_file_address_to_offset(file, address);

	return offset && remote_memory_read(file->fd, offset, buffer, size);
}

struct symbol elf_file_get_bss(const struct elf_file *file)
{
	for (guint i = file->segments->len; i--;) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);

		if (segment->p_memsz > segment->p_filesz)
			return (struct symbol){segment->p_vaddr + segment->p_filesz,
					       segment->p_memsz - segment->p_filesz};
	}
	return (struct symbol){0};
}

int elf_file_get_fd(const struct elf_file *file)
{
	return file->fd;
}

int elf_file_get_debug_fd(const struct elf_file *file)
{
	return file->symbols_fd;
}

bool elf_file_is_go(const struct elf_file *file)
{
	return file->is_go;
}
