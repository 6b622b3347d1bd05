#include "symbols/address_space.h"

#include "util/error.h"
#include "util/units.h"
#include "symbols/debug_file.h"
#include "symbols/dwarf_lines.h"
#include "symbols/remote_memory.h"
#include "symbols/target_file.h"
#include "symbols/cfi_unwinder.h"
#include "util/clock.h"
#include "util/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reading /proc/PID/maps takes mmap_lock, which blocks the target's own mmap() calls. */
#define MIN_REFRESH_INTERVAL_NS (250 * NS_PER_MS)

enum { PAGE_BYTES = 4096, MIN_SECOND_COPY_BYTES = 1 << 20 };

static void free_module(void *data)
{
	struct module *module = data;

	g_clear_pointer(&module->cfi_table, cfi_table_free);
	g_clear_pointer(&module->lines, dwarf_lines_free);
	g_clear_pointer(&module->elf, elf_file_free);
	g_hash_table_unref(module->frame_cache);
	g_free(module->path);
	g_free(module);
}

GHashTable *module_cache_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_module);
}

static struct module *get_module(GHashTable *modules, const char *device, uint64_t inode,
				 char *path)
{
	if (g_str_has_suffix(path, " (deleted)"))
		path[strlen(path) - strlen(" (deleted)")] = '\0';
	g_autofree char *key = g_strdup_printf("%s %" PRIu64 " %s", device, inode, path);
	struct module *module = g_hash_table_lookup(modules, key);

	if (!module) {
		module = g_new(struct module, 1);
		*module = (struct module){g_strdup(path), inode,
					  .frame_cache =
						  g_hash_table_new_full(NULL, NULL, NULL, g_free)};
		g_hash_table_insert(modules, g_steal_pointer(&key), module);
	}
	return module;
}

/* A line of /proc/PID/maps: start-end permissions offset device inode path */
struct maps_entry {
	struct mapping mapping;
	bool is_readable;
	const char *device;
	uint64_t inode;
	char *path;
};

static struct maps_entry parse_maps_line(char *line)
{
	struct maps_entry entry = {.mapping.start = g_ascii_strtoull(line, &line, 16)};

	entry.mapping.end = g_ascii_strtoull(line + 1, &line, 16);
	entry.is_readable = line[1] == 'r';
	entry.mapping.is_writable = line[2] == 'w';
	entry.mapping.is_executable = line[3] == 'x';
	entry.mapping.offset = g_ascii_strtoull(line + 5, &line, 16);
	entry.device = line + 1;
	line = strchr(entry.device, ' ');
	*line = '\0';
	entry.inode = g_ascii_strtoull(line + 1, &line, 10);
	entry.path = line + strspn(line, " ");
	return entry;
}

/* To use huge pages, as `node --use-largepages=on` does, a program replaces a range of its code
 * with an anonymous copy. That leaves a gap of the same size in the file's offsets. */
static void identify_copied_code(const struct maps_entry *before, struct maps_entry *entry,
				 const struct maps_entry *after)
{
	struct mapping mapping = entry->mapping;
	uint64_t base = before->mapping.start - before->mapping.offset;

	if (entry->inode || !mapping.is_executable || !before->inode ||
	    before->inode != after->inode || before->mapping.end != mapping.start ||
	    after->mapping.start != mapping.end || after->mapping.offset != mapping.end - base)
		return;
	mapping.offset = mapping.start - base;
	mapping.is_copy = true;
	*entry = *before;
	entry->mapping = mapping;
}

static void add_mapping(struct address_space *space, struct maps_entry entry)
{
	/* A JIT compiler can reserve a PROT_NONE range, and make parts of it executable later. */
	if (!entry.mapping.is_executable && (entry.is_readable || entry.inode))
		return;
	if (entry.inode || g_str_equal(entry.path, "[vdso]"))
		entry.mapping.module =
			get_module(space->modules, entry.device, entry.inode, entry.path);
	g_array_append_val(space->mappings, entry.mapping);
}

static bool can_be_second_copy(const struct mapping *mapping)
{
	return !mapping->module && mapping->is_executable && !mapping->is_writable &&
	       mapping->end - mapping->start >= MIN_SECOND_COPY_BYTES;
}

/* Sets the module of `mapping` if its first page equals a page of `original`. */
static void match_first_page(int memory_fd, struct mapping *mapping, const struct mapping *original)
{
	uint8_t first_page[PAGE_BYTES], page[PAGE_BYTES];

	if (!remote_memory_read(memory_fd, mapping->start, first_page, PAGE_BYTES))
		return;
	for (uint64_t offset = 0; offset < original->end - original->start; offset += PAGE_BYTES) {
		if (!remote_memory_read(memory_fd, original->start + offset, page, PAGE_BYTES))
			return;
		if (!memcmp(page, first_page, PAGE_BYTES)) {
			mapping->module = original->module;
			mapping->offset = original->offset + offset;
			mapping->is_copy = true;
			return;
		}
	}
}

/* V8 maps its builtins a second time, next to generated code. If they are in anonymous memory, it
 * copies them instead. `previous` has the results of the last search. */
