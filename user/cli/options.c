#include "cli/options.h"

#include "cli/calibration_cache.h"
#include "cli/commands.h"
#include "util/string_util.h"

#define MIN_BUDGET_NS (100 * NS_PER_US)
enum { MAX_PID = 1 << 22 };

enum {
	KEY_NAME = 256,
	KEY_CGROUP,
	KEY_APP,
	KEY_IGNORE,
	KEY_CALLBACKS,
	KEY_NO_POOL_PROBES,
	KEY_HOOK,
	KEY_DEBUGINFOD,
	KEY_BUDGET,
	KEY_LEAVE,
	KEY_WORKER_START,
	KEY_PURE,
	KEY_STATEFUL,
	KEY_FAIL_OVER,
};

int command_print_error(const GError *error)
{
	g_autofree char *message = sanitize_text(error->message);

	fprintf(stderr, "looplat: %s\n", message);
	return EXIT_FAILED;
}

uint64_t options_parse_duration(struct argp_state *state, const char *option, const char *text,
				uint64_t bare_unit_ns)
{
	uint64_t ns = 0;

	if (!parse_duration(text, bare_unit_ns, &ns))
		argp_error(state,
			   "%s: '%s' is not a duration. Give a number above zero and a unit (us, "
			   "ms, s, m or h), as in 90s or 1m30s, up to a year",
			   option, text);
	return ns;
}

const struct format *options_parse_text_or_json(struct argp_state *state, char *text)
{
	const struct format *format = formats_find_by_name(g_strstrip(text));

	if (format != formats_find_by_name("text") && format != formats_find_by_name("json"))
		argp_error(state, "--format: '%s' is not text or json", text);
	return format;
}

void options_add_pids(struct argp_state *state, const char *text)
{
	GArray *pids = ((struct options *)state->input)->capture.selection.pids;
	g_auto(GStrv) words =
		g_strsplit_set(g_str_has_prefix(text, "\uFEFF") ? text + 3 : text, ", \t\r\n", -1);
	guint before = pids->len;

	for (char **word = words; *word; word++) {
		guint64 pid;

		if (!**word)
			continue;
		if (!g_ascii_string_to_unsigned(*word, 10, 1, MAX_PID, &pid, NULL))
			argp_error(state,
				   "-p: '%s' is not a process id; to choose by name, use --name",
				   *word);
		g_array_append_val(pids, (uint32_t){(uint32_t)pid});
	}
	if (pids->len == before)
		argp_error(state, "-p: no process id was given");
}

static char *strip_value(struct argp_state *state, const char *option, char *text)
{
	if (!*g_strstrip(text))
		argp_error(state, "%s: the value is empty", option);
	return text;
}

void options_add_names(struct argp_state *state, char **names, const char *option, const char *text)
{
	g_auto(GStrv) words = g_strsplit(*text ? text : " ", ",", -1);

	for (char **word = words; *word; word++) {
		g_autofree char *previous = *names;

		*names = g_strconcat(previous ?: "", previous ? "," : "",
				     strip_value(state, option, *word), NULL);
	}
}

static enum hook parse_hook(struct argp_state *state, const char *text)
{
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
		if (!g_ascii_strcasecmp(text, hook_get_name(hook)))
			return hook;
	argp_error(state, "--hook: '%s' is not best, fentry, kprobe, tracepoint or raw", text);
	return HOOK_BEST;
}

static bool has_debuginfod(void)
{
	g_autofree char *client = g_find_program_in_path("debuginfod-find");

	return client && g_getenv("DEBUGINFOD_URLS");
}

static void check_targets(struct argp_state *state, const struct options *options)
{
	const struct selection *selection = &options->capture.selection;
	bool is_selected = selection->pids->len || selection->name || selection->cgroup;

	if (options->command && !*options->command)
		argp_error(state, "no command follows --");
	if (options->command && is_selected)
		argp_error(state, "give running processes or a command, not both");
	if (!options->command && !is_selected)
		argp_error(state,
			   "nothing to profile: give -p PID, --name, --cgroup or -- COMMAND");
}

