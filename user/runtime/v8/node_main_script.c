#include "runtime/v8/node_main_script.h"

#include "symbols/target_file.h"

/* Globs. In Node's options, "_" is equivalent to "-". */
/* clang-format off */
static const char *const node_options_with_value[] = {
	"-r", "-C", "--require", "--import", "--loader", "--conditions", "--title", "--input-type",
	"--*-dir", "--*-directory", "--*-name", "--*-filename", "--*-pattern", "--*-path", "--*-config",
	"--*-interval", "--*-port", "--*-timeout", "--*-size", "--*-percentage", "--*-limit",
	"--report-signal", "--heapsnapshot-signal", "--watch-kill-signal", "--allow-fs-*",
	"--env-file*", "--config-file", "--experimental-config-file", "--localstorage-file",
	"--experimental-loader", "--experimental-policy", "--experimental-default-type",
	"--experimental-package-map", "--experimental-specifier-resolution", "--disable-proto",
	"--disable-warning", "--dns-result-order", "--inspect-publish-uid", "--policy-integrity",
	"--redirect-warnings", "--secure-heap*", "--security-revert*",
	"--tls-cipher-list", "--tls-keylog", "--trace-event-categories", "--trace-require-module",
	"--unhandled-rejections", "--use-largepages", NULL,
};
/* With these, the remaining arguments are not a main script. */
static const char *const node_options_without_script[] = {
	"-", "-e", "-p", "-pe", "--eval*", "--print", "--print=*", "--run", "--run=*", "--test*",
	"--experimental-test-isolation", "--experimental-test-tag-filter", "--snapshot-blob*", NULL,
};
static const char *const node_executables[] = {"node", "nodejs", "node (deleted)", NULL};
/* clang-format on */

static bool matches_any(const char *const *globs, const char *text)
{
	while (*globs && !g_pattern_match_simple(*globs, text))
		globs++;
	return *globs;
}

char *node_find_main_script(uint32_t pid, const char *executable, char **arguments)
{
	/* The arguments of a program that embeds V8 have another meaning. */
	if (!matches_any(node_executables, executable))
		return NULL;
	for (; *arguments && **arguments == '-'; arguments++) {
		char *option = g_strdelimit(*arguments, "_", '-');

		if (g_str_equal(option, "--")) {
			arguments++;
			break;
		}
		if (matches_any(node_options_without_script, option))
			return NULL;
		if (arguments[1] && !strchr(option, '=') &&
		    matches_any(node_options_with_value, option))
			arguments++;
	}
	if (!*arguments)
		return NULL;
	g_autofree char *with_extension = g_strconcat(*arguments, ".js", NULL);

	return target_file_resolve(pid, *arguments) ?: target_file_resolve(pid, with_extension);
}
