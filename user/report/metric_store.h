/* Series of metrics, and their text exposition. The store has no lock of its own. */
#pragma once

#include "model/histogram.h"

#include <glib.h>

enum metric_type {
	METRIC_COUNTER,
	METRIC_HISTOGRAM,
	METRIC_GAUGE,
	METRIC_AVERAGE, /* a gauge that is averaged over one window's length */
};

struct metric_family {
	const char *name;
	enum metric_type type;
	const char *help;
	guint max_series_count; /* or 0 */
};

enum { METRIC_BUCKET_COUNT = 12 };

struct metric_value {
	double sum; /* the only field in use, except in a histogram */
	uint64_t counts[METRIC_BUCKET_COUNT];
};

/* An update either sets `window`, or adds an increase of a counter directly to `exported`. */
struct metric_series {
	struct metric_value exported;
	struct metric_value window; /* since the window began; each update starts from 0 */

	/* Private. */
	struct metric_value counted; /* the part of `window` that `exported` includes */
	double previous_average;     /* NAN in the first window */
	char *group;
	uint64_t created_serial, updated_ns;
};

/* The series of `families[0]` define the groups: the other series of a group expire with it. */
struct metric_store *metric_store_new(const struct metric_family *families, guint family_count);
void metric_store_free(struct metric_store *store);

void metric_store_begin_update(struct metric_store *store, uint64_t now_ns);
bool metric_store_contains(const struct metric_store *store, guint family, const char *labels);
/* Whether the series exists, or `max_series_count` allows it. */
bool metric_store_can_add(const struct metric_store *store, guint family, const char *labels);
/* Creates the series if it is new. `group` is the labels of its group, and a prefix of `labels`. */
struct metric_series *metric_store_get_series(struct metric_store *store, guint family,
					      const char *group, const char *labels);
/* `elapsed_share` is the part of the window that has passed. At 1, the next window begins. */
void metric_store_end_update(struct metric_store *store, double elapsed_share);

/* Returns the text for a scrape by `client`, which is any string that identifies the scraper. */
GBytes *metric_store_render(struct metric_store *store, const char *client, uint64_t now_ns);

void metric_value_add_histogram(struct metric_value *value, const struct histogram *histogram);
