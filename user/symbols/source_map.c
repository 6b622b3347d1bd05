#include "symbols/source_map.h"

#include "symbols/source_url.h"
#include "util/error.h"

/* Bounds the lists and resolved paths, which can be many times larger than their JSON. */
enum { MAX_TABLE_BYTES = 256 << 20, ENTRY_BYTES = 64 };

struct source {
	const char *path; /* or NULL */
	bool is_ignored;
};

/* The ranges of `sources` and `names` that belong to one section of an index map. */
struct section {
	guint first_source, source_count, first_name, name_count;
};

struct source_map {
	struct segment_index *segments;
	GArray *sections, *sources;
	GPtrArray *names;
	GStringChunk *strings;
};

struct parser {
	struct json_reader *reader;
	struct source_map *map;
	const char *directory;
	GString *key, *value;
	size_t table_bytes;
	GError *error;
};

/* The members of one map object. They can come in any order. */
struct members {
	char *mappings, *source_root;
	GPtrArray *sources; /* URLs, or NULL for null */
	GArray *ignore_list, *legacy_ignore_list;
	guint first_name;
};

void source_map_free(struct source_map *map)
{
	segment_index_free(map->segments);
	g_array_unref(map->sections);
	g_array_unref(map->sources);
	g_ptr_array_unref(map->names);
	g_string_chunk_free(map->strings);
	g_free(map);
}

static void clear_members(struct members *members)
{
	g_free(members->mappings);
	g_free(members->source_root);
	g_clear_pointer(&members->sources, g_ptr_array_unref);
	g_clear_pointer(&members->ignore_list, g_array_unref);
	g_clear_pointer(&members->legacy_ignore_list, g_array_unref);
}

/* Returns false if this or an earlier entry exceeds MAX_TABLE_BYTES, or after another error. */
static bool reserve_entry(struct parser *parser, size_t text_bytes)
{
	parser->table_bytes += ENTRY_BYTES + text_bytes;
	if (!parser->error && parser->table_bytes > MAX_TABLE_BYTES)
		return fail(&parser->error, "its lists take more than %d MB",
			    MAX_TABLE_BYTES >> 20);
	return !parser->error;
}

static bool next_member(struct parser *parser)
{
	return !parser->error && json_reader_next_member(parser->reader, parser->key);
}

static bool next_element(struct parser *parser)
{
	return reserve_entry(parser, 0) && json_reader_next_element(parser->reader);
}

static bool is_key(const struct parser *parser, const char *name)
{
	return g_str_equal(parser->key->str, name);
}

static void read_string(struct parser *parser, char **result)
{
	GString *value = g_string_new(NULL);
	bool is_string = json_reader_read_string(parser->reader, value);

	g_free(*result);
	*result = g_string_free(value, !is_string);
}

/* Appends NULL for an element that is not a string. */
static void read_string_list(struct parser *parser, GPtrArray *list)
{
	for (bool is_array = json_reader_enter(parser->reader, '[');
	     is_array && next_element(parser);) {
		bool is_string = json_reader_read_string(parser->reader, parser->value);

		g_ptr_array_add(list, is_string ? g_string_chunk_insert(parser->map->strings,
									parser->value->str)
						: NULL);
	}
}

static void read_index_list(struct parser *parser, GArray **list)
{
	uint32_t index;

	*list = *list ?: g_array_new(FALSE, FALSE, sizeof(index));
	for (bool is_array = json_reader_enter(parser->reader, '[');
	     is_array && next_element(parser);)
		if (json_reader_read_index(parser->reader, &index))
			g_array_append_val(*list, index);
}

static void read_member(struct parser *parser, struct members *members)
{
	if (is_key(parser, "mappings")) {
		read_string(parser, &members->mappings);
	} else if (is_key(parser, "sourceRoot")) {
		read_string(parser, &members->source_root);
	} else if (is_key(parser, "sources")) {
		members->sources = members->sources ?: g_ptr_array_new();
		read_string_list(parser, members->sources);
	} else if (is_key(parser, "names")) {
		read_string_list(parser, parser->map->names);
	} else if (is_key(parser, "ignoreList")) {
		read_index_list(parser, &members->ignore_list);
	} else if (is_key(parser, "x_google_ignoreList")) {
		read_index_list(parser, &members->legacy_ignore_list);
	} else {
		json_reader_skip_value(parser->reader);
	}
}

static struct source resolve_source(struct parser *parser, const char *root, const char *source)
{
	if (!source || !reserve_entry(parser, strlen(root) + strlen(parser->directory)))
		return (struct source){0};
	/* tsc writes an empty sourceRoot to mean none. */
	g_autofree char *url =
		g_strconcat(root, !*root || g_str_has_suffix(root, "/") ? "" : "/", source, NULL);
	g_autofree char *path = source_url_to_path(url, parser->directory);

