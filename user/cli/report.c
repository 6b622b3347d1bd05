#include "cli/commands.h"
#include "cli/recording_loader.h"
#include "cli/output.h"

enum { KEY_FROM = FIRST_COMMAND_KEY, KEY_TO, KEY_FUNCTION, KEY_ROUTE };

static struct time_bound parse_time_bound(struct argp_state *state, const char *option, char *text)
{
	g_autoptr(GTimeZone) local = g_time_zone_new_local();
	g_autofree char *upper = g_ascii_strup(g_strstrip(text), -1);
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(upper, local);
	struct time_bound bound = {0};

	if (time)
		bound.unix_ns = (CLAMP(g_date_time_to_unix(time), 1, G_MAXUINT32) * G_USEC_PER_SEC +
				 g_date_time_get_microsecond(time)) *
				(int64_t)NS_PER_US;
	else if (!parse_duration(text, NS_PER_S, &bound.after_ns) &&
		 !(*text == '0' && g_str_equal(option, "--from") && !g_ascii_strtod(text, NULL)))
		argp_error(state,
			   "%s: '%s' is neither a time since the start, as in 90s, nor a time of "
			   "day, as in 2027-01-05T14:30:00Z",
			   option, text);
	return bound;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct event_filter *filter = options->command_options;

	switch (key) {
	case KEY_FROM:
		filter->from = parse_time_bound(state, "--from", argument);
		return 0;
	case KEY_TO:
		filter->to = parse_time_bound(state, "--to", argument);
		return 0;
	case 'p':
		options_add_pids(state, argument);
		return 0;
	case KEY_FUNCTION:
		options_add_names(state, &options->analysis.functions, "--function", argument);
		return 0;
	case KEY_ROUTE:
		options_add_names(state, &options->analysis.routes, "--route", argument);
		return 0;
	default:
		return options_parse_common(key, argument, state, 1, 1);
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{.doc = "Which part:", .group = 1},
			{"from", KEY_FROM, "TIME", 0,
			 "From this time since the start, or this RFC 3339 time", 0},
			{"to", KEY_TO, "TIME", 0, "Up to this time; both widen to whole seconds",
			 0},
			{"pid", 'p', "PID", 0, "Only these processes", 0},
			{"function", KEY_FUNCTION, "NAME", 0,
			 "Only hotspots with this function in their stacks", 0},
			{"route", KEY_ROUTE, "PATTERN", 0,
			 "Only runs that served a matching request, as in 'GET /users/*'", 0},
			{0},
		},
	.parser = parse_option,
	.args_doc = "FILE",
	.doc = "Report on a recording. This needs no root and no target. Rule options default to "
	       "the recorded values.",
	.children = (const struct argp_child[]){{.argp = &rule_options},
						{.argp = &hint_options},
						{.argp = &attribution_options},
						{.argp = &format_options},
						{.argp = &output_options},
						{0}},
};

int command_report(int argc, char **argv)
{
	struct event_filter filter = {0};
	struct options options = {.command_options = &filter};
	g_autoptr(GError) error = NULL;
	struct loaded_recording loaded;
	struct output output;
	int status = EXIT_FAILED;

	options_parse(&argp, argc, argv, &options);
	if (recording_loader_load(&loaded, options.operands->pdata[0], &options, &filter, &error) &&
	    output_open(&output, &options, &error))
		status = output_write_report(&output, &loaded.analyzer, loaded.meter, &error);
	if (error)
		command_print_error(error);
	recording_loader_clear(&loaded);
	options_clear(&options);
	return status;
}
