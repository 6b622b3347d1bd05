/* The lines that describe a hotspot below its summary. The text report, `top` and the HTML page all
 * show these. */
#pragma once

#include "analysis/result.h"
#include "report/text_layout.h"

/* In order of display. */
enum fact_kind {
	FACT_REQUEST,
	FACT_CALLERS,
	FACT_EVIDENCE,
	FACT_BREAKDOWN,
	FACT_PROCESSES,
	FACT_REASON,
	FACT_ADVICE,
	FACT_KIND_COUNT
};

/* The highest `brevity` that shortens anything. */
enum { MAX_BREVITY = 6 };

struct fact {
	const char *name;
	enum style style;
	char *text; /* items with three spaces between them; NULL if there is nothing to say */
};

struct hotspot_facts {
	struct fact items[FACT_KIND_COUNT];
};

/* A `brevity` of 0 gives everything. Each higher one shortens or omits another fact, for lines of
 * `columns`. */
struct hotspot_facts hotspot_facts_build(const struct result *result, const struct hotspot *hotspot,
					 int brevity, int columns);
void hotspot_facts_clear(struct hotspot_facts *facts);
