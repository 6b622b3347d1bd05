/* The destination of a report. The file is opened before the capture, so that a bad path fails
 * early, and is truncated only when the report is written. */
#pragma once

#include "analysis/blocking_meter.h"
#include "cli/options.h"

struct output {
	const struct options *options;
	FILE *stream;
	bool is_new;
	bool is_inherited; /* a descriptor that the caller opened, which is never truncated */
};

bool output_open(struct output *output, const struct options *options, GError **error);
/* Writes the report and closes the file. Returns the exit status, and sets `error` if that is not
 * 0. `meter` is NULL without --fail-over. */
int output_write_report(struct output *output, struct analyzer *analyzer,
			const struct blocking_meter *meter, GError **error);
/* Closes the file without a report, and removes it if output_open() created it. */
void output_discard(struct output *output);
