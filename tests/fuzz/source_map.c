/* Parses the input as a source map, looks up positions in it, and validates it against code. */
#include "symbols/generated_code.h"
#include "symbols/source_map.h"
#include "symbols/source_url.h"

enum { LINE_LENGTH = 32, CODE_LENGTH = 8 * LINE_LENGTH };

static void use_map(const struct source_map *map)
{
	g_autoptr(GArray) line_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	uint8_t word_bits[CODE_LENGTH / 8 + 1] = {0x7e, 0x33};
	struct generated_code code = {line_starts, CODE_LENGTH, word_bits};
	struct original_position original;

	for (uint32_t offset = 0; offset < CODE_LENGTH; offset += LINE_LENGTH)
		g_array_append_val(line_starts, offset);
	for (uint32_t offset = 0; offset < CODE_LENGTH; offset++)
		if (source_map_find(map, generated_code_get_position(&code, offset), &original))
			g_free(g_strconcat(original.file ?: "", original.name, NULL));
	generated_code_matches(&code, source_map_get_segments(map), 1, CODE_LENGTH);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	struct source_map *map =
		source_map_parse(&(struct json_reader){text, text + size}, "/srv", NULL);
	g_autofree char *url = g_strndup(text, size);

	if (map) {
		use_map(map);
		source_map_free(map);
	}
	g_free(source_url_to_path(url, NULL));
	g_free(source_url_to_local_path(url, "/srv"));
	if (source_url_is_data(url))
		source_url_decode_data(url, &size);
	return 0;
}
