#include "unit.h"

#include "runtime/v8/js_directive.h"
#include "symbols/source_map.h"
#include "symbols/source_url.h"

/* `json` uses ' for ". */
static struct source_map *parse(const char *json, GError **error)
{
	g_autofree char *text = g_strdelimit(g_strdup(json), "'", '"');

	return source_map_parse(&(struct json_reader){text, strchr(text, '\0')}, "/srv", error);
}

/* `expected` is "file:line:column name", with " ignored" if that applies, or "" for none. */
static void assert_lookup(const char *json, uint32_t line, uint32_t column, const char *expected)
{
	struct source_map *map = parse(json, NULL);
	struct original_position original;
	g_autofree char *actual = NULL;

	assert_non_null(map);
	if (source_map_find(map, (struct text_position){line, column}, &original))
		actual = g_strdup_printf("%s:%u:%u %s%s", original.file ?: "-", original.line,
					 original.column, original.name ?: "-",
					 original.is_ignored ? " ignored" : "");
	assert_string_equal(actual ?: "", expected);
	source_map_free(map);
}

#define MAP(mappings) "{'sources': ['a.ts', null], 'names': ['f'], 'mappings': '" mappings "'}"

static void test_segments(void **state)
{
	assert_lookup(MAP("AAAA,IACEA,E;AACA"), 0, 4, "/srv/a.ts:1:2 f");
	assert_lookup(MAP("AAAA,IACEA,E;AACA"), 0, 5, "/srv/a.ts:1:2 -");
	assert_lookup(MAP("AAAA,IACEA,E;AACA"), 0, 6, "");
	assert_lookup(MAP("AAAA,IACEA,E;AACA"), 1, 9, "/srv/a.ts:2:2 -");
	assert_lookup(MAP("AAAA,IACEA,E;AACA"), 2, 0, "");
	assert_lookup(MAP("ACCCA"), 0, 0, "-:1:1 f");
	/* Columns 8, 2 and 5. */
	assert_lookup(MAP("QAAA,NACA,GACA"), 0, 4, "/srv/a.ts:1:0 -");
	assert_lookup(MAP("QAAA,NACA,GACA"), 0, 8, "/srv/a.ts:0:0 -");
	assert_lookup(MAP("AAiggggggggggggggggggAA"), 0, 0, "/srv/a.ts:1:0 -");
	assert_lookup(MAP("AA+/////DA"), 0, 0, "/srv/a.ts:2147483647:0 -");
	/* An index or a line that is out of range affects only its segment. */
	assert_lookup(MAP("AEAA,CFAAC,CADA"), 0, 0, "");
	assert_lookup(MAP("AEAA,CFAAC,CADA"), 0, 1, "/srv/a.ts:0:0 -");
	assert_lookup(MAP("AEAA,CFAAC,CADA"), 0, 2, "");
}

static void test_every_segment_of_a_long_line(void **state)
{
	enum { SEGMENT_COUNT = 200 };
	g_autoptr(GString) json = g_string_new("{'sources': ['a.ts'], 'mappings': 'AAAA");

	for (int i = 1; i < SEGMENT_COUNT; i++)
		g_string_append(json, ",EACA");
	g_string_append(json, "'}");
	for (uint32_t column = 0; column < 2 * SEGMENT_COUNT; column++) {
		g_autofree char *expected = g_strdup_printf("/srv/a.ts:%u:0 -", column / 2);

		assert_lookup(json->str, 0, column, expected);
	}
}

