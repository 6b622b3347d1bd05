/* Reads the C++ objects of a HotSpot VM, by the offsets in the tables that it exports. */
#pragma once

#include "bpf/abi/hotspot_layout.h"

#include <glib.h>
#include <stdint.h>

enum hotspot_field {
#define FIELD(id, names, first_version, last_version) FIELD_##id,
#include "runtime/hotspot/hotspot_fields.def"
#undef FIELD
	HOTSPOT_FIELD_COUNT
};

struct hotspot_field_layout {
	uint64_t offset; /* the address of a static field; the size of a type */
	uint8_t size;	 /* 0 unless it is an integer or a pointer */
	bool is_present;
};

struct hotspot_vm {
	int memory_fd;
	uint32_t version; /* the JDK's feature release */
	struct hotspot_field_layout fields[HOTSPOT_FIELD_COUNT];
	uint64_t compile_id_address, unload_count_address; /* or 0 */
	GHashTable *names;				   /* for hotspot_names.c */
	struct hotspot_block *blocks; /* a direct-mapped cache of the target's memory */
	uint64_t generation_ns;	      /* a block with this generation was read after it */

	/* The VM's flags, which hotspot_heap.c reads on first use. */
	bool has_read_flags;
	bool has_compressed_references, has_compressed_classes, has_compact_headers;
	bool has_colored_references;
};

/* The result has no fields until hotspot_tables_read(). */
struct hotspot_vm *hotspot_vm_new(int memory_fd);
void hotspot_vm_free(struct hotspot_vm *vm);

/* Reads are cached, so that the samples of one batch share them. This call makes every later read
 * return memory that is at least as recent as `at_ns`. */
void hotspot_vm_expire_cache(struct hotspot_vm *vm, uint64_t at_ns);
/* Zeroes `buffer` on failure. */
bool hotspot_vm_read(struct hotspot_vm *vm, uint64_t address, void *buffer, size_t size);
/* Returns an unsigned integer of at most 8 bytes, or 0 if it is unreadable. */
uint64_t hotspot_vm_read_integer(struct hotspot_vm *vm, uint64_t address, size_t size);
/* Returns a copy of a short C string, which is empty if it is unreadable. */
char *hotspot_vm_read_string(struct hotspot_vm *vm, uint64_t address);

static inline uint64_t hotspot_vm_get_offset(const struct hotspot_vm *vm, enum hotspot_field field)
{
	return vm->fields[field].offset;
}

static inline uint64_t hotspot_vm_read_word(struct hotspot_vm *vm, uint64_t address)
{
	return hotspot_vm_read_integer(vm, address, sizeof(uint64_t));
}

/* `object` is 0 for a static field. Returns 0 if this version has no such field. */
static inline uint64_t hotspot_vm_read_field(struct hotspot_vm *vm, uint64_t object,
					     enum hotspot_field field)
{
	return hotspot_vm_read_integer(vm, object + vm->fields[field].offset,
				       vm->fields[field].size);
}

/* These read HotSpot's compressed streams, and advance `*address`. */
uint8_t hotspot_vm_read_stream_byte(struct hotspot_vm *vm, uint64_t *address);
uint32_t hotspot_vm_read_stream_number(struct hotspot_vm *vm, uint64_t *address);
