/* Reads gHotSpotVMStructs and gHotSpotVMTypes, in which HotSpot describes its own C++ types. */
#pragma once

#include "runtime/hotspot/hotspot_vm.h"
#include "symbols/elf_file.h"

#define HOTSPOT_TABLE_SYMBOL_PREFIX "gHotSpotVM"

/* The address of a table's first row, the size of a row, and the offsets of its columns. */
struct hotspot_table {
	uint64_t rows, stride, type_name;
};

struct hotspot_tables {
	struct hotspot_table types, fields;
	uint64_t type_size;
	uint64_t field_name, field_type, field_is_static, field_offset, field_address;
};

/* `library` is libjvm.so, and is loaded at `load_bias`. */
struct hotspot_tables hotspot_tables_locate(struct hotspot_vm *vm, const struct elf_file *library,
					    uint64_t load_bias);
/* Sets `vm->fields` and `vm->version`. Returns false if the VM is still starting. */
bool hotspot_tables_read(struct hotspot_vm *vm, const struct hotspot_tables *tables);
/* Returns false and an error if the VM's version is not supported, or if it lacks a field. */
bool hotspot_tables_check_support(const struct hotspot_vm *vm, GError **error);
