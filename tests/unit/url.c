#include "unit.h"

#include "model/stack_table.h"
#include "util/string_util.h"

static void assert_file_name(const char *file, const char *expected)
{
	struct stack_table *stacks = stack_table_new();
	const struct function *function = stack_table_intern_function(
		stacks, &(struct function){.name = "f", .file = file, .module = file});

	assert_string_equal(function->file, expected);
	assert_string_equal(function->module, expected);
	stack_table_free(stacks);
}

static void test_file_names_lose_secrets(void **state)
{
	static const char *const cases[][2] = {
		{"https://user:SECRET@host/a.js?token=SECRET#SECRET", "https://host/a.js"},
		{"https://SECRET@host:8080/a.js#SECRET", "https://host:8080/a.js"},
		{"https://user:SE@CR ET@host/a.js?SE CRET (eval)", "https://host/a.js (eval)"},
		{"https://user:SE/CR?E#T@host/a.js", "https://host/a.js"},
		{"https://user:SECRE", "https://"},
		{"https://host?mail=a@SECRET", "https://host"},
		{"https://proxy/https://user:SECRET@host/a.js", "https://proxy/https://host/a.js"},
		{"blob:https://user:SECRET@host/1", "blob:https://host/1"},
		{"//user:SECRET@host/a.js", "//host/a.js"},
		{"src/a.ts?v&token=SECRET", "src/a.ts"},
		{"/srv/a.py#token=SECRET", "/srv/a.py"},
		{"data:text/javascript,SECRET", "(data: URL)"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_file_name(cases[i][0], cases[i][1]);
}

static void test_other_file_names_are_unchanged(void **state)
{
	static const char *const files[] = {
		"/srv/c#/what?/a=b.js",	       "/srv/a?.js",
		"/srv/user:1@host/a.js",       "node:internal/fs/promises",
		"https://host/pkg@1.2/a.js",   "http://host:8080/@scope/a.js",
		"http://[::1]:80/@scope/a.js", "<frozen importlib._bootstrap>",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		assert_file_name(files[i], files[i]);
}

static void test_free_text_keeps_everything_but_secrets(void **state)
{
	static const char *const cases[][2] = {
		{"Is a://u:SECRET@h/x?SECRET used, or b://h#SECRET here? Ask a@b #1",
		 "Is a://h/x used, or b://h here? Ask a@b #1"},
		{"RegExp /^[a-z://]+@(x)?#$/ (compiled)", "RegExp /^[a-z://]+@(x)?#$/ (compiled)"},
		{"Parser.#read", "Parser.#read"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text = sanitize_text(cases[i][0]);

		assert_string_equal(text, cases[i][1]);
	}
}

RUN_TESTS(cmocka_unit_test(test_file_names_lose_secrets),
	  cmocka_unit_test(test_other_file_names_are_unchanged),
	  cmocka_unit_test(test_free_text_keeps_everything_but_secrets))
