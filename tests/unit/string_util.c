#include "unit.h"

#include "util/string_util.h"
#include "util/units.h"
#include "report/text_layout.h"

static void test_parse_duration(void **state)
{
	static const char *const equivalent[] = {"1.5s",      " 1500 MS ", "1500000us",
						 "1500000µs", "1.5",	   "1.5s\r\n"};
	static const char *const invalid[] = {"",    "s",    "0",     "-1s",  "nan",
					      "inf", "0x10", "1 s s", "1,5s", "9000h"};
	uint64_t ns;

	for (size_t i = 0; i < G_N_ELEMENTS(equivalent); i++) {
		assert_true(parse_duration(equivalent[i], NS_PER_S, &ns));
		assert_int_equal(ns, 1500 * NS_PER_MS);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(invalid); i++)
		assert_false(parse_duration(invalid[i], NS_PER_S, &ns));
	assert_false(parse_duration("10", 0, &ns));
}

static void test_parse_size(void **state)
{
	uint64_t bytes;

	assert_true(parse_size(" 1.5 MiB", &bytes) && bytes == 3 << 19);
	assert_true(parse_size("2kb", &bytes) && bytes == 2048);
	assert_false(parse_size("2 ib", &bytes) || parse_size("-1M", &bytes) ||
		     parse_size("M", &bytes));
}

static void test_sanitized_text_is_printable_and_wraps(void **state)
{
	for (int round = 0; round < ROUNDS; round++) {
		char raw[200] = {0}, *output;
		size_t size;

		for (int i = g_random_int_range(0, sizeof(raw)); i--;)
			raw[i] = (char)g_random_int_range(1, 256);
		g_autofree char *text = sanitize_text(raw);
		struct text_layout layout = {.out = open_memstream(&output, &size), .columns = 40};

		assert_true(g_utf8_validate(text, -1, NULL));
		for (const char *cursor = text; *cursor; cursor = g_utf8_next_char(cursor))
			assert_false(g_unichar_iscntrl(g_utf8_get_char(cursor)));
		layout_printf(&layout, STYLE_PLAIN, "%s", text);
		fclose(layout.out);
		for (char *rest = output; rest;)
			assert_true(layout_get_width(strsep(&rest, "\n")) <= 40);
		free(output);
	}
}

static void test_function_name_must_match_completely(void **state)
{
	assert_true(matches_function_name("Ledger.settle", "other,SETTLE"));
	assert_false(matches_function_name("resettle", "settle"));
	assert_false(matches_function_name("settle", NULL));
}

RUN_TESTS(cmocka_unit_test(test_parse_duration), cmocka_unit_test(test_parse_size),
	  cmocka_unit_test(test_sanitized_text_is_printable_and_wraps),
	  cmocka_unit_test(test_function_name_must_match_completely))
