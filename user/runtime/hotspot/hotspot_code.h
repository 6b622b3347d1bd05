/* Reads HotSpot's code cache: the blob at an address, and the inlined methods at that address. */
#pragma once

#include "runtime/hotspot/hotspot_method.h"

enum hotspot_blob_kind {
	BLOB_INTERPRETER,
	BLOB_COMPILED_METHOD,
	BLOB_NATIVE_WRAPPER, /* calls a native method */
	BLOB_STUB,
};

struct hotspot_blob {
	enum hotspot_blob_kind kind;
	uint64_t address;
	uint64_t frame_bytes; /* with the return address; 0 if it has no fixed frame */
	char name[48];
};

bool hotspot_code_contains(struct hotspot_vm *vm, uint64_t pc);
/* Returns false if no blob contains `pc`. */
bool hotspot_code_find_blob(struct hotspot_vm *vm, uint64_t pc, struct hotspot_blob *blob);

/* The rest are for a blob that has a method. */

/* False in the check of the receiver's class, which can fail, and in the stubs that follow the
 * code, which belong to its calls. */
bool hotspot_code_is_in_method(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc);
/* Whether `pc` replaces the return address of a frame that has been deoptimized. */
bool hotspot_code_is_deopt_handler(struct hotspot_vm *vm, const struct hotspot_blob *blob,
				   uint64_t pc);

enum hotspot_match {
	MATCH_EXACT, /* `pc` is the return address of a Java call or a safepoint */
	MATCH_NEXT,  /* the next address that has debug information stands for `pc` */
	MATCH_NONE,  /* only the blob's own method is of interest */
};

/* Appends a struct hotspot_position for each method at `pc`, innermost first. Returns false, and
 * can have appended some, if the debug information is invalid or has no such match. */
bool hotspot_code_read_positions(struct hotspot_vm *vm, const struct hotspot_blob *blob,
				 uint64_t pc, enum hotspot_match match, GArray *positions);