static void identify_second_copies(struct address_space *space,
				   const struct address_space *previous)
{
	const struct mapping *original = NULL;

	for (guint i = 0; !original && i < space->mappings->len; i++)
		if (address_space_get_mapping(space, i)->is_copy)
			original = address_space_get_mapping(space, i);
	for (guint i = 0; original && i < space->mappings->len; i++) {
		struct mapping *mapping = &g_array_index(space->mappings, struct mapping, i);
		const struct mapping *known =
			address_space_find_cached_mapping(previous, mapping->start);

		if (!can_be_second_copy(mapping))
			continue;
		if (known && known->start == mapping->start && known->end == mapping->end &&
		    (known->is_copy || can_be_second_copy(known)))
			*mapping = *known;
		else
			match_first_page(space->memory_fd, mapping, original);
	}
}

void address_space_refresh(struct address_space *space)
{
	g_autofree char *text = procfs_read_file(space->pid, "maps");
	char *rest;

	space->last_read_ns = get_monotonic_ns();
	space->is_stale = false;
	/* Keep the mappings of a process that has exited, to symbolize its last samples. */
	if (!text || !*text)
		return;
	struct address_space previous = *space;
	struct maps_entry before = {0}, entry = parse_maps_line(strtok_r(text, "\n", &rest));

	space->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	for (char *line; (line = strtok_r(NULL, "\n", &rest));) {
		struct maps_entry after = parse_maps_line(line);

		identify_copied_code(&before, &entry, &after);
		add_mapping(space, entry);
		before = entry;
		entry = after;
	}
	add_mapping(space, entry);
	identify_second_copies(space, &previous);
	g_array_unref(previous.mappings);
}

bool address_space_open(struct address_space *space, uint32_t pid, GHashTable *modules,
			GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/mem", pid);

	*space = (struct address_space){.pid = pid,
					.modules = modules,
					.mappings =
						g_array_new(FALSE, FALSE, sizeof(struct mapping)),
					.memory_fd = open(path, O_RDONLY | O_CLOEXEC)};
	if (space->memory_fd < 0 && errno == EACCES)
		return fail(error,
			    "reading the memory of process %u needs CAP_SYS_PTRACE and "
			    "CAP_DAC_READ_SEARCH: run looplat with sudo",
			    pid);
	address_space_refresh(space);
	return true;
}

void address_space_close(struct address_space *space)
{
	if (space->memory_fd >= 0)
		close(space->memory_fd);
	g_array_unref(space->mappings);
}

static int compare_address_to_mapping(const void *key, const void *element)
{
	const struct mapping *mapping = element;
	uint64_t address = *(const uint64_t *)key;

	if (address < mapping->start)
		return -1;
	return address >= mapping->end;
}

const struct mapping *address_space_find_cached_mapping(const struct address_space *space,
							uint64_t address)
{
	if (!space->mappings->len)
		return NULL;
	return bsearch(&address, space->mappings->data, space->mappings->len,
		       sizeof(struct mapping), compare_address_to_mapping);
}

const struct mapping *address_space_find_mapping(struct address_space *space, uint64_t address)
{
	const struct mapping *mapping = address_space_find_cached_mapping(space, address);

	if (!space->is_stale &&
	    (mapping || get_monotonic_ns() - space->last_read_ns < MIN_REFRESH_INTERVAL_NS))
		return mapping;
	address_space_refresh(space);
	return address_space_find_cached_mapping(space, address);
}

bool address_space_is_copied(const struct address_space *space, const struct elf_file *file,
			     uint64_t offset)
{
	for (guint i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = address_space_get_mapping(space, i);

		if (mapping->is_copy && mapping->module->elf == file &&
		    offset - mapping->offset < mapping->end - mapping->start)
			return true;
	}
	return false;
}

static int close_unless_inode(int fd, uint64_t inode)
{
	struct stat status;

	if (fd < 0 || (!fstat(fd, &status) && status.st_ino == inode))
		return fd;
	close(fd);
	return -1;
}

/* map_files and exe work even if the file has been replaced; map_files needs
 * CAP_CHECKPOINT_RESTORE. The inode check rejects another version of the file. */
static int open_mapped_file(uint32_t pid, const struct mapping *mapping)
{
	g_autofree char *link =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	const struct module *module = mapping->module;
	int fd = target_file_open_proc_link(pid, link);

	if (fd < 0)
		fd = close_unless_inode(target_file_open_proc_link(pid, "exe"), module->inode);
	if (fd < 0)
		fd = close_unless_inode(target_file_open(pid, module->path, NULL), module->inode);
	return fd;
}

const struct elf_file *mapping_open_elf(const struct address_space *space,
					const struct mapping *mapping)
{
	struct module *module = mapping->module;

	if (!module || !module->inode)
		return NULL;
	int fd = module->elf ? -1 : open_mapped_file(space->pid, mapping);

	if (fd >= 0) {
		struct debug_search search = {space->pid, module->path, space->downloader};

		module->elf =
			elf_file_open(fd, debug_file_open(&search, fd), space->symbol_prefixes);
		module->lines = dwarf_lines_open(module->elf, &search);
	}
	return module->elf;
}

uint64_t mapping_get_elf_address(const struct mapping *mapping, uint64_t pc)
{
	g_assert(mapping->module && mapping->module->elf);
	/* Use the file offset, because a runtime can map the same code twice, as V8 does. */
	return elf_file_offset_to_address(mapping->module->elf,
					  pc - mapping->start + mapping->offset);
}

uint64_t mapping_get_load_bias(const struct mapping *mapping)
{
	/* A mapping is page-aligned, so its start can precede the segment. Use its middle. */
	uint64_t middle = (mapping->end - mapping->start) / 2;

	return mapping->start + middle -
	       elf_file_offset_to_address(mapping->module->elf, mapping->offset + middle);
}
