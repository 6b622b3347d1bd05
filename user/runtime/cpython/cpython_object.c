#include "runtime/cpython/cpython_object.h"

#include "bpf/runtime/cpython_objects.h"
#include "symbols/remote_memory.h"

/* The same in every supported version. */
enum { INT_DIGITS = 24, MODULE_DICT = 16, TYPE_DICT = 264 };
enum { DESCRIPTOR_MEMBER = 40, MEMBER_OFFSET = 16 };
enum { TEXT_IS_COMPACT = 1 << 5, TEXT_IS_ASCII = 1 << 6 };
enum {
	MAX_STRING_LENGTH = 1024,
	MAX_TUPLE_LENGTH = 512,
	MAX_ATTRIBUTES = 512,
	MAX_MODULES = 16384
};

uint64_t cpython_read_slot(const struct cpython_heap *heap, uint64_t slot)
{
	/* From 3.14, a frame's references have flags in their low bits. */
	return slot ? remote_memory_read_word(heap->memory_fd, slot) & ~REFERENCE_FLAGS : 0;
}

char *cpython_read_string(const struct cpython_heap *heap, uint64_t object)
{
	struct {
		uint64_t length, hash, state;
	} header;
	uint8_t units[4 * MAX_STRING_LENGTH];

	if (!remote_memory_read(heap->memory_fd, object + CPYTHON_OBJECT_LENGTH, &header,
				sizeof(header)) ||
	    !(header.state & TEXT_IS_COMPACT))
		return NULL;
	size_t width = header.state >> 2 & 7, length = MIN(header.length, MAX_STRING_LENGTH);

	if (!width || width > 4 ||
	    !remote_memory_read(heap->memory_fd,
				object + (header.state & TEXT_IS_ASCII
						  ? heap->layout->unwind.ascii_text
						  : heap->layout->unicode_text),
				units, length * width))
		return NULL;
	GString *text = g_string_sized_new(length);

	for (size_t i = 0; i < length; i++) {
		gunichar character = 0;

		memcpy(&character, units + i * width, width);
		g_string_append_unichar(text, g_unichar_validate(character) ? character : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

bool cpython_string_equals(const struct cpython_heap *heap, uint64_t object, const char *text)
{
	if (remote_memory_read_word(heap->memory_fd, object + CPYTHON_OBJECT_LENGTH) !=
	    strlen(text))
		return false;
	g_autofree char *actual = cpython_read_string(heap, object);

	return !g_strcmp0(actual, text);
}

bool cpython_has_type(const struct cpython_heap *heap, uint64_t object, const char *type_name)
{
	uint64_t type = cpython_read_slot(heap, object + CPYTHON_OBJECT_TYPE);
	char name[32] = "";

	remote_memory_read_partial(
		heap->memory_fd, remote_memory_read_word(heap->memory_fd, type + CPYTHON_TYPE_NAME),
		name, sizeof(name) - 1);
	return g_str_equal(name, type_name);
}

uint32_t cpython_read_int(const struct cpython_heap *heap, uint64_t object)
{
	if (!cpython_has_type(heap, object, "int"))
		return 0;
	return (uint32_t)remote_memory_read_word(heap->memory_fd, object + INT_DIGITS);
}

int cpython_find_in_tuple(const struct cpython_heap *heap, uint64_t tuple, const char *text)
{
	uint64_t items[MAX_TUPLE_LENGTH];
	uint64_t length = remote_memory_read_word(heap->memory_fd, tuple + CPYTHON_OBJECT_LENGTH);
	int count = (int)MIN(length, MAX_TUPLE_LENGTH);

	if (!remote_memory_read(heap->memory_fd, tuple + heap->layout->unwind.tuple_items, items,
				(size_t)count * sizeof(*items)))
		return -1;
	for (int i = 0; i < count; i++)
		if (cpython_string_equals(heap, items[i], text))
			return i;
	return -1;
}

/* `values` is 0 unless the keys are shared between the instances of a class. */
static GArray *read_entries(const struct cpython_heap *heap, uint64_t keys, uint64_t values,
			    size_t max_count)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct cpython_dict_entry));
	struct cpython_keys_header header;

	if (!remote_memory_read(heap->memory_fd, keys, &header, sizeof(header)) ||
	    header.log2_index_bytes > 32)
		return entries;
	size_t stride = cpython_get_entry_words(&header);
	size_t count = MIN(header.entry_count, max_count);
	uint64_t start = keys + cpython_get_entries_offset(&header);
	g_autofree uint64_t *words = g_new(uint64_t, count * stride);

	if (!remote_memory_read(heap->memory_fd, start, words, count * stride * 8))
		return entries;
	for (size_t i = 0; i < count; i++) {
		size_t key_index = (i + 1) * stride - 2;
		struct cpython_dict_entry entry = {
			words[key_index],
			values ? values + heap->layout->unwind.values_header + 8 * i
			       : start + 8 * (key_index + 1)};

		if (entry.key)
			g_array_append_val(entries, entry);
	}
	return entries;
}

