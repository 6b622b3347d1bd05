/* Source lines and inlined functions, for a native program that has debug information. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/elf_file.h"

#include <glib.h>
#include <stdint.h>

struct dwarf_lines;

struct source_frame {
	char *name;
	const char *file; /* where the function is declared, or NULL */
	uint32_t first_line;
	uint32_t line; /* or 0 */
};

/* Reads the DWARF of `file` on first use; without any, there are no frames. `search` is for the
 * file to which dwz has moved a part of it. `file` and `search->path` must outlive the result. */
struct dwarf_lines *dwarf_lines_open(const struct elf_file *file,
				     const struct debug_search *search);
void dwarf_lines_free(struct dwarf_lines *lines);

/* Returns struct source_frame, the innermost inlined function first. */
GArray *dwarf_lines_find_frames(struct dwarf_lines *lines, uint64_t address);
