/* Reports what changed between two captures. */
#pragma once

#include "analysis/result.h"

#include <stdio.h>

void diff_write_text(FILE *out, const struct result *before, const struct result *after);
void diff_write_json(FILE *out, const struct result *before, const struct result *after);
