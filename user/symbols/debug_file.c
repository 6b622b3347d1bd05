#include "symbols/debug_file.h"

#include "symbols/debug_downloader.h"
#include "symbols/elf_section.h"
#include "symbols/target_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum { MAX_CHECKSUM_BYTES = 1 << 30 };

/* What a candidate file must have. */
struct requirement {
	const char *build_id; /* if NULL, `crc` identifies the file */
	uint32_t crc;
	bool needs_symtab;
};

static bool has_symtab(Elf *elf)
{
	return elf_find_section_by_type(elf, SHT_SYMTAB, &(GElf_Shdr){0});
}

static bool has_crc(int fd, uint32_t expected)
{
	uint8_t buffer[64 << 10];
	uLong crc = 0;
	off_t offset = 0;

	for (ssize_t size;
	     offset < MAX_CHECKSUM_BYTES && (size = pread(fd, buffer, sizeof(buffer), offset)) > 0;
	     offset += size)
		crc = crc32(crc, buffer, (uInt)size);
	return crc == expected;
}

static int close_unless_valid(int fd, const struct requirement *required)
{
	if (fd < 0)
		return -1;
	g_autoptr(Elf) elf = elf_open_descriptor(fd);
	g_autofree char *build_id = elf_get_build_id(elf);

	if ((!required->needs_symtab || has_symtab(elf)) &&
	    (required->build_id ? !g_strcmp0(build_id, required->build_id)
				: has_crc(fd, required->crc)))
		return fd;
	close(fd);
	return -1;
}

static int open_in_target(const struct debug_search *search, const char *directory,
			  const char *name, const struct requirement *required)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);

	return close_unless_valid(target_file_open(search->pid, path, NULL), required);
}

/* Only this search leaves the target's root, because the target cannot choose the path. */
static int open_by_build_id(const struct debug_search *search, const struct requirement *required)
{
	const char *id = required->build_id;

	if (!id)
		return -1;
	g_autofree char *path = g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);
	int fd = open_in_target(search, "/", path, required);

	return fd >= 0 ? fd : close_unless_valid(open(path, O_RDONLY | O_CLOEXEC), required);
}

/* Tries the same directories as GDB. */
static int open_by_debug_link(const struct debug_search *search, const char *name,
			      const struct requirement *required)
{
	g_autofree char *directory = g_path_get_dirname(search->path);
	g_autofree char *subdirectory = g_build_filename(directory, ".debug", NULL);
	g_autofree char *global = g_build_filename(DEBUG_ROOT, directory, NULL);
	const char *const directories[] = {global, subdirectory, directory};
	int fd = -1;

	for (size_t i = 0; name && fd < 0 && i < G_N_ELEMENTS(directories); i++)
		fd = open_in_target(search, directories[i], name, required);
	return fd;
}

static int download_debug_file(const struct debug_search *search,
			       const struct requirement *required)
{
	if (!search->downloader || !required->build_id)
		return -1;
	g_autofree char *path = debug_downloader_fetch(search->downloader, required->build_id);

	return path ? close_unless_valid(open(path, O_RDONLY | O_CLOEXEC), required) : -1;
}

int debug_file_open(const struct debug_search *search, int elf_fd)
{
	g_autoptr(Elf) elf = elf_open_descriptor(elf_fd);
	g_autofree char *build_id = elf_get_build_id(elf);
	struct requirement required = {build_id, .needs_symtab = true};

	if (!elf || (has_symtab(elf) && elf_find_section_by_name(elf, ".debug_info")))
		return -1;
	const char *link = dwelf_elf_gnu_debuglink(elf, &required.crc);
	int fd = open_by_build_id(search, &required);

	if (fd < 0)
		fd = open_by_debug_link(search, link, &required);
	return fd >= 0 || has_symtab(elf) ? fd : download_debug_file(search, &required);
}

int debug_file_open_supplement(const struct debug_search *search, int debug_fd)
{
	g_autoptr(Elf) elf = elf_open_descriptor(debug_fd);
	/* The section holds a path, a NUL and a build id. */
	const Elf_Data *link =
		elf_getdata(elf_find_section_by_name(elf, ".gnu_debugaltlink"), NULL);
	const char *name = link ? link->d_buf : NULL;
	const char *name_end = name ? memchr(name, '\0', link->d_size) : NULL;
	g_autofree char *build_id =
		name_end ? elf_format_build_id(name_end + 1, name + link->d_size - name_end - 1)
			 : NULL;
	struct requirement required = {build_id};

	if (!build_id)
		return -1;
	/* A relative path starts at the directory of the file that contains it. */
	g_autofree char *debug_path = target_file_get_path(search->pid, debug_fd);
	g_autofree char *directory = g_path_get_dirname(debug_path ?: search->path);
	int fd =
		open_in_target(search, g_path_is_absolute(name) ? "/" : directory, name, &required);

	if (fd < 0)
		fd = open_by_build_id(search, &required);
	return fd >= 0 ? fd : download_debug_file(search, &required);
}