	if (!path)
		return (struct source){0};
	return (struct source){g_string_chunk_insert_const(parser->map->strings, path),
			       source_path_is_bundler_runtime(path)};
}

static void add_section(struct parser *parser, struct members *members, struct text_position offset)
{
	struct source_map *map = parser->map;
	const GArray *ignore_list = members->ignore_list ?: members->legacy_ignore_list;

	if (parser->error || parser->reader->has_failed)
		return;
	if (!members->mappings || !members->sources) {
		(void)fail(&parser->error, "it lacks \"mappings\" or \"sources\"");
		return;
	}
	struct section section = {map->sources->len, members->sources->len, members->first_name,
				  map->names->len - members->first_name};

	g_array_append_val(map->sections, section);
	if (!segment_index_add_section(map->segments, g_steal_pointer(&members->mappings), offset,
				       &parser->error))
		return;
	for (guint i = 0; i < section.source_count; i++) {
		struct source source = resolve_source(parser, members->source_root ?: "",
						      members->sources->pdata[i]);

		g_array_append_val(map->sources, source);
	}
	for (guint i = 0; ignore_list && i < ignore_list->len; i++) {
		uint32_t index = g_array_index(ignore_list, uint32_t, i);

		if (index < section.source_count)
			g_array_index(map->sources, struct source, section.first_source + index)
				.is_ignored = true;
	}
}

static void read_offset(struct parser *parser, struct text_position *offset)
{
	for (bool is_object = json_reader_enter(parser->reader, '{');
	     is_object && next_member(parser);) {
		if (is_key(parser, "line"))
			json_reader_read_index(parser->reader, &offset->line);
		else if (is_key(parser, "column"))
			json_reader_read_index(parser->reader, &offset->column);
		else
			json_reader_skip_value(parser->reader);
	}
}

static void read_section(struct parser *parser)
{
	struct members members = {.first_name = parser->map->names->len};
	struct text_position offset = {0};

	for (bool is_object = json_reader_enter(parser->reader, '{');
	     is_object && next_member(parser);) {
		if (is_key(parser, "offset"))
			read_offset(parser, &offset);
		else if (!is_key(parser, "map"))
			json_reader_skip_value(parser->reader);
		else if (json_reader_enter(parser->reader, '{'))
			while (next_member(parser))
				read_member(parser, &members);
	}
	add_section(parser, &members, offset);
	clear_members(&members);
}

static void read_document(struct parser *parser)
{
	struct members members = {0};
	bool is_index_map = false;

	json_reader_skip_prefix(parser->reader);
	for (bool is_object = json_reader_enter(parser->reader, '{');
	     is_object && next_member(parser);) {
		if (!is_key(parser, "sections"))
			read_member(parser, &members);
		else if (json_reader_enter(parser->reader, '['))
			for (is_index_map = true; next_element(parser);)
				read_section(parser);
	}
	if (!is_index_map)
		add_section(parser, &members, (struct text_position){0});
	clear_members(&members);
}

struct source_map *source_map_parse(struct json_reader *reader, const char *directory,
				    GError **error)
{
	struct source_map *map = g_new(struct source_map, 1);
	g_autoptr(GString) key = g_string_new(NULL);
	g_autoptr(GString) value = g_string_new(NULL);
	struct parser parser = {reader, map, directory, key, value};

	*map = (struct source_map){segment_index_new(),
				   g_array_new(FALSE, FALSE, sizeof(struct section)),
				   g_array_new(FALSE, FALSE, sizeof(struct source)),
				   g_ptr_array_new(), g_string_chunk_new(4096)};
	read_document(&parser);
	if (!parser.error && reader->has_failed)
		(void)fail(&parser.error, "it is not valid JSON");
	if (parser.error) {
		g_propagate_error(error, parser.error);
		source_map_free(map);
		return NULL;
	}
	segment_index_sort(map->segments);
	return map;
}

bool source_map_find(const struct source_map *map, struct text_position position,
		     struct original_position *original)
{
	size_t count = segment_index_count_up_to(map->segments, position);

	if (!count)
		return false;
	struct segment segment = segment_index_get(map->segments, count - 1);
	struct section section = g_array_index(map->sections, struct section, segment.section);

	/* A segment ends with its line: a compiler leaves the lines of its helpers empty. */
	if (segment.generated.line != position.line ||
	    (guint)segment.source >= section.source_count || segment.line < 0 || segment.column < 0)
		return false;
	struct source source =
		g_array_index(map->sources, struct source, section.first_source + segment.source);

	*original = (struct original_position){source.path, (uint32_t)segment.line,
					       (uint32_t)segment.column, NULL, source.is_ignored};
	if ((guint)segment.name < section.name_count && segment.generated.column == position.column)
		original->name = map->names->pdata[section.first_name + segment.name];
	return true;
}

const struct segment_index *source_map_get_segments(const struct source_map *map)
{
	return map->segments;
}
