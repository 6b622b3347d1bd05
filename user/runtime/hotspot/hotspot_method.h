/* Reads the name, source file and line table of a Java method. */
#pragma once

#include "model/stack_table.h"
#include "runtime/hotspot/hotspot_vm.h"

struct hotspot_method {
	uint64_t body; /* the ConstMethod */
	uint64_t pool, class, name_index;
	uint64_t bytecodes, bytecode_size;
};

/* A method and an index into its bytecodes, which is negative if unknown. */
struct hotspot_position {
	struct hotspot_method method;
	int32_t bytecode_index;
	bool is_interpreted;
};

/* Returns false if `address` is not that of a Method. */
bool hotspot_method_read(struct hotspot_vm *vm, uint64_t address, struct hotspot_method *method);

/* Returns the text of the Symbol at `index` in a constant pool, or NULL. */
char *hotspot_read_pool_symbol(struct hotspot_vm *vm, uint64_t pool, uint64_t index);
/* Returns a name such as "java/lang/Thread", or NULL. */
char *hotspot_read_class_name(struct hotspot_vm *vm, uint64_t class);

struct hotspot_name {
	const struct function *function; /* NULL if it is unreadable, or generated */
	uint32_t line;
	bool is_generated; /* by the JDK, to forward a call to a lambda or a method handle */
};

struct hotspot_name hotspot_method_read_name(struct hotspot_vm *vm, struct stack_table *stacks,
					     const struct hotspot_position *position);
