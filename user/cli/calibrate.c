#include "rules/runtime_advice.h"
#include "cli/calibration_cache.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "util/sudo_user.h"
#include "util/embed.h"
#include "util/error.h"

#include <sys/mman.h>
#include <unistd.h>

EMBED_TEXT(node_script, "user/cli/calibrate.js");
EMBED_TEXT(python_script, "user/cli/calibrate.py");
EMBED_TEXT(java_source, "user/cli/Calibrate.java");

enum { KEY_NODE = FIRST_COMMAND_KEY, KEY_PYTHON, KEY_JAVA };

struct interpreter {
	const char *runtime, *title, *path, *flag, *script;
	bool needs_script_file; /* `script` cannot be an argument */
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct interpreter *interpreter = ((struct options *)state->input)->command_options;

	if (key == KEY_PYTHON)
		*interpreter =
			(struct interpreter){"python", "Python", argument, "-c", python_script};
	else if (key == KEY_JAVA)
		*interpreter = (struct interpreter){"java",	   "a JDK",	argument,
						    "--source=17", java_source, true};
	else if (key == KEY_NODE)
		*interpreter = (struct interpreter){"node", "Node.js", argument, "-e", node_script};
	else
		return options_parse_common(key, argument, state, 0, 0);
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{"node", KEY_NODE, "PATH", 0, "The node to run, if not the one on PATH", 0},
			{"python", KEY_PYTHON, "PATH", 0,
			 "Measure this Python's process pool instead", 0},
			{"java", KEY_JAVA, "PATH", 0,
			 "Measure a hand-off to an executor in this JDK instead", 0},
			{0},
		},
	.parser = parse_option,
	.doc = "Measure what starting a worker and yielding cost here, and remember it. This runs "
	       "your own interpreter, never a target's.",
};

/* Runs in the child. The script becomes its standard input, which the child can reopen by path. */
static void prepare_child(void *argument)
{
	const struct interpreter *interpreter = argument;

	if (!sudo_user_switch_permanently())
		_exit(EXIT_FAILED);
	if (!interpreter->needs_script_file)
		return;
	int fd = memfd_create("script", 0);

	if (write(fd, interpreter->script, strlen(interpreter->script)) < 0 ||
	    dup2(fd, STDIN_FILENO) < 0)
		_exit(EXIT_FAILED);
}

static bool calibrate(const struct interpreter *interpreter, GError **error)
{
	const char *command[] = {
		interpreter->path, interpreter->flag,
		interpreter->needs_script_file ? "/dev/stdin" : interpreter->script, NULL};
	g_autofree char *output = NULL;
	g_autoptr(GError) reason = NULL;
	struct costs costs = {0};
	int status;

	if (!g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, prepare_child,
			  (void *)interpreter, &output, NULL, &status, &reason) ||
	    !g_spawn_check_wait_status(status, &reason))
		return fail(error, "cannot calibrate with %s: %s. Name one with --%s PATH",
			    interpreter->path, reason->message, interpreter->runtime);
	if (!calibration_parse(output, &costs))
		return fail(error, "%s printed no measurements: is it %s?", interpreter->path,
			    interpreter->title);
	g_autofree char *path = calibration_save(interpreter->runtime, output, error);

	if (!path)
		return false;
	costs = runtime_advice_get_costs(runtime_advice_find(interpreter->runtime), costs);
	printf("%s %s, so the offload line is %s.",
	       costs.is_worker_running ? "A hand-off to an executor takes" : "A worker starts in",
	       format_duration(costs.worker_start_ns).text,
	       format_duration(get_offload_line_ns(&costs)).text);
	if (costs.yield_ns)
		printf(" A yield costs %s.", format_duration(costs.yield_ns).text);
	printf("\nSaved in %s\n", path);
	return true;
}

int command_calibrate(int argc, char **argv)
{
	struct interpreter interpreter = {"node", "Node.js", "node", "-e", node_script};
	struct options options = {.command_options = &interpreter};
	g_autoptr(GError) error = NULL;

	options_parse(&argp, argc, argv, &options);
	options_clear(&options);
	return calibrate(&interpreter, &error) ? EXIT_OK : command_print_error(error);
}
