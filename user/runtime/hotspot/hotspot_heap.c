#include "runtime/hotspot/hotspot_heap.h"

#include "runtime/hotspot/hotspot_method.h"

enum { MAX_FLAGS = 4096, MAX_CLASS_DEPTH = 32, MAX_FIELDS = 256, ACCESS_STATIC = 8 };
/* A compact header has the compressed class pointer in its highest bits. */
enum { COMPACT_CLASS_SHIFT = 42 };

/* The references from a java.lang.Thread to its queue. An object has one of the names, or lacks
 * the field if it is optional. */
static const struct {
	const char *names[3];
	bool is_optional;
} task_queue_steps[] = {
	{{"holder"}, true}, /* from JDK 19 */
	{{"task", "target"}},
	{{"runnable"}, true}, /* of a FastThreadLocalRunnable */
	{{"val$eventExecutor", "this$0"}},
	{{"taskQueue"}},
};

G_STATIC_ASSERT(G_N_ELEMENTS(task_queue_steps) <= HEAP_PATH_MAX_REFERENCES);

struct java_field {
	uint32_t name_index, offset, access_flags;
};

static void ensure_flags(struct hotspot_vm *vm)
{
	if (vm->has_read_flags)
		return;
	const struct {
		const char *name;
		bool *value;
	} flags[] = {
		{"UseCompressedOops", &vm->has_compressed_references},
		{"UseCompressedClassPointers", &vm->has_compressed_classes},
		{"UseCompactObjectHeaders", &vm->has_compact_headers},
		{"UseZGC", &vm->has_colored_references},
	};
	uint64_t flag = hotspot_vm_read_field(vm, 0, FIELD_FLAGS);
	uint64_t count = MIN(hotspot_vm_read_field(vm, 0, FIELD_FLAG_COUNT), MAX_FLAGS);

	for (; count; count--, flag += hotspot_vm_get_offset(vm, FIELD_FLAG_SIZEOF)) {
		g_autofree char *name = hotspot_vm_read_string(
			vm, hotspot_vm_read_field(vm, flag, FIELD_FLAG_NAME));
		uint64_t address = hotspot_vm_read_word(
			vm, flag + hotspot_vm_get_offset(vm, FIELD_FLAG_ADDRESS));

		for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
			if (g_str_equal(name, flags[i].name))
				*flags[i].value =
					hotspot_vm_read_integer(vm, address, sizeof(bool));
	}
	vm->has_read_flags = true;
}

static uint64_t read_object_class(struct hotspot_vm *vm, uint64_t object)
{
	uint64_t word = hotspot_vm_read_field(vm, object, FIELD_OBJECT_CLASS);

	if (!vm->has_compressed_classes)
		return word;
	uint64_t compressed = vm->has_compact_headers
				      ? hotspot_vm_read_word(vm, object) >> COMPACT_CLASS_SHIFT
				      : (uint32_t)word;

	return hotspot_vm_read_field(vm, 0, FIELD_CLASS_BASE) +
	       (compressed << hotspot_vm_read_field(vm, 0, FIELD_CLASS_SHIFT) % 64);
}

/* JDK 17 has six 16-bit values for each field. The offset is in the last two, above a 2-bit tag. */
static struct java_field read_array_field(struct hotspot_vm *vm, uint64_t *address)
{
	uint16_t values[6];

	hotspot_vm_read(vm, *address, values, sizeof(values));
	*address += sizeof(values);
	return (struct java_field){values[1], (values[4] | (uint32_t)values[5] << 16) >> 2,
				   values[0]};
}

/* Later versions have a compressed stream, in which flags announce the optional values. */
static struct java_field read_stream_field(struct hotspot_vm *vm, uint64_t *address)
{
	enum { HAS_INITIALIZER = 1 << 0, HAS_GENERIC_SIGNATURE = 1 << 2, IS_CONTENDED = 1 << 4 };
	enum { NAME, SIGNATURE, OFFSET, ACCESS_FLAGS, FIELD_FLAGS_INDEX, VALUE_COUNT };
	uint32_t values[VALUE_COUNT];

	for (int i = 0; i < VALUE_COUNT; i++)
		values[i] = hotspot_vm_read_stream_number(vm, address);
	for (int i = __builtin_popcount(values[FIELD_FLAGS_INDEX] &
					(HAS_INITIALIZER | HAS_GENERIC_SIGNATURE | IS_CONTENDED));
	     i; i--)
		hotspot_vm_read_stream_number(vm, address);
	return (struct java_field){values[NAME], values[OFFSET], values[ACCESS_FLAGS]};
}

