#include "report/diff.h"

#include "cli/commands.h"
#include "cli/recording_loader.h"

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	if (key != 'f')
		return options_parse_common(key, argument, state, 2, 2);
	((struct options *)state->input)->format = options_parse_text_or_json(state, argument);
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){{"format", 'f', "FORMAT", 0, "text or json", 0}, {0}},
	.parser = parse_option,
	.args_doc = "BEFORE AFTER",
	.doc = "Compare two recordings: is each hotspot gone, better, the same, worse, new or not "
	       "exercised? Both "
	       "are analyzed with the first one's rule.",
	.children = (const struct argp_child[]){{.argp = &rule_options},
						{.argp = &attribution_options},
						{0}},
};

static void print_diff(const struct loaded_recording *before, const struct loaded_recording *after,
		       const struct options *options, GError **error)
{
	struct result before_result, after_result;

	result_init(&before_result, &before->analyzer);
	result_init(&after_result, &after->analyzer);
	if (!result_check(&before_result, error))
		g_prefix_error(error, "%s: ", (char *)options->operands->pdata[0]);
	else if (!result_check(&after_result, error))
		g_prefix_error(error, "%s: ", (char *)options->operands->pdata[1]);
	else if (options->format == formats_find_by_name("json"))
		diff_write_json(stdout, &before_result, &after_result);
	else
		diff_write_text(stdout, &before_result, &after_result);
	result_clear(&after_result);
	result_clear(&before_result);
}

int command_diff(int argc, char **argv)
{
	struct options options = {0};
	g_autoptr(GError) error = NULL;
	struct loaded_recording before, after;

	options_parse(&argp, argc, argv, &options);
	if (recording_loader_load(&before, options.operands->pdata[0], &options,
				  &(struct event_filter){0}, &error)) {
		options.analysis.costs = before.analyzer.options.costs;
		if (recording_loader_load(&after, options.operands->pdata[1], &options,
					  &(struct event_filter){0}, &error))
			print_diff(&before, &after, &options, &error);
		recording_loader_clear(&after);
	}
	recording_loader_clear(&before);
	options_clear(&options);
	return error ? command_print_error(error) : EXIT_OK;
}
