/* The JSON report as a value, for the formats that build on it. docs/formats.md lists its fields.
 */
#pragma once

#include "analysis/result.h"

#include <jansson.h>
#include <stdio.h>

enum { JSON_SCHEMA = 1, JSON_DIGITS = 15 };

json_t *json_serialize_result(const struct result *result);
json_t *json_serialize_hotspot(const struct result *result, const struct hotspot *hotspot);
json_t *json_serialize_plan(const struct slice_plan *plan);
json_t *json_serialize_costs(const struct costs *costs);
json_t *json_serialize_ms(uint64_t ns);

/* Steals the reference to `value`. */
void json_write_value(FILE *out, json_t *value, size_t flags);
