/* Prints progress, and stalls as they happen, to standard error during a capture. */
#pragma once

#include "analysis/result.h"

struct progress_printer {
	bool is_terminal;
	bool is_line_shown; /* the last line is a progress line, to be overwritten */
	uint64_t updated_ns, printed_ns;
	GHashTable *printed_culprits;
};

void progress_init(struct progress_printer *progress, bool is_terminal);
void progress_clear(struct progress_printer *progress);
/* The callback for `analysis_options.on_stall`. */
void progress_handle_stall(void *context, const struct stall_notice *notice);
/* `duration_ns` is 0 if there is no limit. */
void progress_update(struct progress_printer *progress, uint64_t elapsed_ns, uint64_t stall_count,
		     uint64_t duration_ns);

/* "node 4242 is stalled, for at least 1.2 s: hashRange  src/checksum.js:14  (cpu)" */
char *progress_format_stall(const struct stall_notice *notice);
