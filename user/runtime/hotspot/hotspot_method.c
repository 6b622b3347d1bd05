#include "runtime/hotspot/hotspot_method.h"

#include "model/java_library.h"

enum { HAS_LINE_TABLE = 1 << 0, MAX_SYMBOL_BYTES = 1024, MAX_LINE_ENTRIES = 65536 };

struct method_lines {
	uint32_t first, last, current;
};

bool hotspot_method_read(struct hotspot_vm *vm, uint64_t address, struct hotspot_method *method)
{
	method->body = hotspot_vm_read_field(vm, address, FIELD_METHOD_BODY);
	method->pool = hotspot_vm_read_field(vm, method->body, FIELD_BODY_POOL);
	method->class = hotspot_vm_read_field(vm, method->pool, FIELD_POOL_CLASS);
	method->name_index = hotspot_vm_read_field(vm, method->body, FIELD_BODY_NAME_INDEX);
	method->bytecodes = method->body + hotspot_vm_get_offset(vm, FIELD_BODY_SIZEOF);
	method->bytecode_size = hotspot_vm_read_field(vm, method->body, FIELD_BODY_CODE_SIZE);
	/* After a redefinition, a running method keeps the class's previous pool. */
	uint64_t current_pool = hotspot_vm_read_field(vm, method->class, FIELD_CLASS_POOL);

	return method->class &&
	       hotspot_vm_read_field(vm, current_pool, FIELD_POOL_CLASS) == method->class;
}

static char *read_symbol(struct hotspot_vm *vm, uint64_t symbol)
{
	char text[MAX_SYMBOL_BYTES];
	size_t length = MIN(hotspot_vm_read_field(vm, symbol, FIELD_SYMBOL_LENGTH), sizeof(text));

	/* Modified UTF-8 has no zero bytes. */
	if (!length ||
	    !hotspot_vm_read(vm, symbol + hotspot_vm_get_offset(vm, FIELD_SYMBOL_BODY), text,
			     length) ||
	    memchr(text, 0, length))
		return NULL;
	return g_strndup(text, length);
}

char *hotspot_read_pool_symbol(struct hotspot_vm *vm, uint64_t pool, uint64_t index)
{
	uint64_t entries = pool + hotspot_vm_get_offset(vm, FIELD_POOL_SIZEOF);

	if (!index || index >= hotspot_vm_read_field(vm, pool, FIELD_POOL_LENGTH))
		return NULL;
	return read_symbol(vm, hotspot_vm_read_word(vm, entries + index * sizeof(uint64_t)));
}

char *hotspot_read_class_name(struct hotspot_vm *vm, uint64_t class)
{
	return read_symbol(vm, hotspot_vm_read_field(vm, class, FIELD_CLASS_NAME));
}

/* Returns the two's complement of a number whose sign is in its lowest bit. */
static uint32_t read_signed_number(struct hotspot_vm *vm, uint64_t *address)
{
	uint32_t value = hotspot_vm_read_stream_number(vm, address);

	return value >> 1 ^ -(value & 1);
}

/* The table follows the bytecodes. An entry is one byte with increments of the bytecode index and
 * the line, or 255 and two signed numbers. The entries need not be in order. */
static struct method_lines read_lines(struct hotspot_vm *vm,
				      const struct hotspot_position *position)
{
	const struct hotspot_method *method = &position->method;
	uint64_t address = method->bytecodes + method->bytecode_size;
	uint64_t end = method->body +
		       hotspot_vm_read_field(vm, method->body, FIELD_BODY_WORDS) * sizeof(uint64_t);
	struct method_lines lines = {0};
	uint32_t index = 0, line = 0;
	int64_t nearest_index = -1;

	if (!(hotspot_vm_read_field(vm, method->body, FIELD_BODY_FLAGS) & HAS_LINE_TABLE))
		return lines;
	for (int i = 0; i < MAX_LINE_ENTRIES && address < end; i++) {
		uint8_t entry = hotspot_vm_read_stream_byte(vm, &address);

		if (!entry)
			break;
		index += entry == UINT8_MAX ? read_signed_number(vm, &address) : entry >> 3U;
		line += entry == UINT8_MAX ? read_signed_number(vm, &address) : entry & 7U;
		lines.first = lines.first ? MIN(lines.first, line) : line;
		lines.last = MAX(lines.last, line);
		/* As in the VM, the first entry at the index applies, or else the last before it.
		 */
		if ((int64_t)index <= position->bytecode_index && index >= nearest_index &&
		    nearest_index != position->bytecode_index) {
			nearest_index = index;
			lines.current = line;
		}
	}
	return lines;
}

/* Returns the path of the source file below its source root, or else that of the class file. */
static char *read_source_path(struct hotspot_vm *vm, const struct hotspot_method *method,
			      const char *class_name, const char *simple_name)
{
	g_autofree char *source = hotspot_read_pool_symbol(
		vm, method->pool, hotspot_vm_read_field(vm, method->pool, FIELD_POOL_SOURCE_INDEX));

	if (!source)
		return g_strconcat(class_name, ".class", NULL);
	return g_strdup_printf("%.*s%s", (int)(simple_name - class_name), class_name, source);
}

struct hotspot_name hotspot_method_read_name(struct hotspot_vm *vm, struct stack_table *stacks,
					     const struct hotspot_position *position)
{
	const struct hotspot_method *method = &position->method;
	g_autofree char *class_name = hotspot_read_class_name(vm, method->class);
	g_autofree char *method_name =
		hotspot_read_pool_symbol(vm, method->pool, method->name_index);

	if (!class_name || !method_name)
		return (struct hotspot_name){0};
	/* The name of a hidden class ends with its address, which differs in each process. */
	char *hidden_suffix = g_strrstr(class_name, "+0x");

	if (hidden_suffix) {
		if (strstr(class_name, "$$Lambda") ||
		    g_str_has_prefix(class_name, "java/lang/invoke/"))
			return (struct hotspot_name){.is_generated = true};
		*hidden_suffix = '\0';
	}
	const char *slash = strrchr(class_name, '/'), *simple_name = slash ? slash + 1 : class_name;
	g_autofree char *name = g_strconcat(simple_name, ".", method_name, NULL);
	g_autofree char *path = read_source_path(vm, method, class_name, simple_name);
	struct method_lines lines = read_lines(vm, position);
	const struct function *function = stack_table_intern_function(
		stacks, &(struct function){name, path, lines.first, lines.last,
					   .origin = java_library_get_origin(class_name)});

	return (struct hotspot_name){function, lines.current};
}