static void test_members(void **state)
{
	static const char *const cases[][2] = {
		{")]}' {\n" MAP("AAAAA"), "/srv/a.ts:0:0 f"},
		{"{'mappings': 'AAAA', 'sources': ['a.ts'], 'sourceRoot': 'src'}",
		 "/srv/src/a.ts:0:0 -"},
		{"{'mappings': 'AAAA', 'sources': ['a.ts'], 'sourceRoot': ''}", "/srv/a.ts:0:0 -"},
		{"{'ignoreList': [7, 0], 'mappings': 'AAAA', 'sources': ['a.ts']}",
		 "/srv/a.ts:0:0 - ignored"},
		{"{'x_google_ignoreList': [0], 'mappings': 'AAAA', 'sources': ['a.ts']}",
		 "/srv/a.ts:0:0 - ignored"},
		{"{'ignoreList': [], 'x_google_ignoreList': [0], 'mappings': 'AAAA', 'sources': "
		 "['a']}",
		 "/srv/a:0:0 -"},
		{"{'mappings': 'AAAA', 'sources': ['webpack://app/webpack/bootstrap']}",
		 "webpack/bootstrap:0:0 - ignored"},
		{"{'sourcesContent': ['\\ud800 \\' ] }'], 'x': {'y': [1e3, true, {}]}, 'mappings': "
		 "'AAAAA', 'sources': ['a\\/b'], 'names': ['\\ud83d\\ude00\\ud83d-\\udc00']}",
		 "/srv/a/b:0:0 \U0001f600\ufffd-\ufffd"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_lookup(cases[i][0], 0, 0, cases[i][1]);
}

static void test_index_map(void **state)
{
	const char *json = "{'sections': [{'offset': {'line': 0, 'column': 0}, 'map': " MAP(
		"AAAAA") "}, {'map': {'sources': ['b.ts'], 'names': ['g'], 'ignoreList': [0], "
			 "'mappings': 'CAAAA;CACA'}, 'offset': {'column': 10, 'line': 0}}]}";

	assert_lookup(json, 0, 10, "/srv/a.ts:0:0 -");
	assert_lookup(json, 0, 11, "/srv/b.ts:0:0 g ignored");
	assert_lookup(json, 1, 1, "/srv/b.ts:1:0 - ignored");
	assert_lookup("{'sections': []}", 0, 0, "");
}

static void test_malformed_maps(void **state)
{
	static const char *const cases[] = {
		"",
		"[]",
		"{'sources': []}",
		"{'mappings': ''}",
		MAP("AA"),
		MAP("AAA"),
		MAP("AAAAAA"),
		MAP("AAAg"),
		MAP("A!AA"),
		MAP("D"),
		MAP("ggggggE"),
		"{'sources': [], 'mappings': 'AAAA",
		"{'x': [[[[",
		"{'x': '\\q'}",
		"{'sections': [{}]}",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		assert_null(parse(cases[i], &error));
		assert_non_null(error);
	}
}

static void test_source_urls(void **state)
{
	static const char *const cases[][2] = {
		{"../my%20app/%5Bid%5D.ts", "/my app/[id].ts"},
		{"node_modules/%40scope/a.js", "/srv/node_modules/@scope/a.js"},
		{"100%/a%00.ts", "/srv/100%/a%00.ts"},
		{"a.vue?vue&type=script", "/srv/a.vue"},
		{"a.ts?7f3a#top", "/srv/a.ts"},
		{"c#/a.ts", "/srv/c#/a.ts"},
		{"..\\src\\a.ts", "/src/a.ts"},
		{"file:///opt/a%20b.ts?v", "/opt/a b.ts"},
		{"file://localhost/opt/a.ts", "/opt/a.ts"},
		{"https://user:SECRET@host/src/a.ts?SECRET", "src/a.ts"},
		{"webpack://app/./src/a.ts?7f3a", "src/a.ts"},
		{"webpack:///./src/a.ts", "src/a.ts"},
		{"webpack://@shop/web/./src/a.ts", "src/a.ts"},
		{"webpack://@shop/web/../node_modules/@x/y/a.js", "../node_modules/@x/y/a.js"},
		{"webpack://@shop/web/?7f3a", ""},
		{"webpack-internal:///(rsc)/./app/(shop)/page.js", "app/(shop)/page.js"},
		{"turbopack:///[project]/app/page.js", "app/page.js"},
		{"turbopack://[project]/app/page.js", "app/page.js"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = source_url_to_path(cases[i][0], "/srv");

		assert_string_equal(path ?: "", cases[i][1]);
	}
}

static void test_map_urls(void **state)
{
	static const char *const paths[][2] = {
		{"a%20b.map?v=1#x", "/srv/a b.map"},
		{"file:///opt/a.map", "/opt/a.map"},
		{"https://host/a.map", ""},
		{"%2e%2e/../a.map", ""},
	};
	static const char *const bodies[][2] = {
		{"data:application/json;charset=utf-8;base64,e30=", "{}"},
		{"data:;BASE64,e30", "{}"},
		{"data:;base64,e30%3D", "{}"},
		{"data:;base64,ew", "{"},
		{"data:;base64,eyB9", "{ }"},
		{"data:application/json,%7B%22a%22:1,%20}", "{\"a\":1, }"},
		{"data:", ""},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		g_autofree char *path = source_url_to_local_path(paths[i][0], "/srv");

		assert_string_equal(path ?: "", paths[i][1]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(bodies); i++) {
		g_autofree char *url = g_strdup(bodies[i][0]);
		size_t size;
		const char *body = source_url_decode_data(url, &size);

		assert_int_equal(size, strlen(bodies[i][1]));
		assert_memory_equal(body, bodies[i][1], size);
	}
}

static void test_directives(void **state)
{
	static const char *const cases[][2] = {
		{"f()\n//# sourceMappingURL=a.map", "a.map"},
		{"f()\n  //@\tsourceMappingURL=a.map \r\n\n\n\n\n\n\n", "a.map"},
		{"f('x');//#sourceMappingURL=file:///a.map#b", "file:///a.map#b"},
		{"//# sourceMappingURL=a\n//# sourceMappingURL=b\n//# debugId=1\n// end", "b"},
		{"(function () {\n//# sourceMappingURL=a.map\n});", "a.map"},
		{"//# sourceMappingURL=data:,{\"a\":1}", "data:,{\"a\":1}"},
		{"//# sourceMappingURL=a.map\nf()", ""},
		{"f('//# sourceMappingURL=a.map')", ""},
		{"//# sourceMappingURL=a b", ""},
		{"//# sourceURL=a.js", ""},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const char *code = cases[i][0];
		struct v8_text text = {(void *)code, (uint32_t)strlen(code)};
		g_autoptr(GArray) line_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));

		for (uint32_t offset = 0; offset <= text.length; offset++)
			if (!offset || code[offset - 1] == '\n')
				g_array_append_val(line_starts, offset);
		g_autofree char *url = js_find_directive(&text, line_starts, "sourceMappingURL");

		assert_string_equal(url ?: "", cases[i][1]);
	}
}

RUN_TESTS(cmocka_unit_test(test_segments), cmocka_unit_test(test_every_segment_of_a_long_line),
	  cmocka_unit_test(test_members), cmocka_unit_test(test_index_map),
	  cmocka_unit_test(test_malformed_maps), cmocka_unit_test(test_source_urls),
	  cmocka_unit_test(test_map_urls), cmocka_unit_test(test_directives))
