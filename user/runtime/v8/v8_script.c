#include "runtime/v8/v8_script.h"

#include "runtime/v8/js_directive.h"
#include "symbols/source_url.h"
#include "symbols/target_file.h"
#include "util/url.h"

enum { SCRIPT_NAME = 16, SCRIPT_LINE_OFFSET = 24, SCRIPT_EVAL_FROM = 72 };
enum { MAX_SOURCE_LENGTH = 128 << 20, MAX_NESTED_EVALS = 4, MIN_MINIFIED_LINE_LENGTH = 250 };

enum origin v8_get_origin(const char *file)
{
	bool is_package = strstr(file, "/node_modules/") || g_str_has_prefix(file, "node_modules/");

	if (g_str_has_prefix(file, "node:"))
		return ORIGIN_RUNTIME;
	return is_package ? ORIGIN_LIBRARY : ORIGIN_APP;
}

static char *read_file_name(const struct v8_heap *heap, uint64_t script)
{
	g_autofree char *name = v8_read_string(heap, v8_read_field(heap, script, SCRIPT_NAME));

	if (!name || !*name)
		return NULL;
	char *location = redact_location(name);
	char *path = g_str_has_prefix(location, "file://")
			     ? g_filename_from_uri(location, NULL, NULL)
			     : NULL;

	if (path)
		g_free(location);
	return path ?: location;
}

/* Attributes code from eval() to the script that evaluated it, which is often a library. */
static void set_file_and_origin(struct v8_script *result, const struct v8_heap *heap,
				uint64_t script)
{
	const struct v8_unwind_layout *layout = &heap->layout->unwind;

	for (int depth = 0; depth < MAX_NESTED_EVALS; depth++) {
		g_autofree char *file = read_file_name(heap, script);

		if (file) {
			result->origin = v8_get_origin(file);
			result->file =
				depth ? g_strconcat(file, EVAL_SUFFIX, NULL) : g_strdup(file);
			return;
		}
		uint64_t shared = v8_read_field(heap, script, SCRIPT_EVAL_FROM);

		if (v8_read_type(heap, shared) != layout->type_shared)
			break;
		script = v8_read_field(heap, shared, layout->shared_script);
	}
	result->file = g_strdup("(eval)");
	result->origin = ORIGIN_APP;
}

/* A sourceURL comment names a script that was evaluated without a file name. */
static void apply_source_url(struct v8_script *script, const struct v8_text *source)
{
	bool is_unnamed = g_str_has_suffix(script->file, "(eval)") ||
			  g_str_equal(script->file, "evalmachine.<anonymous>");
	g_autofree char *url =
		is_unnamed ? js_find_directive(source, script->code.line_starts, "sourceURL")
			   : NULL;
	char *path = url ? source_url_to_path(url, NULL) : NULL;

	if (!path)
		return;
	g_free(script->file);
	script->file = path;
	/* A label such as lodash.templateSources[0] says nothing about whose code it is. */
	if (strchr(url, '/'))
		script->origin = v8_get_origin(path);
}

static void find_lines(GArray *line_starts, const struct v8_text *source)
{
	g_array_append_vals(line_starts, &(uint32_t){0}, 1);
	for (uint32_t next = 1; next <= source->length; next++) {
		gunichar2 character = v8_text_get_character(source, next - 1);

		/* The text ends in an extra NUL, so `next` can always be read. */
		if (character == '\n' ||
		    (character == '\r' && v8_text_get_character(source, next) != '\n') ||
		    character == 0x2028 || character == 0x2029)
			g_array_append_val(line_starts, next);
	}
}

static void find_words(struct generated_code *code, const struct v8_text *source)
{
	code->word_bits = g_malloc0(source->length / 8 + 1);
	for (uint32_t offset = 0; offset < source->length; offset++)
		code->word_bits[offset / 8] |=
			js_is_identifier_part(v8_text_get_character(source, offset)) << offset % 8;
}

/* Returns the number of code units at the start of `source` that equal the UTF-8 text in `file`. */
static uint32_t count_common_prefix(const struct v8_text *source, GBytes *file)
{
	size_t size;
	const char *cursor = g_bytes_get_data(file, &size) ?: "", *end = cursor + size;
	uint32_t offset = 0;

	for (; cursor < end && offset < source->length; cursor = g_utf8_next_char(cursor)) {
		gunichar character = g_utf8_get_char_validated(cursor, end - cursor);
		gunichar unit = v8_text_get_character(source, offset);
		bool is_pair = (unit & 0xfc00) == 0xd800;

		if (is_pair)
			unit = 0x10000 + ((unit & 0x3ff) << 10 |
					  (v8_text_get_character(source, offset + 1) & 0x3ff));
		/* A loader can remove the byte order mark. */
		if (character == unit)
			offset += 1 + is_pair;
		else if (offset || character != 0xfeff)
			break;
	}
	return offset;
}

/* A deploy replaces a script's file together with its map, while the process runs the old code. */
static uint32_t find_unchanged_length(const struct v8_script *script, const struct v8_text *source)
{
	g_autoptr(GBytes) file = target_file_read_if_newer_than_process(script->pid, script->file,
									MAX_SOURCE_LENGTH);

	return file ? count_common_prefix(source, file) : source->length;
}

