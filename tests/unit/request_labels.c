#include "unit.h"

#include "model/request.h"
#include "runtime/request_labels.h"

static int set_up(void **state)
{
	*state = g_memdup2(&(struct symbolizer){stack_table_new()}, sizeof(struct symbolizer));
	return 0;
}

static int tear_down(void **state)
{
	struct symbolizer *symbolizer = *state;

	g_clear_pointer(&symbolizer->requests, g_hash_table_unref);
	stack_table_free(symbolizer->stacks);
	g_free(symbolizer);
	return 0;
}

/* `fields` are in the order of enum request_field. The caller frees the result. */
static char *describe(struct symbolizer *symbolizer, const char *const *fields)
{
	struct raw_text request[REQUEST_FIELD_COUNT] = {0};

	for (int i = 0; i < REQUEST_FIELD_COUNT; i++) {
		size_t length = strlen(fields[i] ?: "");

		request[i].size = MIN(length, REQUEST_TEXT_BYTES);
		request[i].is_truncated = length > REQUEST_TEXT_BYTES;
		memcpy(request[i].bytes, fields[i] ?: "", request[i].size);
	}
	return request_format(request_labels_intern(symbolizer, request));
}

static void test_routes_and_masked_paths(void **state)
{
	static const struct {
		const char *expected, *fields[REQUEST_FIELD_COUNT];
	} cases[] = {
		{"GET /users/:name", {"GET", "/users/alice?token=x", "", "/users/:name"}},
		{"GET /tenants/:id/orders",
		 {"GET", "/tenants/42/Orders/", "/tenants/42", "/orders"}},
		{"POST /comments", {"POST", "/comments", "/comments", "/"}},
		{"GET /", {"GET", "/?a=b", "", "/"}},
		{"GET /blog/[slug]", {"GET", "/blog/hello", NULL, "/blog/[slug]"}},
		{"GET /items/{id}", {"GET", NULL, NULL, "/items/{id}"}},
		{"GET /api/items", {"GET", "/items", "/api", "/items"}},
		/* A wildcard, and a route that has passed the request on. */
		{"GET /catalog/:id", {"GET", "/catalog/7", "", "/*"}},
		{"GET /b/:id", {"GET", "/b/7", "", "/a/:name"}},
		{"GET /v2/getUser/order-items.json", {"GET", "/v2/getUser/order-items.json#top"}},
		{"GET /:id/:id/:id/:id/:id",
		 {"GET", "/7/a@example.com/a%20b/xKqWzLmN/deadbeefdeadbeefdeadbeef"}},
		{"GET /cart/:id", {"GET", "/cart/view;jsessionid=abc"}},
		{"GET /proxied", {"GET", "http://user:password@host/proxied?a"}},
		{"GET /:id", {"GET", "/\x1b[31m\xe9"}},
		{"POST /graphql (ListUsers)", {"POST", "/graphql", NULL, NULL, "ListUsers"}},
		{"the GraphQL operation Scores", {[REQUEST_OPERATION] = "Scores"}},
		{"", {"CONNECT", "host:443"}},
		{"", {"get; x", "/"}},
		{"", {NULL, "/"}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *actual = describe(*state, cases[i].fields);

		assert_string_equal(actual, cases[i].expected);
	}
}

static void test_truncated_segment_is_dropped(void **state)
{
	g_autofree char *padding = g_strnfill(REQUEST_TEXT_BYTES - strlen("/files//secr"), '7');
	g_autofree char *path = g_strdup_printf("/files/%s/secret123", padding);
	g_autofree char *query = g_strdup_printf("/files?%s%s", padding, padding);
	g_autofree char *long_path = describe(*state, (const char *[5]){"GET", path});
	g_autofree char *long_query = describe(*state, (const char *[5]){"GET", query});

	assert_string_equal(long_path, "GET /files/:id/…");
	assert_string_equal(long_query, "GET /files");
}

static void test_random_urls_keep_no_digits_or_query(void **state)
{
	for (int round = 0; round < 2000; round++) {
		static const char alphabet[] = "////ab-.?#%=7Z:\x01\xff";
		char url[40] = "/";

		for (int i = 1, length = g_random_int_range(1, sizeof(url)); i < length; i++)
			url[i] = alphabet[g_random_int_range(0, sizeof(alphabet) - 1)];
		g_autofree char *actual = describe(*state, (const char *[5]){"GET", url});

		assert_null(strpbrk(actual, "7?#%=\x01"));
		assert_true(g_utf8_validate(actual, -1, NULL));
	}
}

static void test_distinct_requests_are_bounded(void **state)
{
	for (int i = 0; i <= MAX_DISTINCT_REQUESTS; i++) {
		char url[] = {'/', 'a' + i % 26, 'a' + i / 26 % 26, 'a' + i / 26 / 26, '\0'};
		g_autofree char *actual = describe(*state, (const char *[5]){"GET", url});

		assert_string_equal(strrchr(actual, ' ') ? actual + strlen("GET ") : actual,
				    i < MAX_DISTINCT_REQUESTS ? url : "(other)");
	}
	g_autofree char *known = describe(*state, (const char *[5]){"GET", "/aaa"});

	assert_string_equal(known, "GET /aaa");
}

#define LABEL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(LABEL_TEST(test_routes_and_masked_paths), LABEL_TEST(test_truncated_segment_is_dropped),
	  LABEL_TEST(test_random_urls_keep_no_digits_or_query),
	  LABEL_TEST(test_distinct_requests_are_bounded))
