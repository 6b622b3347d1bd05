/* Finds the sections of an ELF file. */
#pragma once

#include <gelf.h>
#include <glib.h>

enum { MAX_SECTION_BYTES = 512 << 20 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* Reads on demand, without mmap: the target could raise SIGBUS by truncating the file. The
 * functions of libelf accept a NULL result. */
Elf *elf_open_descriptor(int fd);

/* These return NULL for a section that is missing or larger than MAX_SECTION_BYTES. */
Elf_Scn *elf_find_section_by_type(Elf *elf, uint32_t type, GElf_Shdr *header);
Elf_Scn *elf_find_section_by_name(Elf *elf, const char *name);

/* These return a build id in hexadecimal, or NULL if it is missing or too long. */
char *elf_get_build_id(Elf *elf);
char *elf_format_build_id(const void *bytes, ssize_t size);

/* Decompresses the ELF file in .gnu_debugdata (MiniDebugInfo), whose .symtab has the functions that
 * .dynsym lacks. Returns a descriptor, or -1. */
int elf_extract_mini_debug_info(Elf *elf);
