#include "report/metric_store.h"

#include "util/units.h"

#include <math.h>

#define EXPIRY_NS (600 * NS_PER_S)
enum { MAX_CLIENTS = 256 };

static const double bounds_s[METRIC_BUCKET_COUNT - 1] = {0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03,
							 0.1,	 0.3,	 1,	3,     10};

static const char *const type_names[] = {[METRIC_COUNTER] = "counter",
					 [METRIC_HISTOGRAM] = "histogram",
					 [METRIC_GAUGE] = "gauge",
					 [METRIC_AVERAGE] = "gauge"};

struct scrape {
	uint64_t serial; /* of the update that it returned */
	uint64_t at_ns;
};

struct metric_store {
	const struct metric_family *families;
	GPtrArray *tables;   /* for each family, its struct metric_series by their labels */
	GHashTable *scrapes; /* the latest struct scrape of each client */
	uint64_t serial, now_ns;
};

static void free_series(void *data)
{
	struct metric_series *series = data;

	g_free(series->group);
	g_free(series);
}

struct metric_store *metric_store_new(const struct metric_family *families, guint family_count)
{
	struct metric_store store = {
		families, g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};

	while (store.tables->len < family_count)
		g_ptr_array_add(store.tables, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								    free_series));
	return g_memdup2(&store, sizeof(store));
}

void metric_store_free(struct metric_store *store)
{
	g_ptr_array_unref(store->tables);
	g_hash_table_unref(store->scrapes);
	g_free(store);
}

static bool is_full(const struct metric_store *store, guint family)
{
	guint max_count = store->families[family].max_series_count;

	return max_count && g_hash_table_size(store->tables->pdata[family]) >= max_count;
}

static gboolean has_scrape_expired(void *client, void *scrape, void *store)
{
	return ((struct scrape *)scrape)->at_ns + EXPIRY_NS <
	       ((struct metric_store *)store)->now_ns;
}

/* An idle series lasts as long as its group, unless its family is full. */
void metric_store_begin_update(struct metric_store *store, uint64_t now_ns)
{
	store->serial++;
	store->now_ns = now_ns;
	g_hash_table_foreach_remove(store->scrapes, has_scrape_expired, store);
	for (guint family = 0; family < store->tables->len; family++) {
		bool keeps_idle_series = family && !is_full(store, family);
		struct metric_series *series;
		GHashTableIter iterator;

		g_hash_table_iter_init(&iterator, store->tables->pdata[family]);
		while (g_hash_table_iter_next(&iterator, NULL, (void **)&series)) {
			series->window = (struct metric_value){0};
			if (series->updated_ns + EXPIRY_NS < now_ns &&
			    !(keeps_idle_series && metric_store_contains(store, 0, series->group)))
				g_hash_table_iter_remove(&iterator);
		}
	}
}

bool metric_store_contains(const struct metric_store *store, guint family, const char *labels)
{
	return g_hash_table_contains(store->tables->pdata[family], labels);
}

bool metric_store_can_add(const struct metric_store *store, guint family, const char *labels)
{
	return !is_full(store, family) || metric_store_contains(store, family, labels);
}

struct metric_series *metric_store_get_series(struct metric_store *store, guint family,
					      const char *group, const char *labels)
{
	struct metric_series *series = g_hash_table_lookup(store->tables->pdata[family], labels);

	if (!series) {
		series = g_new(struct metric_series, 1);
		*series = (struct metric_series){.previous_average = NAN,
						 .group = g_strdup(group),
						 .created_serial = store->serial};
		g_hash_table_insert(store->tables->pdata[family], g_strdup(labels), series);
	}
	series->updated_ns = store->now_ns;
	return series;
}

/* Prometheus would take any decrease for a reset, so only a new maximum of `window` counts. */
static void count_increase(struct metric_series *series)
{
	struct metric_value *counted = &series->counted;

	series->exported.sum += MAX(series->window.sum - counted->sum, 0);
	counted->sum = MAX(counted->sum, series->window.sum);
	for (int i = 0; i < METRIC_BUCKET_COUNT; i++) {
		uint64_t increase =
			subtract_saturating(series->window.counts[i], counted->counts[i]);

		series->exported.counts[i] += increase;
		counted->counts[i] += increase;
	}
}

static void export_window(struct metric_series *series, enum metric_type type, double elapsed_share)
{
	if (type == METRIC_COUNTER || type == METRIC_HISTOGRAM)
		count_increase(series);
	else if (type == METRIC_GAUGE || isnan(series->previous_average))
		series->exported.sum = series->window.sum;
	else
		series->exported.sum = elapsed_share * series->window.sum +
				       (1 - elapsed_share) * series->previous_average;
	if (elapsed_share < 1)
		return;
	series->counted = (struct metric_value){0};
	series->previous_average = series->window.sum;
}

