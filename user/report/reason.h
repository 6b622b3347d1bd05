/* The sentence that explains a verdict. */
#pragma once

#include "analysis/result.h"

/* The caller frees the result. */
char *reason_format(const struct job *job, const struct placement *placement,
		    const struct costs *costs);
/* The same without the offload line, for a report that states that once. */
char *reason_format_short(const struct job *job, const struct placement *placement,
			  const struct costs *costs);
bool reason_uses_offload_line(const struct placement *placement);
/* "50 ms offload line (a worker starts in 22 ms, from --worker-start)" */
char *reason_format_offload_line(const struct costs *costs);
