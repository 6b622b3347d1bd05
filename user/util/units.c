#include "util/units.h"

#include <glib.h>
#include <math.h>

#define MAX_DURATION_NS (366.0 * 24 * 3600 * NS_PER_S)

static const struct {
	const char *name;
	uint64_t ns;
} units[] = {
	{"us", NS_PER_US}, {"µs", NS_PER_US},	 {"μs", NS_PER_US},	 {"ms", NS_PER_MS},
	{"s", NS_PER_S},   {"m", 60 * NS_PER_S}, {"min", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S},
};

struct formatted_number format_duration(uint64_t ns)
{
	struct formatted_number result;
	double ms = ns_to_ms(ns);

	if (ms < 0.0995)
		g_snprintf(result.text, sizeof(result.text), "%.0f µs", ms * 1000);
	else if (ms < 9.95)
		g_snprintf(result.text, sizeof(result.text), "%.2g ms", ms);
	else if (ms < 999.5)
		g_snprintf(result.text, sizeof(result.text), "%.0f ms", ms);
	else if (ms < 600e3)
		g_snprintf(result.text, sizeof(result.text), "%.1f s", ms / 1e3);
	else
		g_snprintf(result.text, sizeof(result.text), "%.0f min", ms / 60e3);
	return result;
}

struct formatted_number format_count(uint64_t count)
{
	struct formatted_number result = {0};
	char digits[24];
	int length = g_snprintf(digits, sizeof(digits), "%" G_GUINT64_FORMAT, count);

	for (int digit_index = 0, output_index = 0; digit_index < length; digit_index++) {
		if (digit_index && (length - digit_index) % 3 == 0)
			result.text[output_index++] = ',';
		result.text[output_index++] = digits[digit_index];
	}
	return result;
}

struct formatted_number format_percent(double share)
{
	struct formatted_number result;

	g_snprintf(result.text, sizeof(result.text), "%.*f%%", share > 0 && share < 0.0095,
		   share * 100);
	return result;
}

/* Consumes a unit at `*cursor`. Returns 0 if there is none. */
static uint64_t parse_unit_ns(char **cursor)
{
	size_t length = strcspn(*cursor, " .0123456789");

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (strlen(units[i].name) == length && g_str_has_prefix(*cursor, units[i].name)) {
			*cursor += length;
			return units[i].ns;
		}
	}
	return 0;
}

bool parse_duration(const char *text, uint64_t default_unit_ns, uint64_t *ns)
{
	g_autofree char *normalized = g_strstrip(g_ascii_strdown(text, -1));
	uint64_t previous_unit_ns = UINT64_MAX;
	double total_ns = 0;

	if (strchr(normalized, 'x'))
		return false;
	for (char *term = normalized, *end; *term; term = end) {
		double number = g_ascii_strtod(term, &end);

		if (end == term || number < 0)
			return false;
		end += strspn(end, " \t");
		uint64_t unit_ns =
			term == normalized && !*end ? default_unit_ns : parse_unit_ns(&end);

		if (!unit_ns || unit_ns >= previous_unit_ns)
			return false;
		total_ns += number * (double)unit_ns;
		previous_unit_ns = unit_ns;
	}
	if (!(total_ns >= 1 && total_ns <= MAX_DURATION_NS))
		return false;
	*ns = (uint64_t)llround(total_ns);
	return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "kmgt";
	g_autofree char *normalized = g_strstrip(g_ascii_strdown(text, -1));
	char *unit;
	double number = g_ascii_strtod(normalized, &unit);
	const char *prefix = *g_strchug(unit) ? strchr(prefixes, *unit) : NULL;

	if (prefix)
		number = ldexp(number, 10 * (int)(prefix - prefixes + 1));
	if (!g_strv_contains((const char *[]){"", "b", prefix ? "ib" : NULL, NULL},
			     unit + !!prefix) ||
	    !(number >= 1 && number < 0x1p60))
		return false;
	*bytes = (uint64_t)number;
	return true;
}
