#include "report/advice.h"
#include "report/reason.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "report/json.h"
#include "report/text.h"

enum { KEY_MS = FIRST_COMMAND_KEY, KEY_PURE, KEY_STATEFUL, KEY_CAUSE, KEY_RUNTIME };

struct place_options {
	struct job job;
	const struct runtime_advice *runtime_advice;
};

static enum cause parse_cause(struct argp_state *state, const char *text)
{
	enum cause cause = CAUSE_CPU;

	if (!cause_parse(text, &cause) || cause == CAUSE_POOL_STARVED)
		argp_error(state,
			   "--cause: '%s' is not a cause on a loop, such as cpu, json, regex, "
			   "sync-io or gc",
			   text);
	return cause;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct place_options *place_options = options->command_options;
	struct job *job = &place_options->job;

	switch (key) {
	case KEY_MS:
		job->own_ns = options_parse_duration(state, "--ms", argument, NS_PER_MS);
		return 0;
	case KEY_PURE:
	case KEY_STATEFUL:
		if (job->purity == (key == KEY_PURE ? STATE_STATED : PURITY_STATED))
			argp_error(state, "a job cannot be both --pure and --stateful");
		job->purity = key == KEY_PURE ? PURITY_STATED : STATE_STATED;
		return 0;
	case KEY_CAUSE:
		job->cause = parse_cause(state, argument);
		return 0;
	case KEY_RUNTIME:
		place_options->runtime_advice = runtime_advice_find(g_strstrip(argument));
		if (g_ascii_strcasecmp(place_options->runtime_advice->runtime, argument))
			argp_error(state, "--runtime: '%s' is not node, python, java or native",
				   argument);
		return 0;
	case 'f':
		options->format = options_parse_text_or_json(state, argument);
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!job->own_ns)
			argp_error(state, "give the job's length, as in --ms 290");
		return 0;
	default:
		return options_parse_common(key, argument, state, 0, 0);
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{"ms", KEY_MS, "MS", 0, "How long one run takes", 0},
			{"pure", KEY_PURE, NULL, 0, "It could run in a worker", 0},
			{"stateful", KEY_STATEFUL, NULL, 0, "It needs the loop's state", 0},
			{"cause", KEY_CAUSE, "CAUSE", 0,
			 "Where its time goes, as a report names it (cpu)", 0},
			{"runtime", KEY_RUNTIME, "RUNTIME", 0,
			 "node, python, java or native (node)", 0},
			{"format", 'f', "FORMAT", 0, "text or json", 0},
			{0},
		},
	.parser = parse_option,
	.doc = "Apply the rule to a job that you describe: slice, offload or leave.",
	.children = (const struct argp_child[]){{.argp = &rule_options}, {0}},
};

int command_place(int argc, char **argv)
{
	struct place_options place_options = {.runtime_advice = runtime_advice_find("node")};
	struct options options = {.command_options = &place_options};

	options_parse(&argp, argc, argv, &options);
	options_complete_costs(&options);
	options.analysis.costs =
		runtime_advice_get_costs(place_options.runtime_advice, options.analysis.costs);
	const struct costs *costs = &options.analysis.costs;
	const struct job job = place_options.job;
	struct placement placement = place(&job, costs);
	g_autofree char *reason = reason_format(&job, &placement, costs);
	g_autofree char *advice =
		advice_format_for_job(&job, &placement, place_options.runtime_advice);
	struct text_layout layout = layout_create(stdout);

	if (options.format == formats_find_by_name("json")) {
		json_write_value(stdout,
				 json_pack("{ss ss ss sb so so}", "verdict",
					   verdict_get_name(placement.verdict), "reason", reason,
					   "advice", advice, "within_budget",
					   placement.is_within_budget, "plan",
					   json_serialize_plan(&placement.plan), "rule",
					   json_serialize_costs(costs)),
				 JSON_INDENT(2));
	} else {
		text_write_verdict(&layout, &placement);
		text_write_paragraph(&layout, STYLE_PLAIN, reason);
		text_write_paragraph(&layout, STYLE_PLAIN, advice);
	}
	options_clear(&options);
	return EXIT_OK;
}
