/* Finds the separate debug files of an ELF file, and verifies that they belong to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct debug_search {
	uint32_t pid;			     /* its root directory is searched before looplat's */
	const char *path;		     /* of the ELF file, in that root */
	struct debug_downloader *downloader; /* or NULL */
};

/* These return a descriptor, or -1. */

/* Searches by build id and by .gnu_debuglink, unless the file has both symbols and DWARF. */
int debug_file_open(const struct debug_search *search, int elf_fd);
/* Opens the file of shared DWARF that dwz names in the .gnu_debugaltlink of `debug_fd`. */
int debug_file_open_supplement(const struct debug_search *search, int debug_fd);
