#include "runtime/v8/v8_heap.h"

#include "symbols/remote_memory.h"

enum {
	ARRAY_LENGTH = 8,
	STRING_SECOND_FIELD = 24, /* a cons string's tail, a slice's offset, an external's data */
	MAX_ARRAY_BYTES = 16 << 20,
	MAX_STRING_PIECES = 4096,
	MAX_CACHED_MAPS = 4096,
	MAX_NAME_LENGTH = 1024,
	MAX_FORWARDINGS = 4,
	FIRST_JS_OBJECT_TYPE = 1024,
};

static bool read_memory(const struct v8_heap *heap, uint64_t address, void *buffer, size_t size)
{
	if (heap->cache)
		return memory_cache_read(heap->cache, heap->memory_fd, address, buffer, size);
	return remote_memory_read(heap->memory_fd, address, buffer, size);
}

uint64_t v8_read_field(const struct v8_heap *heap, uint64_t object, uint32_t offset)
{
	uint64_t word;

	if (!v8_is_heap_object(object) ||
	    !read_memory(heap, object - V8_HEAP_TAG + offset, &word, sizeof(word)))
		return 0;
	return word;
}

uint64_t v8_read_element(const struct v8_heap *heap, uint64_t array, uint32_t index)
{
	if ((int64_t)index >= v8_decode_smi(v8_read_field(heap, array, ARRAY_LENGTH)))
		return 0;
	return v8_read_field(heap, array, V8_ARRAY_DATA + index * 8);
}

/* The map of a map is a meta map, which is its own map. */
static bool is_map(const struct v8_heap *heap, uint64_t object)
{
	uint64_t meta_map = v8_read_field(heap, object, 0);

	return meta_map && v8_read_field(heap, meta_map, 0) == meta_map;
}

uint32_t v8_read_map_type(const struct v8_heap *heap, uint64_t map)
{
	void *cached_type;

	if (heap->map_types &&
	    g_hash_table_lookup_extended(heap->map_types, (void *)map, NULL, &cached_type))
		return GPOINTER_TO_UINT(cached_type);
	uint64_t word = v8_read_field(heap, map, V8_MAP_TYPE);
	uint32_t type = (uint16_t)word;

	if (!word)
		return UINT32_MAX;
	if (type >= FIRST_JS_OBJECT_TYPE)
		return type;
	/* A dead object's field can point into reused memory, and most small integers are valid
	 * string types. The maps of V8's internal types never move, so each is checked once. */
	if (!is_map(heap, map))
		return UINT32_MAX;
	if (heap->map_types && g_hash_table_size(heap->map_types) < MAX_CACHED_MAPS)
		g_hash_table_insert(heap->map_types, (void *)map, GUINT_TO_POINTER(type));
	return type;
}

uint32_t v8_resolve_object(const struct v8_heap *heap, uint64_t *object)
{
	uint64_t map = v8_read_field(heap, *object, 0);

	/* A forwarding address is untagged, and replaces the map of the old copy. */
	for (int i = 0; map && !(map & 7) && i < MAX_FORWARDINGS; i++) {
		*object = map + V8_HEAP_TAG;
		map = v8_read_field(heap, *object, 0);
	}
	return v8_read_map_type(heap, map);
}

uint32_t v8_read_type(const struct v8_heap *heap, uint64_t object)
{
	return v8_resolve_object(heap, &object);
}

GBytes *v8_read_bytes(const struct v8_heap *heap, uint64_t array, uint32_t header_bytes)
{
	uint64_t length = v8_read_field(heap, array, ARRAY_LENGTH);
	size_t size = (uint32_t)v8_decode_smi(length);

	if (!size || (uint32_t)length || size > MAX_ARRAY_BYTES)
		return g_bytes_new(NULL, 0);
	void *data = g_malloc(size);

	if (!read_memory(heap, array - V8_HEAP_TAG + header_bytes, data, size))
		size = 0;
	return g_bytes_new_take(data, size);
}

static uint32_t read_string_length(const struct v8_heap *heap, uint64_t string)
{
	return (uint32_t)v8_read_field(heap, string, V8_STRING_LENGTH);
}

