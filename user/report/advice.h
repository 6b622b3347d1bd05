/* Puts a verdict into words. Advice leads with the cheapest fix that the evidence supports. The
 * caller frees each result. */
#pragma once

#include "analysis/result.h"
#include "rules/runtime_advice.h"

char *advice_format(const struct result *result, const struct hotspot *hotspot);
/* The same in parts, of which the first can stand alone. */
GStrv advice_list_sentences(const struct result *result, const struct hotspot *hotspot);
/* For a job of which only the length, cause and purity are known. */
char *advice_format_for_job(const struct job *job, const struct placement *placement,
			    const struct runtime_advice *runtime);
