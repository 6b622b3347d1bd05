/* Stores what `looplat calibrate` measured, in the invoking user's cache directory. */
#pragma once

#include "analysis/place.h"

#include <glib.h>

/* Leaves `costs` unchanged if `runtime` has no valid cache file. */
void calibration_load(const char *runtime, struct costs *costs);
/* Parses the output of calibrate.js or calibrate.py, which is also the cache file's format. */
bool calibration_parse(const char *text, struct costs *costs);
/* Returns the file's path, or NULL with `error` set. */
char *calibration_save(const char *runtime, const char *text, GError **error);
