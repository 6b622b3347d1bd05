#include "unit.h"

#include "report/metric_store.h"
#include "util/units.h"

#include <math.h>

enum { GROUPS, STALLS, FAMILY_COUNT, CLIENT_COUNT = 3, SERIES_COUNT = 8 };

static const struct metric_family families[FAMILY_COUNT] = {
	{"loops", METRIC_GAUGE, "Loops."},
	{"stalls_total", METRIC_COUNTER, "Stalls.", SERIES_COUNT},
};

static struct metric_series *get_stall_series(struct metric_store *store, int index)
{
	g_autofree char *labels = g_strdup_printf("g=\"a\",i=\"%d\"", index);

	return metric_store_get_series(store, STALLS, "g=\"a\"", labels);
}

static char *scrape(struct metric_store *store, int client, uint64_t now_ns)
{
	g_autofree char *name = g_strdup_printf("client %d", client);
	g_autoptr(GBytes) page = metric_store_render(store, name, now_ns);

	return g_strndup(g_bytes_get_data(page, NULL), g_bytes_get_size(page));
}

/* Returns NAN if the series is absent. */
static double parse_value(const char *page, int index)
{
	g_autofree char *suffix = g_strdup_printf("i=\"%d\"} ", index);
	const char *match = strstr(page, suffix);

	return match ? g_ascii_strtod(match + strlen(suffix), NULL) : NAN;
}

static void begin_update_with_group(struct metric_store *store, uint64_t now_ns)
{
	metric_store_begin_update(store, now_ns);
	metric_store_get_series(store, GROUPS, "g=\"a\"", "g=\"a\"");
}

/* Asserts that each series starts at 0 and never decreases. `values` is the previous scrape. */
static void check_scrape(struct metric_store *store, int client, uint64_t now_ns, double *values)
{
	g_autofree char *page = scrape(store, client, now_ns);

	for (int i = 0; i < SERIES_COUNT; i++) {
		double value = parse_value(page, i);

		assert_true(isnan(values[i]) ? isnan(value) || value == 0 : value >= values[i]);
		values[i] = value;
	}
}

static void check_random_schedule(void)
{
	struct metric_store *store = metric_store_new(families, FAMILY_COUNT);
	double totals[SERIES_COUNT] = {0}, window[SERIES_COUNT] = {0};
	double values[CLIENT_COUNT][SERIES_COUNT];
	uint64_t now_ns = 0;

	for (int client = 0; client < CLIENT_COUNT; client++) {
		g_free(scrape(store, client, now_ns));
		for (int i = 0; i < SERIES_COUNT; i++)
			values[client][i] = NAN;
	}
	for (; now_ns < 60 * NS_PER_S; now_ns += NS_PER_S) {
		int index = g_random_int_range(0, SERIES_COUNT);
		bool ends_window = !g_random_int_range(0, 5);

		window[index]++;
		totals[index]++;
		begin_update_with_group(store, now_ns);
		for (int i = 0; i < SERIES_COUNT; i++)
			if (window[i] > 0)
				get_stall_series(store, i)->window.sum = window[i];
		metric_store_end_update(store, ends_window ? 1 : 0.5);
		if (ends_window)
			memset(window, 0, sizeof(window));
		for (int client = 0; client < CLIENT_COUNT; client++)
			if (!g_random_int_range(0, 1 + 10 * client))
				check_scrape(store, client, now_ns, values[client]);
	}
	for (int client = 0; client < CLIENT_COUNT; client++) {
		check_scrape(store, client, now_ns, values[client]);
		check_scrape(store, client, now_ns, values[client]);
		for (int i = 0; i < SERIES_COUNT; i++)
			assert_true(totals[i] > 0 ? values[client][i] == totals[i]
						  : isnan(values[client][i]));
	}
	metric_store_free(store);
}

static void test_every_client_observes_the_whole_increase_of_every_series(void **state)
{
	for (int round = 0; round < ROUNDS / 20; round++)
		check_random_schedule();
}

static void test_idle_series_lasts_with_its_group_unless_the_family_is_full(void **state)
{
	const uint64_t hour_ns = 3600 * NS_PER_S;
	const char *labels = "g=\"a\",i=\"0\"";
	struct metric_store *store = metric_store_new(families, FAMILY_COUNT);
	uint64_t now_ns = 0;

	begin_update_with_group(store, now_ns);
	get_stall_series(store, 0);
	while (now_ns < 2 * hour_ns)
		begin_update_with_group(store, now_ns += NS_PER_S);
	assert_true(metric_store_contains(store, STALLS, labels));
	for (int i = 1; i < SERIES_COUNT; i++)
		get_stall_series(store, i);
	assert_false(metric_store_can_add(store, STALLS, "new"));
	begin_update_with_group(store, now_ns + NS_PER_S);
	assert_false(metric_store_contains(store, STALLS, labels));
	assert_true(metric_store_contains(store, STALLS, "g=\"a\",i=\"1\""));
	metric_store_begin_update(store, now_ns + hour_ns);
	assert_false(metric_store_contains(store, STALLS, "g=\"a\",i=\"1\""));
	metric_store_free(store);
}

RUN_TESTS(cmocka_unit_test(test_every_client_observes_the_whole_increase_of_every_series),
	  cmocka_unit_test(test_idle_series_lasts_with_its_group_unless_the_family_is_full))
