/* The code mappings of one process. */
#pragma once

#include "symbols/elf_file.h"

#include <glib.h>

/* A mapped file. Processes that map the same file share one instance. */
struct module {
	char *path;
	uint64_t inode;
	struct elf_file *elf;	   /* see mapping_open_elf() */
	struct dwarf_lines *lines; /* set together with `elf` */
	/* These are populated on first use. */
	GHashTable *frame_cache; /* arrays of struct symbolized_frame, by file offset */
	struct cfi_table *cfi_table;
};

struct mapping {
	uint64_t start, end, offset;
	struct module *module; /* NULL for anonymous memory, where generated code lives */
	bool is_executable, is_writable;
	bool is_copy; /* anonymous memory with the code of `module`, which uprobes do not reach */
};

struct address_space {
	uint32_t pid;
	int memory_fd;
	GHashTable *modules;
	GArray *mappings;
	uint64_t last_read_ns;
	const char *const *symbol_prefixes;  /* for elf_file_open() */
	struct debug_downloader *downloader; /* or NULL */
	bool is_stale; /* the next address_space_find_mapping() refreshes `mappings` */
};

GHashTable *module_cache_new(void);

bool address_space_open(struct address_space *space, uint32_t pid, GHashTable *modules,
			GError **error);
void address_space_close(struct address_space *space);
void address_space_refresh(struct address_space *space);

/* Returns NULL if `address` is not in a code mapping. Can refresh `mappings`, which invalidates
 * earlier results. */
const struct mapping *address_space_find_mapping(struct address_space *space, uint64_t address);
/* Never refreshes `mappings`. Use it for a word that may not be an address. */
const struct mapping *address_space_find_cached_mapping(const struct address_space *space,
							uint64_t address);
/* Whether the process runs an anonymous copy of the code at `offset` in `file`. */
bool address_space_is_copied(const struct address_space *space, const struct elf_file *file,
			     uint64_t offset);
/* Opens the file on first use. Returns NULL if that fails. */
const struct elf_file *mapping_open_elf(const struct address_space *space,
					const struct mapping *mapping);
/* Converts `pc` to an ELF virtual address. The file must be open. */
uint64_t mapping_get_elf_address(const struct mapping *mapping, uint64_t pc);
/* Returns the offset from ELF addresses to the process's. The file must be open, and `mapping` must
 * be its first executable mapping. */
uint64_t mapping_get_load_bias(const struct mapping *mapping);

static inline const struct mapping *address_space_get_mapping(const struct address_space *space,
							      guint index)
{
	return &g_array_index(space->mappings, struct mapping, index);
}
