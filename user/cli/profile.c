#include "cli/commands.h"
#include "cli/session.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	return options_parse_common(key, argument, state, 0, 0);
}

static const struct argp argp = {
	.parser = parse_option,
	.args_doc = "-p PID\n-- COMMAND [ARGUMENT...]",
	.doc = "Find what blocks a process's event loop or worker pool, and whether to slice, "
	       "offload or leave it. "
	       "It watches a process for 10 seconds, and a command until it ends; Ctrl-C ends "
	       "either early."
	       "\vOther commands, each with its own --help:\n"
	       "  top        watch live\n"
	       "  record     keep a recording\n"
	       "  report     report on a recording, with no root and no target\n"
	       "  diff       compare two recordings: did the fix work?\n"
	       "  serve      export Prometheus metrics\n"
	       "  doctor     check the requirements for a capture\n"
	       "  place      apply the rule to a job that you describe\n"
	       "  calibrate  measure what starting a worker costs here\n\n"
	       "Exit status: 0 done, 1 failed, 2 usage error, 3 over --fail-over.",
	.children = (const struct argp_child[]){{.argp = &target_options},
						{.argp = &rule_options},
						{.argp = &hint_options},
						{.argp = &attribution_options},
						{.argp = &format_options},
						{.argp = &output_options},
						{0}},
};

int command_profile(int argc, char **argv)
{
	struct options options = {0};
	g_autoptr(GError) error = NULL;
	struct session session;

	options_parse(&argp, argc, argv, &options);
	if (!options.capture.duration_ns && !options.command)
		options.capture.duration_ns = DEFAULT_DURATION_NS;
	session_init(&session, &options);
	int status = session_run(&session, &(bool){false}, &error);

	return session_finish(&session, status, error);
}