static error_t parse_target(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct capture_options *capture = &options->capture;

	switch (key) {
	case 'p':
		options_add_pids(state, argument);
		/* Consume following numbers too, for `-p $(pgrep node)`. */
		while (state->next < state->argc && g_ascii_isdigit(*state->argv[state->next]))
			options_add_pids(state, state->argv[state->next++]);
		return 0;
	case KEY_NAME:
		capture->selection.name = strip_value(state, "--name", argument);
		return 0;
	case KEY_CGROUP:
		capture->selection.cgroup = strip_value(state, "--cgroup", argument);
		return 0;
	case 'd':
		capture->duration_ns = options_parse_duration(state, "-d", argument, NS_PER_S);
		return 0;

	case KEY_CALLBACKS:
		capture->times_callbacks = true;
		return 0;
	case KEY_NO_POOL_PROBES:
		capture->uses_pool_probes = false;
		return 0;
	case KEY_DEBUGINFOD:
		if (!has_debuginfod())
			argp_error(state, "--debuginfod needs DEBUGINFOD_URLS to be set, and "
					  "debuginfod-find on PATH");
		capture->uses_debuginfod = true;
		return 0;
	case KEY_HOOK:
		capture->hook = parse_hook(state, strip_value(state, "--hook", argument));
		return 0;
	case 'q':
		options->is_quiet = true;
		return 0;
	case ARGP_KEY_SUCCESS:
		check_targets(state, options);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp target_options = {
	.options =
		(const struct argp_option[]){
			{.doc = "What to watch:", .group = 1},
			{"pid", 'p', "PID", 0,
			 "These processes (repeat it, or separate with commas) and all their "
			 "children",
			 0},
			{"name", KEY_NAME, "NAME", 0, "Every process with this name or executable",
			 0},
			{"cgroup", KEY_CGROUP, "PATH", 0,
			 "Every process in this cgroup or below it", 0},
			{"duration", 'd', "DURATION", 0, "For how long; a bare number is seconds",
			 0},

			{"callbacks", KEY_CALLBACKS, NULL, 0,
			 "Time every callback and libuv phase, at microseconds each", 0},
			{"no-pool-probes", KEY_NO_POOL_PROBES, NULL, 0,
			 "Use no uprobes: measure the pool by its threads' busy spans", 0},
			{"debuginfod", KEY_DEBUGINFOD, NULL, 0,
			 "Download the symbols of stripped files", 0},
			{"hook", KEY_HOOK, "HOOK", 0,
			 "Force the hook for wait syscalls: fentry, kprobe, tracepoint or raw", 0},
			{"quiet", 'q', NULL, 0, "Print no progress, and no stalls as they happen",
			 0},
			{0},
		},
	.parser = parse_target,
};

static error_t parse_rule(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct costs *costs = &options->analysis.costs;

	switch (key) {
	case KEY_BUDGET:
		costs->budget_ns = options_parse_duration(state, "--budget", argument, 0);
		if (costs->budget_ns < MIN_BUDGET_NS)
			argp_error(state, "--budget: the shortest is %s",
				   format_duration(MIN_BUDGET_NS).text);
		return 0;
	case KEY_LEAVE:
		costs->leave_ns = options_parse_duration(state, "--leave", argument, 0);
		return 0;
	case KEY_WORKER_START:
		costs->worker_start_ns =
			options_parse_duration(state, "--worker-start", argument, 0);
		costs->process_start_ns = costs->hand_off_ns = costs->worker_start_ns;
		costs->worker_start_source = costs->process_start_source = costs->hand_off_source =
			COST_GIVEN;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp rule_options = {
	.options =
		(const struct argp_option[]){
			{.doc = "The rule:", .group = 2},
			{"budget", KEY_BUDGET, "DURATION", 0,
			 "The loop delay that you accept (10ms)", 0},
			{"leave", KEY_LEAVE, "DURATION", 0,
			 "Leave work that takes no longer than this a run (1ms)", 0},
			{"worker-start", KEY_WORKER_START, "DURATION", 0,
			 "What starting a worker costs (observed, calibrated, or 22ms)", 0},
			{0},
		},
	.parser = parse_rule,
};

static void check_hints(struct argp_state *state, const struct analysis_options *analysis)
{
	g_auto(GStrv) names = g_strsplit(analysis->pure ?: "", ",", -1);

	for (char **name = names; *name; name++)
		if (matches_function_name(*name, analysis->stateful))
			argp_error(state, "%s cannot be both --pure and --stateful", *name);
}

static error_t parse_hint(int key, char *argument, struct argp_state *state)
{
	struct analysis_options *analysis = &((struct options *)state->input)->analysis;

	if (key == KEY_PURE)
		options_add_names(state, &analysis->pure, "--pure", argument);
	else if (key == KEY_STATEFUL)
		options_add_names(state, &analysis->stateful, "--stateful", argument);
	else if (key == ARGP_KEY_SUCCESS)
		check_hints(state, analysis);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp hint_options = {
	.options =
		(const struct argp_option[]){
			{"pure", KEY_PURE, "NAME", 0, "This function could run in a worker", 2},
			{"stateful", KEY_STATEFUL, "NAME", 0,
			 "This function needs the loop's state", 2},
			{0},
		},
	.parser = parse_hint,
};

static error_t parse_attribution(int key, char *argument, struct argp_state *state)
{
	struct analysis_options *analysis = &((struct options *)state->input)->analysis;

	if (key == KEY_APP)
		options_add_names(state, &analysis->app, "--app", argument);
	else if (key == KEY_IGNORE)
		options_add_names(state, &analysis->ignore, "--ignore", argument);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp attribution_options = {
	.options =
		(const struct argp_option[]){
			{"app", KEY_APP, "GLOB", 0, "Only files that match are application code",
			 2},
			{"ignore", KEY_IGNORE, "GLOB", 0,
			 "Never blame files or functions that match", 2},
			{0},
		},
	.parser = parse_attribution,
};

static error_t parse_format(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case 'f':
		options->format = formats_find_by_name(g_strstrip(argument));
		if (!options->format)
			argp_error(state, "--format: '%s' is not one of %s", argument,
				   formats_list_names());
		return 0;

	case KEY_FAIL_OVER:
		options->fail_over_ns = options_parse_duration(state, "--fail-over", argument, 0);
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!options->format && options->output_path)
			options->format = formats_find_by_path(options->output_path);
		if (!options->format)
			options->format = formats_find_by_name("text");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* Appends the names in the format table to the help text of --format. argp frees the result. */
static char *filter_format_help(int key, const char *text, void *input)
{
	if (key != 'f')
		return (char *)text;
	g_autofree char *names = formats_list_names();

	return g_strconcat(text, " ", names, NULL);
}

const struct argp format_options = {
	.options =
		(const struct argp_option[]){
			{.doc = "The report:", .group = 3},
			{"format", 'f', "FORMAT", 0, "One of", 0},

			{"fail-over", KEY_FAIL_OVER, "DURATION", 0,
			 "Exit with status 3 if code blocked a loop for longer", 0},
			{0},
		},
	.parser = parse_format,
	.help_filter = filter_format_help,
};

static error_t parse_output(int key, char *argument, struct argp_state *state)
{
	if (key != 'o')
		return ARGP_ERR_UNKNOWN;
	((struct options *)state->input)->output_path =
		g_str_equal(argument, "-") ? NULL : argument;
	return 0;
}

const struct argp output_options = {
	.options =
		(const struct argp_option[]){
			{"output", 'o', "FILE", 0,
			 "Write it here; the file extension can imply the format", 3},
			{0}},
	.parser = parse_output,
};

error_t options_parse_common(int key, char *argument, struct argp_state *state, guint min_operands,
			     guint max_operands)
{
	struct options *options = state->input;
	/* argp makes the command's parser the first child of a root that also handles --help. */
	const struct argp_child *children = state->root_argp->children->argp->children;

	switch (key) {
	case ARGP_KEY_INIT:
		for (size_t i = 0; children && children[i].argp; i++)
			state->child_inputs[i] = options;
		return 0;
	case ARGP_KEY_ARG:
		if (options->operands->len == max_operands)
			argp_error(state, "unexpected '%s'%s", argument,
				   max_operands
					   ? ""
					   : ": a command to run goes after --, and a process id "
					     "after -p");
		g_ptr_array_add(options->operands, argument);
		return 0;
	case ARGP_KEY_END:
		if (options->operands->len < min_operands)
			argp_error(state, "a file name is missing");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static bool has_target_options(const struct argp *argp)
{
	return argp->children && argp->children->argp == &target_options;
}

void options_parse(const struct argp *argp, int argc, char **argv, struct options *options)
{
	options->capture.selection.pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	options->capture.uses_pool_probes = true;
	options->operands = g_ptr_array_new();

	for (int i = 1; has_target_options(argp) && i < argc; i++) {
		if (g_str_equal(argv[i], "--")) {
			options->command = argv + i + 1;
			argc = i;
		}
	}
	argp_parse(argp, argc, argv, ARGP_IN_ORDER, NULL, options);
	options_lower_budget(options, options->fail_over_ns);
}

void options_lower_budget(struct options *options, uint64_t limit_ns)
{
	struct costs *costs = &options->analysis.costs;

	if (limit_ns && limit_ns < (costs->budget_ns ?: DEFAULT_BUDGET_NS))
		costs->budget_ns = MAX(limit_ns, MIN_BUDGET_NS);
}

void options_complete_costs(struct options *options)
{
	struct costs defaults = costs_get_defaults();

	calibration_load("node", &defaults);
	calibration_load("python", &defaults);
	calibration_load("java", &defaults);
	options->analysis.costs = costs_merge(options->analysis.costs, defaults);
}

void options_clear(struct options *options)
{
	g_array_unref(options->capture.selection.pids);
	g_ptr_array_unref(options->operands);
	g_free(options->analysis.app);
	g_free(options->analysis.ignore);
	g_free(options->analysis.pure);
	g_free(options->analysis.stateful);
	g_free(options->analysis.functions);
	g_free(options->analysis.routes);
}
