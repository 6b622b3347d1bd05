/* Parses and formats durations, sizes and counts. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_S (1000 * NS_PER_MS)

/* Returned by value, so that several can be arguments of one printf(). */
struct formatted_number {
	char text[32];
};

struct formatted_number format_duration(uint64_t ns); /* "0.41 ms", "312 ms", "10.0 s" */
struct formatted_number format_count(uint64_t count); /* "8,412" */
struct formatted_number format_percent(double share); /* "55%", "0.4%" */

/* Parses "1.5s", " 10 MS " or "1m30s", whose units must descend. A lone number without a unit is in
 * `default_unit_ns`, or is rejected if that is 0. */
bool parse_duration(const char *text, uint64_t default_unit_ns, uint64_t *ns);

/* Parses "100M" or "1.5 GiB". Prefixes are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

static inline double ns_to_ms(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

static inline double compute_ratio(uint64_t part, uint64_t total)
{
	return total ? (double)part / (double)total : 0;
}

static inline uint64_t subtract_saturating(uint64_t value, uint64_t amount)
{
	return value > amount ? value - amount : 0;
}

static inline const char *get_plural_suffix(uint64_t count)
{
	return count == 1 ? "" : "s";
}