GArray *cpython_read_dict(const struct cpython_heap *heap, uint64_t dict, size_t max_count)
{
	return read_entries(heap, cpython_read_slot(heap, dict + CPYTHON_DICT_KEYS),
			    cpython_read_slot(heap, dict + CPYTHON_DICT_VALUES), max_count);
}

/* Frees `entries`. */
static uint64_t find_value_slot(const struct cpython_heap *heap, GArray *entries, const char *key)
{
	const struct cpython_dict_entry *entry = (const struct cpython_dict_entry *)entries->data;
	uint64_t slot = 0;

	for (guint i = 0; !slot && i < entries->len; i++)
		if (cpython_string_equals(heap, entry[i].key, key))
			slot = entry[i].value_slot;
	g_array_unref(entries);
	return slot;
}

static uint64_t read_item(const struct cpython_heap *heap, uint64_t dict, const char *key)
{
	return cpython_read_slot(
		heap, find_value_slot(heap, cpython_read_dict(heap, dict, MAX_ATTRIBUTES), key));
}

/* An instance has no dictionary object until code asks for one, only an array of values. */
static GArray *read_instance_dict(const struct cpython_heap *heap, uint64_t object, uint64_t type)
{
	uint64_t dict = remote_memory_read_word(heap->memory_fd, object + CPYTHON_MANAGED_DICT);
	uint64_t values;

	if (dict && dict % 2 == 0)
		return cpython_read_dict(heap, dict, MAX_ATTRIBUTES);
	if (heap->layout->minor == 11)
		values = cpython_read_slot(heap, object + CPYTHON_MANAGED_VALUES);
	else if (heap->layout->minor == 12)
		values = dict + 1;
	else
		values = object +
			 remote_memory_read_word(heap->memory_fd, type + CPYTHON_TYPE_BASIC_SIZE);
	return read_entries(heap,
			    cpython_read_slot(heap, type + heap->layout->unwind.type_shared_keys),
			    values, MAX_ATTRIBUTES);
}

uint64_t cpython_find_attribute(const struct cpython_heap *heap, uint64_t object, const char *name)
{
	uint64_t type = cpython_read_slot(heap, object + CPYTHON_OBJECT_TYPE);
	uint64_t descriptor = read_item(heap, cpython_read_slot(heap, type + TYPE_DICT), name);

	if (!cpython_has_type(heap, descriptor, "member_descriptor"))
		return find_value_slot(heap, read_instance_dict(heap, object, type), name);
	uint64_t member = cpython_read_slot(heap, descriptor + DESCRIPTOR_MEMBER);

	return object + remote_memory_read_word(heap->memory_fd, member + MEMBER_OFFSET);
}

uint64_t cpython_read_global(const struct cpython_heap *heap, const char *module, const char *name)
{
	const struct cpython_layout *layout = heap->layout;
	/* _PyRuntime.interpreters.main follows the head of the list. */
	uint64_t interpreter =
		cpython_read_slot(heap, layout->runtime.address + layout->runtime_interpreter + 8);
	uint64_t sys_dict = cpython_read_slot(heap, interpreter + layout->interpreter_sys_dict);
	GArray *modules =
		cpython_read_dict(heap, read_item(heap, sys_dict, "modules"), MAX_MODULES);
	uint64_t object = cpython_read_slot(heap, find_value_slot(heap, modules, module));

	return read_item(heap, cpython_read_slot(heap, object + MODULE_DICT), name);
}
