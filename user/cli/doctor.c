#include "cli/commands.h"
#include "cli/options.h"
#include "capture/preflight_check.h"
#include "util/string_util.h"
#include "report/text_layout.h"

enum { SUBJECT_COLUMN = 8, FINDING_COLUMN = 20 };

struct doctor_output {
	struct text_layout layout;
	bool has_failure;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	if (key != 'p')
		return options_parse_common(key, argument, state, 0, 0);
	options_add_pids(state, argument);
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){{"pid", 'p', "PID", 0, "Check these processes too", 0},
					     {0}},
	.parser = parse_option,
	.doc = "Check the requirements for a capture, and print a fix for each that is not met. "
	       "Fails if a capture would.",
};

static void write_line(struct text_layout *layout, const char *label, const char *untrusted)
{
	g_autofree char *text = sanitize_text(untrusted);

	layout_tab(layout, FINDING_COLUMN);
	layout_printf(layout, STYLE_PLAIN, "%s%s", label, text);
	layout_end_line(layout);
}

static void write_check(void *context, const struct check_result *check)
{
	static const char *const labels[] = {"ok", "gap", "BROKEN"};
	static const enum style styles[] = {STYLE_GREEN, STYLE_YELLOW, STYLE_RED};
	struct doctor_output *doctor_output = context;
	struct text_layout *layout = &doctor_output->layout;

	doctor_output->has_failure |= check->status == CHECK_FAILED;
	layout_printf(layout, styles[check->status], "%s", labels[check->status]);
	layout_tab(layout, SUBJECT_COLUMN);
	layout_printf(layout, STYLE_BOLD, "%s", check->subject);
	write_line(layout, "", check->finding);
	if (check->status != CHECK_OK) {
		write_line(layout, "lost: ", check->impact);
		write_line(layout, "fix: ", check->fix);
	}
}

int command_doctor(int argc, char **argv)
{
	struct options options = {0};
	struct doctor_output doctor_output = {layout_create(stdout)};

	options_parse(&argp, argc, argv, &options);
	preflight_check_host(write_check, &doctor_output);
	for (guint i = 0; i < options.capture.selection.pids->len; i++)
		preflight_check_target(g_array_index(options.capture.selection.pids, uint32_t, i),
				       write_check, &doctor_output);
	options_clear(&options);
	return doctor_output.has_failure ? EXIT_FAILED : EXIT_OK;
}