/* A range of `string` that remains to be copied to `output_index` in the result. */
struct piece {
	uint64_t string;
	uint32_t start, count, output_index;
};

static bool copy_flat(const struct v8_heap *heap, uint64_t data, bool is_wide, struct piece piece,
		      struct v8_text *text)
{
	uint8_t *output =
		(uint8_t *)text->characters + ((size_t)piece.output_index << text->is_wide);

	if (is_wide > text->is_wide || !read_memory(heap, data + ((size_t)piece.start << is_wide),
						    output, (size_t)piece.count << is_wide))
		return false;
	for (uint32_t i = piece.count; is_wide < text->is_wide && i--;)
		((gunichar2 *)output)[i] = output[i];
	return true;
}

/* Copies a flat piece, or adds the pieces that it is made of to `pending`. */
static bool copy_piece(const struct v8_heap *heap, struct piece piece, GArray *pending,
		       struct v8_text *text)
{
	uint64_t current = piece.string;
	uint32_t type = v8_resolve_object(heap, &current);
	uint64_t first = v8_read_field(heap, current, V8_STRING_DATA);
	uint64_t second = v8_read_field(heap, current, STRING_SECOND_FIELD);
	bool is_wide = !(type & V8_STRING_ONE_BYTE);

	if (type >= V8_FIRST_NONSTRING_TYPE)
		return false;
	switch (type & V8_STRING_REPRESENTATION_MASK) {
	case V8_SEQUENTIAL:
		/* An old copy keeps its characters until its memory is reused. */
		return copy_flat(heap, piece.string - V8_HEAP_TAG + V8_STRING_DATA, is_wide, piece,
				 text);
	case V8_EXTERNAL:
		return copy_flat(heap, second, is_wide, piece, text);
	case V8_SLICED:
		piece.start += (uint32_t)v8_decode_smi(second);
		break;
	case V8_CONS: {
		uint32_t split = read_string_length(heap, first);
		uint32_t head = piece.start < split ? MIN(piece.count, split - piece.start) : 0;
		struct piece tail = {second, piece.start + head - split, piece.count - head,
				     piece.output_index + head};

		g_array_append_val(pending, tail);
		piece.count = head;
		break;
	}
	case V8_THIN:
		break;
	default:
		return false;
	}
	piece.string = first;
	g_array_append_val(pending, piece);
	return true;
}

bool v8_text_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t limit,
		  struct v8_text *text)
{
	uint32_t type = v8_read_type(heap, string), length = read_string_length(heap, string);

	*text = (struct v8_text){0};
	if (type >= V8_FIRST_NONSTRING_TYPE || start > length)
		return false;
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct piece));
	struct piece whole = {string, start, MIN(length - start, limit), 0};

	text->length = whole.count;
	text->is_wide = !(type & V8_STRING_ONE_BYTE);
	text->characters = g_malloc0(((size_t)text->length + 1) << text->is_wide);
	g_array_append_val(pending, whole);
	for (guint i = 0; i < pending->len; i++) {
		struct piece piece = g_array_index(pending, struct piece, i);

		if (i > MAX_STRING_PIECES ||
		    (piece.count && !copy_piece(heap, piece, pending, text))) {
			g_free(text->characters);
			*text = (struct v8_text){0};
			return false;
		}
	}
	return true;
}

char *v8_text_to_utf8(const struct v8_text *text, uint32_t start, uint32_t end)
{
	if (text->is_wide)
		return g_utf16_to_utf8((const gunichar2 *)text->characters + start, end - start,
				       &(glong){0}, NULL, NULL);
	GString *utf8 = g_string_sized_new(end - start);

	/* Latin-1 is the first 256 code points. */
	for (uint32_t i = start; i < end; i++)
		g_string_append_unichar(utf8, v8_text_get_character(text, i));
	return g_string_free(utf8, FALSE);
}

char *v8_read_string(const struct v8_heap *heap, uint64_t string)
{
	struct v8_text text;

	if (!v8_text_read(heap, string, 0, MAX_NAME_LENGTH, &text))
		return NULL;
	char *utf8 = v8_text_to_utf8(&text, 0, text.length);

	g_free(text.characters);
	return utf8;
}
