#include "cli/commands.h"

#include <argp.h>
#include <signal.h>

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{"top", command_top},	  {"record", command_record},	    {"report", command_report},
	{"diff", command_diff},	  {"serve", command_serve},	    {"doctor", command_doctor},
	{"place", command_place}, {"calibrate", command_calibrate},
};

int main(int argc, char **argv)
{
	argp_err_exit_status = EXIT_USAGE;
	argp_program_version = "looplat " LOOPLAT_VERSION;
	/* SIGPIPE would orphan a launched command. Handle EPIPE as a write error instead. */
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(commands); i++) {
		if (!g_ascii_strcasecmp(argv[1], commands[i].name)) {
			G_GNUC_UNUSED g_autofree char *name = argv[1] =
				g_strconcat("looplat ", commands[i].name, NULL);

			return commands[i].run(argc - 1, argv + 1);
		}
	}
	argv[0] = "looplat";
	return command_profile(argc, argv);
}
