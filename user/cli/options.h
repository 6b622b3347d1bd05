/* The groups of options that several commands share, as argp children. Each takes the command's
 * struct options as its input. */
#pragma once

#include "capture/session.h"
#include "report/formats.h"

#include <argp.h>

struct options {
	struct capture_options capture;
	struct analysis_options analysis;
	char **command; /* what followed `--`, or NULL */
	bool is_quiet;

	const struct format *format;
	const char *output_path;
	uint64_t fail_over_ns;

	GPtrArray *operands;
	void *command_options; /* options specific to the command */
};

extern const struct argp target_options, rule_options, hint_options, attribution_options,
	format_options, output_options;

/* The first argp key for command-specific long options. */
enum { FIRST_COMMAND_KEY = 1000 };

/* Exits with EXIT_USAGE on a usage error. */
void options_parse(const struct argp *argp, int argc, char **argv, struct options *options);
/* Lowers the budget to `limit_ns`, unless that is 0, because only turns over the budget are
 * reported as stalls. */
void options_lower_budget(struct options *options, uint64_t limit_ns);
/* Sets each cost that no option gave, from the calibration cache or the defaults. */
void options_complete_costs(struct options *options);
void options_clear(struct options *options);

/* The fallback of a command's parser: passes the input to the child parsers, and accepts between
 * `min_operands` and `max_operands` operands. */
error_t options_parse_common(int key, char *argument, struct argp_state *state, guint min_operands,
			     guint max_operands);
/* These exit if `text` is invalid. `bare_unit_ns` is as for parse_duration(). */
uint64_t options_parse_duration(struct argp_state *state, const char *option, const char *text,
				uint64_t bare_unit_ns);
const struct format *options_parse_text_or_json(struct argp_state *state, char *text);
void options_add_pids(struct argp_state *state, const char *text);
void options_add_names(struct argp_state *state, char **names, const char *option,
		       const char *text);