void metric_store_end_update(struct metric_store *store, double elapsed_share)
{
	for (guint family = 0; family < store->tables->len; family++) {
		struct metric_series *series;
		GHashTableIter iterator;

		g_hash_table_iter_init(&iterator, store->tables->pdata[family]);
		while (g_hash_table_iter_next(&iterator, NULL, (void **)&series))
			export_window(series, store->families[family].type, elapsed_share);
	}
}

void metric_value_add_histogram(struct metric_value *value, const struct histogram *histogram)
{
	for (guint i = 0, bound = 0; i < histogram->bucket_count; i++) {
		uint64_t midpoint_ns = histogram_get_midpoint_ns(histogram->buckets[i].index);

		while (bound < G_N_ELEMENTS(bounds_s) &&
		       compute_ratio(midpoint_ns, NS_PER_S) > bounds_s[bound])
			bound++;
		value->counts[bound] += histogram->buckets[i].count;
	}
	value->sum += compute_ratio(histogram->total_ns, NS_PER_S);
}

static void append_histogram(GString *text, const char *name, const char *labels,
			     const struct metric_value *value)
{
	uint64_t count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(bounds_s); i++)
		g_string_append_printf(text,
				       "looplat_%s_bucket{%s,le=\"%g\"} %" G_GUINT64_FORMAT "\n",
				       name, labels, bounds_s[i], count += value->counts[i]);
	count += value->counts[G_N_ELEMENTS(bounds_s)];
	g_string_append_printf(text, "looplat_%s_bucket{%s,le=\"+Inf\"} %" G_GUINT64_FORMAT "\n",
			       name, labels, count);
	g_string_append_printf(text, "looplat_%s_count{%s} %" G_GUINT64_FORMAT "\n", name, labels,
			       count);
	g_string_append_printf(text, "looplat_%s_sum{%s} %.9f\n", name, labels, value->sum);
}

/* rate() and increase() ignore a series' first sample. So a counter or histogram that was created
 * after the client's previous scrape, at `scraped_serial`, is 0 in this one. */
static void append_family(GString *text, const struct metric_family *family, GHashTable *table,
			  uint64_t scraped_serial)
{
	static const struct metric_value zero;
	bool is_cumulative = family->type == METRIC_COUNTER || family->type == METRIC_HISTOGRAM;
	const struct metric_series *series;
	const char *labels;
	GHashTableIter iterator;

	g_string_append_printf(text, "# HELP looplat_%s %s\n# TYPE looplat_%s %s\n", family->name,
			       family->help, family->name, type_names[family->type]);
	g_hash_table_iter_init(&iterator, table);
	while (g_hash_table_iter_next(&iterator, (void **)&labels, (void **)&series)) {
		bool is_new = is_cumulative && series->created_serial > scraped_serial;
		const struct metric_value *value = is_new ? &zero : &series->exported;

		if (family->type == METRIC_HISTOGRAM)
			append_histogram(text, family->name, labels, value);
		else
			g_string_append_printf(text, "looplat_%s{%s} %.15g\n", family->name, labels,
					       value->sum);
	}
}

/* Returns the serial of the client's previous scrape. An unknown client may have stored samples
 * under another name, and must not observe a reset, so no series is new to it. */
static uint64_t record_scrape(struct metric_store *store, const char *client, uint64_t now_ns)
{
	struct scrape *previous = g_hash_table_lookup(store->scrapes, client);
	struct scrape scrape = {store->serial, now_ns};
	uint64_t serial = previous ? previous->serial : store->serial;

	if (previous || g_hash_table_size(store->scrapes) < MAX_CLIENTS)
		g_hash_table_insert(store->scrapes, g_strdup(client),
				    g_memdup2(&scrape, sizeof(scrape)));
	return serial;
}

GBytes *metric_store_render(struct metric_store *store, const char *client, uint64_t now_ns)
{
	uint64_t scraped_serial = record_scrape(store, client, now_ns);
	GString *text = g_string_new(NULL);

	for (guint family = 0; family < store->tables->len; family++)
		append_family(text, &store->families[family], store->tables->pdata[family],
			      scraped_serial);
	g_string_append_printf(text,
			       "# HELP looplat_data_age_seconds Time since the other metrics were "
			       "updated.\n# TYPE looplat_data_age_seconds gauge\n"
			       "looplat_data_age_seconds %.3f\n",
			       compute_ratio(subtract_saturating(now_ns, store->now_ns), NS_PER_S));
	return g_string_free_to_bytes(text);
}
