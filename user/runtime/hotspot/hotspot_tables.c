#include "runtime/hotspot/hotspot_tables.h"

#include "bpf/abi/arch.h"
#include "util/error.h"

enum { MAX_TABLE_ROWS = 4096 };

static const struct {
	const char *names;
	uint32_t first_version, last_version;
} field_rows[HOTSPOT_FIELD_COUNT] = {
#define FIELD(id, names, first_version, last_version) {names, first_version, last_version},
#include "runtime/hotspot/hotspot_fields.def"
#undef FIELD
};

struct hotspot_tables hotspot_tables_locate(struct hotspot_vm *vm, const struct elf_file *library,
					    uint64_t load_bias)
{
	struct hotspot_tables tables = {0};
	const struct {
		const char *suffix;
		uint64_t *value;
	} variables[] = {
		{"Types", &tables.types.rows},
		{"TypeEntryArrayStride", &tables.types.stride},
		{"TypeEntryTypeNameOffset", &tables.types.type_name},
		{"TypeEntrySizeOffset", &tables.type_size},
		{"Structs", &tables.fields.rows},
		{"StructEntryArrayStride", &tables.fields.stride},
		{"StructEntryTypeNameOffset", &tables.fields.type_name},
		{"StructEntryFieldNameOffset", &tables.field_name},
		{"StructEntryTypeStringOffset", &tables.field_type},
		{"StructEntryIsStaticOffset", &tables.field_is_static},
		{"StructEntryOffsetOffset", &tables.field_offset},
		{"StructEntryAddressOffset", &tables.field_address},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		g_autofree char *name =
			g_strconcat(HOTSPOT_TABLE_SYMBOL_PREFIX, variables[i].suffix, NULL);
		const struct symbol *symbol = elf_file_find_symbol(library, name);

		if (symbol)
			*variables[i].value = hotspot_vm_read_word(vm, load_bias + symbol->address);
	}
	return tables;
}

static char *read_column(struct hotspot_vm *vm, uint64_t row, uint64_t column)
{
	return hotspot_vm_read_string(vm, hotspot_vm_read_word(vm, row + column));
}

/* Returns the address of the row, or 0 at the end of the table. */
static uint64_t get_row(struct hotspot_vm *vm, const struct hotspot_table *table, uint64_t index)
{
	uint64_t row = table->rows + index * table->stride;

	return index < MAX_TABLE_ROWS && hotspot_vm_read_word(vm, row + table->type_name) ? row : 0;
}

/* Returns a map from each name in hotspot_fields.def to its element of `vm->fields`. */
static GHashTable *index_fields(struct hotspot_vm *vm)
{
	GHashTable *fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (int i = 0; i < HOTSPOT_FIELD_COUNT; i++) {
		g_autofree char **names = g_strsplit(field_rows[i].names, " ", -1);

		for (char **name = names; *name; name++)
			g_hash_table_insert(fields, *name, &vm->fields[i]);
	}
	return fields;
}

/* Returns a map from the name of each type to its size. */
static GHashTable *read_types(struct hotspot_vm *vm, const struct hotspot_tables *tables,
			      GHashTable *fields)
{
	GHashTable *sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (uint64_t i = 0, row; (row = get_row(vm, &tables->types, i)); i++) {
		char *name = read_column(vm, row, tables->types.type_name);
		uint64_t size = hotspot_vm_read_word(vm, row + tables->type_size);
		struct hotspot_field_layout *field = g_hash_table_lookup(fields, name);

		if (field)
			*field = (struct hotspot_field_layout){size, .is_present = true};
		g_hash_table_insert(sizes, name, (void *)size);
	}
	return sizes;
}

static void read_field(struct hotspot_vm *vm, const struct hotspot_tables *tables, uint64_t row,
		       GHashTable *type_sizes, struct hotspot_field_layout *field)
{
	g_autofree char *type = read_column(vm, row, tables->field_type);
	bool is_static =
		hotspot_vm_read_integer(vm, row + tables->field_is_static, sizeof(int32_t));
	uint64_t size = g_str_has_suffix(type, "*")
				? sizeof(uint64_t)
				: (uint64_t)g_hash_table_lookup(type_sizes, type);

	*field = (struct hotspot_field_layout){
		hotspot_vm_read_word(
			vm, row + (is_static ? tables->field_address : tables->field_offset)),
		size <= sizeof(uint64_t) ? (uint8_t)size : 0, true};
}

bool hotspot_tables_read(struct hotspot_vm *vm, const struct hotspot_tables *tables)
{
	g_autoptr(GHashTable) fields = index_fields(vm);
	g_autoptr(GHashTable) type_sizes = read_types(vm, tables, fields);

	for (uint64_t i = 0, row; (row = get_row(vm, &tables->fields, i)); i++) {
		g_autofree char *owner = read_column(vm, row, tables->fields.type_name);
		g_autofree char *member = read_column(vm, row, tables->field_name);
		g_autofree char *name = g_strconcat(owner, "::", member, NULL);
		struct hotspot_field_layout *field = g_hash_table_lookup(fields, name);

		if (field)
			read_field(vm, tables, row, type_sizes, field);
	}
	vm->version = (uint32_t)hotspot_vm_read_field(vm, 0, FIELD_VM_VERSION);
	/* The library's constructors fill the tables, and the VM generates its interpreter later.
	 */
	return hotspot_vm_read_field(vm, 0, FIELD_INTERPRETER_CODE);
}

bool hotspot_tables_check_support(const struct hotspot_vm *vm, GError **error)
{
	if (BY_ARCH(false, true))
		return fail(error, "its frames are read only on x86-64");
	if (vm->version != 17 && vm->version != 21 && vm->version != 25)
		return fail(error, "only JDK 17, 21 and 25 are supported");
	for (int i = 0; i < HOTSPOT_FIELD_COUNT; i++)
		if (!vm->fields[i].is_present && vm->version >= field_rows[i].first_version &&
		    vm->version <= field_rows[i].last_version)
			return fail(error, "its tables lack %s", field_rows[i].names);
	return true;
}
