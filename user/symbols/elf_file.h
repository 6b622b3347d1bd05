/* The symbols of one ELF file. Addresses are ELF virtual addresses, without the load bias.
 *
 * libdw's lookup by address scans the whole symbol table, which can have over 100,000 entries. This
 * module keeps a sorted index instead, and reads each name from disk on demand. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbol {
	uint64_t address;
	uint64_t size;
};

struct elf_file;

/* Returns the build id in hexadecimal, or NULL if the file has none or has a .symtab. */
char *elf_get_build_id_if_stripped(int fd);
char *elf_demangle(const char *symbol);

/* Takes ownership of both descriptors; `debug_fd` can be -1. elf_file_find_symbol() finds only the
 * names that start with one of `symbol_prefixes`, which is NULL-terminated. A file that is not ELF
 * has no symbols. */
struct elf_file *elf_file_open(int fd, int debug_fd, const char *const *symbol_prefixes);
void elf_file_free(struct elf_file *file);

/* A name that ends in `*` is a prefix. */
const struct symbol *elf_file_find_symbol(const struct elf_file *file, const char *name);
/* Returns the index of the function that contains `address`, or -1. */
int elf_file_find_function(const struct elf_file *file, uint64_t address);
char *elf_file_get_function_name(const struct elf_file *file, int function_index); /* demangled */

/* Finds the start of a function without a symbol in .eh_frame. Returns 0 if there is no entry. */
uint64_t elf_file_find_function_start(const struct elf_file *file, uint64_t address);

/* These return 0 if no PT_LOAD segment contains the argument. */
uint64_t elf_file_offset_to_address(const struct elf_file *file, uint64_t offset);
uint64_t elf_file_address_to_offset(const struct elf_file *file, uint64_t address);

bool elf_file_read(const struct elf_file *file, uint64_t address, void *buffer, size_t size);
struct symbol elf_file_get_bss(const struct elf_file *file);
int elf_file_get_fd(const struct elf_file *file);
int elf_file_get_debug_fd(const struct elf_file *file);
bool elf_file_is_go(const struct elf_file *file);
