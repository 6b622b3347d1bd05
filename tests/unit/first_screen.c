#include "scenario.h"

#include "report/format_util.h"
#include "report/formats.h"

#define DEEP_PACKAGE "@scope/renderer/dist/compiled/server/production/render-to-stream.js#"

static GStrv write_report_lines(struct scenario *scenario)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	text_write_report(out, analyze(scenario, 2));
	fclose(out);
	GStrv lines = g_strsplit(text, "\n", -1);

	free(text);
	return lines;
}

static guint count_matches(GStrv lines, guint line_limit, const char *text)
{
	guint count = 0;

	for (guint i = 0; i < line_limit && lines[i]; i++)
		count += strstr(lines[i], text) != NULL;
	return count;
}

static void test_three_hotspots_fit_24_lines(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, 1,
		  {"route;handle;computeChecksumOfTheWholeCatalog;#round", 300, .queued_ms = 30});
	ADD_TURNS(scenario, 4, 1,
		  {DEEP_PACKAGE "flushCompletedQueuesOfTheRequest;" DEEP_PACKAGE "escapeText", 200,
		   .queued_ms = 30});
	ADD_TURNS(scenario, 4, 1, {"serve;render;formatPrice;#NumberFormat", 100, .queued_ms = 30});
	ADD_TURNS(scenario, 4, 1, {"fourth", 20});
	g_auto(GStrv) lines = write_report_lines(scenario);

	assert_int_equal(count_matches(lines, 24, "OFFLOAD"), 3);
	assert_int_equal(count_matches(lines, 24, "move it to a Worker"), 1);
	assert_int_equal(count_matches(lines, 24, "@scope/renderer/…/render-to-stream.js"), 1);
	assert_int_equal(count_matches(lines, 24, "100% escapeText"), 1);
	assert_int_equal(count_matches(lines, 24, "100% NumberFormat"), 1);
	assert_int_equal(count_matches(lines, 24, "reuse the result."), 1);
	assert_int_equal(count_matches(lines, G_MAXUINT, "offload line"), 1);
}

static void test_one_hotspot_is_not_abridged(void **state)
{
	g_autoptr(scenario_t) scenario = new_scenario();

	ADD_TURNS(scenario, 4, 1, {"handle;hash", 300, .queued_ms = 30});
	g_auto(GStrv) lines = write_report_lines(scenario);

	assert_int_equal(count_matches(lines, 24, "from handle"), 1);
	assert_int_equal(count_matches(lines, 24, "waiting for a CPU 9%"), 1);
	assert_int_equal(count_matches(lines, 24, "Assumed pure"), 1);
}

static void test_short_location_keeps_package_and_file(void **state)
{
	static const struct {
		const char *file;
		int columns;
		const char *expected;
	} cases[] = {
		{"/app/node_modules/ajv/dist/core.js", 40, "node_modules/ajv/dist/core.js:7"},
		{"/app/node_modules/ajv/dist/core.js", 18, "ajv/dist/core.js:7"},
		{"/app/node_modules/ajv/dist/core.js", 17, "ajv/…/core.js:7"},
		{"/app/node_modules/ajv/dist/compilation.js", 14, "ajv/…tion.js:7"},
		{"/env/lib/python3.12/site-packages/fastapi/routing.py", 30,
		 "fastapi/routing.py:7"},
		{"/srv/shop/src/routes/cart.js", 20, "…/routes/cart.js:7"},
	};
	struct thread_state thread = {.identity.directory = "/app"};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *location =
			format_short_location(&thread, cases[i].file, 7, cases[i].columns);

		assert_string_equal(location, cases[i].expected);
	}
}

RUN_TESTS(cmocka_unit_test(test_three_hotspots_fit_24_lines),
	  cmocka_unit_test(test_one_hotspot_is_not_abridged),
	  cmocka_unit_test(test_short_location_keeps_package_and_file))