/* Returns the offset of the instance field that `class` declares with one of `names`, or 0. */
static uint32_t find_declared_field(struct hotspot_vm *vm, uint64_t class, const char *const *names)
{
	bool is_stream = vm->version >= 21;
	uint64_t pool = hotspot_vm_read_field(vm, class, FIELD_CLASS_POOL);
	uint64_t address = hotspot_vm_read_field(vm, class, FIELD_CLASS_FIELDS) +
			   hotspot_vm_get_offset(vm, FIELD_ARRAY_DATA);
	uint64_t count = hotspot_vm_read_field(vm, class, FIELD_CLASS_FIELD_COUNT);

	if (is_stream) {
		count = hotspot_vm_read_stream_number(vm, &address);
		hotspot_vm_read_stream_number(vm, &address); /* the count of the VM's own fields */
	}
	for (count = MIN(count, MAX_FIELDS); count; count--) {
		struct java_field field = is_stream ? read_stream_field(vm, &address)
						    : read_array_field(vm, &address);
		g_autofree char *name = hotspot_read_pool_symbol(vm, pool, field.name_index);

		if (name && !(field.access_flags & ACCESS_STATIC) && g_strv_contains(names, name))
			return field.offset;
	}
	return 0;
}

/* Returns 0 if `object` has no field with one of `names`. A subclass of Thread can reuse a name, so
 * the declaration nearest to Object applies. */
static uint16_t find_field(struct hotspot_vm *vm, uint64_t object, const char *const *names)
{
	uint64_t class = read_object_class(vm, object);
	uint32_t offset = 0;

	for (int depth = 0; class && depth < MAX_CLASS_DEPTH; depth++) {
		offset = find_declared_field(vm, class, names) ?: offset;
		class = hotspot_vm_read_field(vm, class, FIELD_CLASS_SUPER);
	}
	return offset <= UINT16_MAX ? (uint16_t)offset : 0;
}

struct heap_path hotspot_heap_find_task_counter(struct hotspot_vm *vm, uint64_t thread)
{
	struct heap_path path = {hotspot_vm_read_field(vm, thread, FIELD_THREAD_OBJECT),
				 .reference_mask = UINT64_MAX};
	uint64_t object = hotspot_vm_read_word(vm, path.root);
	int reference_count = 0;

	ensure_flags(vm);
	/* ZGC leaves references to moved objects in the heap until a load barrier repairs them. */
	if (vm->has_colored_references)
		return (struct heap_path){0};
	if (vm->has_compressed_references) {
		path.reference_base = hotspot_vm_read_field(vm, 0, FIELD_REFERENCE_BASE);
		path.reference_shift =
			(uint16_t)hotspot_vm_read_field(vm, 0, FIELD_REFERENCE_SHIFT);
		path.reference_mask = UINT32_MAX;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(task_queue_steps); i++) {
		uint16_t offset = find_field(vm, object, task_queue_steps[i].names);

		if (!offset && task_queue_steps[i].is_optional)
			continue;
		if (!offset)
			return (struct heap_path){0};
		path.reference_offsets[reference_count++] = offset;
		object = heap_path_decode_reference(&path,
						    hotspot_vm_read_word(vm, object + offset));
	}
	/* An executor that is no event loop has a LinkedBlockingQueue, which lacks this field. */
	path.field_offset = find_field(vm, object, (const char *const[]){"consumerIndex", NULL});
	return path.field_offset ? path : (struct heap_path){0};
}

bool hotspot_heap_has_builtin_loader(struct hotspot_vm *vm, uint64_t class)
{
	uint64_t loader_data = hotspot_vm_read_field(vm, class, FIELD_CLASS_LOADER_DATA);
	uint64_t handle = hotspot_vm_read_field(vm, loader_data, FIELD_LOADER_DATA_LOADER);

	if (!handle)
		return loader_data;
	ensure_flags(vm);
	g_autofree char *name = hotspot_read_class_name(
		vm, read_object_class(vm, hotspot_vm_read_word(vm, handle)));

	return name && g_str_has_prefix(name, "jdk/internal/loader/ClassLoaders$");
}