/* Takes the URL from the source in memory, because the file may have changed. */
static void load_source_map(struct v8_script *script, const struct v8_text *source)
{
	g_autofree char *url =
		js_find_directive(source, script->code.line_starts, "sourceMappingURL");

	if (!url)
		return;
	g_autofree char *directory =
		g_path_is_absolute(script->file) ? g_path_get_dirname(script->file) : g_strdup("/");
	g_autoptr(GError) error = NULL;
	bool is_inline = source_url_is_data(url);

	script->shared_map = source_map_cache_acquire(script->symbolizer->source_maps, script->pid,
						      url, directory, &error);
	script->map = script->shared_map ? script->shared_map->map : NULL;
	if (script->map) {
		find_words(&script->code, source);
		script->unchanged_length =
			is_inline ? source->length : find_unchanged_length(script, source);
		return;
	}
	script->has_note = true;
	symbolizer_emit_note(script->symbolizer, script->pid,
			     "The source map of %s is not used (%s), so its positions are those of "
			     "the generated code.",
			     script->file,
			     (script->shared_map ? script->shared_map->error : error)->message);
}

struct v8_script *v8_script_read(const struct v8_heap *heap, uint64_t script,
				 const struct symbolizer *symbolizer, uint32_t pid)
{
	uint64_t id = v8_read_field(heap, script, V8_SCRIPT_ID);
	uint64_t string = v8_read_field(heap, script, V8_SCRIPT_SOURCE);
	uint32_t string_type = v8_read_type(heap, string);
	uint64_t name = v8_read_field(heap, script, SCRIPT_NAME);
	struct v8_script *result = g_new0(struct v8_script, 1);
	struct v8_text source;

	result->symbolizer = symbolizer;
	result->pid = pid;
	set_file_and_origin(result, heap, script);
	result->first_line = v8_decode_smi(v8_read_field(heap, script, SCRIPT_LINE_OFFSET));
	result->code.line_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	if (v8_text_read(heap, string, 0, MAX_SOURCE_LENGTH, &source))
		find_lines(result->code.line_starts, &source);
	result->code.length = source.length;
	apply_source_url(result, &source);

	v8_heap_invalidate_cache(heap);
	if (v8_read_type(heap, script) != heap->layout->unwind.type_script ||
	    v8_read_type(heap, string) != string_type ||
	    v8_read_field(heap, script, V8_SCRIPT_ID) != id ||
	    v8_read_field(heap, script, SCRIPT_NAME) != name ||
	    v8_read_field(heap, script, V8_SCRIPT_SOURCE) != string)
		g_clear_pointer(&result, v8_script_free);
	/* Skip a package's source map by default: it can be large, and maps only library code. */
	else if (result->origin == ORIGIN_APP ||
		 (symbolizer->loads_package_source_maps && result->origin == ORIGIN_LIBRARY))
		load_source_map(result, &source);
	g_free(source.characters);
	return result;
}

void v8_script_free(struct v8_script *script)
{
	g_clear_pointer(&script->shared_map, source_map_cache_release);
	g_array_unref(script->code.line_starts);
	g_free(script->code.word_bits);
	g_free(script->file);
	g_free(script);
}

const struct source_map *v8_script_validate_map(struct v8_script *script, uint32_t start,
						uint32_t end)
{
	if (!script->map ||
	    (end <= script->unchanged_length &&
	     generated_code_matches(&script->code, source_map_get_segments(script->map), start,
				    end)))
		return script->map;
	if (!script->has_note)
		symbolizer_emit_note(
			script->symbolizer, script->pid,
			"The source map of %s does not match some functions, which keep "
			"their generated names and positions. It may be for another "
			"version of the code.",
			script->file);
	script->has_note = true;
	return NULL;
}

bool v8_script_check_minified(struct v8_script *script, uint32_t offset)
{
	const struct generated_code *code = &script->code;

	if (script->origin != ORIGIN_APP || !code->length ||
	    generated_code_get_line_length(code, generated_code_get_position(code, offset).line) <
		    MIN_MINIFIED_LINE_LENGTH)
		return false;
	/* The text names no script, so that the report has it once. */
	if (!script->has_note)
		symbolizer_emit_note(
			script->symbolizer, script->pid,
			"Minified code has no source map, so its functions are shown as "
			"name:line:column. To get the original names, deploy a build "
			"with maps: --sourcemap for esbuild, devtool: 'source-map' for "
			"webpack, experimental.serverSourceMaps for Next.js.");
	script->has_note = true;
	return true;
}

struct v8_source_location v8_script_get_location(const struct v8_script *script,
						 const struct source_map *map, int32_t offset)
{
	struct original_position original;

	if (offset < 0 || !script->code.line_starts->len)
		return (struct v8_source_location){.file = script->file};
	struct text_position position =
		generated_code_get_position(&script->code, (uint32_t)offset);

	if (map && source_map_find(map, position, &original) && original.file)
		return (struct v8_source_location){original.file, original.line + 1,
						   original.column + 1, original.name,
						   original.is_ignored};
	return (struct v8_source_location){script->file,
					   position.line + 1 + (uint32_t)script->first_line,
					   position.column + 1};
}
