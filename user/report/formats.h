/* The formats of a report. Each is one file, and one row in formats.c. */
#pragma once

#include "analysis/result.h"

#include <stdio.h>

struct format {
	const char *name;
	const char *suffix; /* the file extension that implies the format */
	bool is_binary;
	void (*write)(FILE *out, const struct result *result);
};

/* These return NULL if no format matches. */
const struct format *formats_find_by_name(const char *name);
const struct format *formats_find_by_path(const char *path);
/* Returns the names, separated by commas. The caller frees the result. */
char *formats_list_names(void);

void text_write_report(FILE *out, const struct result *result);
void json_write_report(FILE *out, const struct result *result);
void folded_write_report(FILE *out, const struct result *result);
void html_write_report(FILE *out, const struct result *result);
void pprof_write_report(FILE *out, const struct result *result);
void trace_write_report(FILE *out, const struct result *result);
void cpuprofile_write_report(FILE *out, const struct result *result);
