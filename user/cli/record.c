#include "cli/commands.h"
#include "cli/output.h"
#include "recording/recorder.h"
#include "cli/session.h"

enum { KEY_FORCE = FIRST_COMMAND_KEY, KEY_MAX_SIZE, MIN_LIMIT_BYTES = 64 << 10 };

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct recorder *recorder = options->command_options;

	switch (key) {
	case 'o':
		recorder->path = argument;
		return 0;
	case KEY_FORCE:
		recorder->may_replace = true;
		return 0;
	case KEY_MAX_SIZE:
		if (!parse_size(argument, &recorder->limit_bytes) ||
		    recorder->limit_bytes < MIN_LIMIT_BYTES)
			argp_error(state,
				   "--max-size: '%s' is not a size of 64K or more, such as 100M",
				   argument);
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!recorder->path || !*recorder->path || g_str_equal(recorder->path, "-"))
			argp_error(state, "give the recording's name with -o FILE");
		return 0;
	default:
		return options_parse_common(key, argument, state, 0, 0);
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{.doc = "The recording:", .group = -2},
			{"output", 'o', "FILE", 0, "Write it here", 0},
			{"force", KEY_FORCE, NULL, 0, "Replace FILE if it exists", 0},
			{"max-size", KEY_MAX_SIZE, "SIZE", 0,
			 "Keep only the newest part that fits, as in 100M", 0},
			{0},
		},
	.parser = parse_option,
	.args_doc = "-o FILE -p PID\n-o FILE -- COMMAND [ARGUMENT...]",
	.doc = "Keep a recording for `looplat report` and `looplat diff`, until -d elapses or "
	       "Ctrl-C. It prints the report too.",
	.children = (const struct argp_child[]){{.argp = &target_options},
						{.argp = &rule_options},
						{.argp = &hint_options},
						{.argp = &attribution_options},
						{.argp = &format_options},
						{0}},
};

int command_record(int argc, char **argv)
{
	struct recorder recorder = {0};
	struct options options = {.command_options = &recorder};
	g_autoptr(GError) error = NULL;
	struct session session;

	options_parse(&argp, argc, argv, &options);
	options.capture.creates_files = true;
	session_init(&session, &options);
	session.extra_sink = (struct event_sink){recorder_handle_event, &recorder};
	recorder.stacks = session.stacks;
	if (!recorder_open(&recorder, &error))
		return session_finish(&session, EXIT_FAILED, error);
	int status = session_run(&session, &recorder.is_broken, &error);

	if (!recorder_close(&recorder, &error))
		status = EXIT_FAILED;
	return session_finish(&session, status, error);
}
