/* The text report's section on thread pools. */
#pragma once

#include "analysis/result.h"
#include "report/text_layout.h"

void pool_text_write(struct text_layout *layout, const struct result *result);
