#include "cli/commands.h"
#include "cli/output.h"
#include "cli/session.h"
#include "util/error.h"
#include "report/tui.h"

#include <curses.h>

#include <locale.h>
#include <unistd.h>

enum { ESCAPE_DELAY_MS = 25 };

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	if (key == ARGP_KEY_SUCCESS && ((struct options *)state->input)->command)
		argp_error(
			state,
			"a command would draw over the view: start it elsewhere, and give -p PID");
	return options_parse_common(key, argument, state, 0, 0);
}

static const struct argp argp = {
	.parser = parse_option,
	.args_doc = "-p PID",
	.doc = "Watch loops, pools and hotspots live. It prints the report when you quit.",
	.children = (const struct argp_child[]){{.argp = &target_options},
						{.argp = &rule_options},
						{.argp = &hint_options},
						{.argp = &attribution_options},
						{0}},
};

static void redraw(struct tui *tui, struct analyzer *analyzer)
{
	struct result result;

	result_init(&result, analyzer);
	tui_draw(tui, &result);
	result_clear(&result);
}

static void run_input_loop(struct session *session, struct tui *tui)
{
	uint64_t drawn_ns = 0;

	do {
		bool has_key = false;

		for (int key; (key = getch()) != ERR; has_key = true)
			if (!tui_handle_key(tui, key))
				return;
		if (has_key || drawn_ns != session->analyzer.now_ns)
			redraw(tui, &session->analyzer);
		drawn_ns = session->analyzer.now_ns;
	} while (capture_step(session->capture, STDIN_FILENO));
}

static bool run_tui(struct session *session, GError **error)
{
	/* Function names are UTF-8, and sudo may have reset the locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	struct tui tui;

	if (!terminal)
		return fail(error, "cannot use this terminal: TERM is '%s'",
			    g_getenv("TERM") ?: "");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	tui_init(&tui);
	session->analyzer.options.on_stall = tui_handle_stall;
	session->analyzer.options.context = &tui;
	run_input_loop(session, &tui);
	session->analyzer.options.on_stall = NULL;
	session->analyzer.options.context = NULL;
	tui_clear(&tui);
	endwin();
	delscreen(terminal);
	return true;
}

int command_top(int argc, char **argv)
{
	struct options options = {.format = formats_find_by_name("text")};
	g_autoptr(GError) error = NULL;
	struct output output;
	struct session session;
	int status = EXIT_FAILED;

	options_parse(&argp, argc, argv, &options);
	session_init(&session, &options);
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		(void)fail(&error, "top needs a terminal: use `looplat -p PID` in a script");
	else if (session_start(&session, STDOUT_FILENO, &error) && run_tui(&session, &error) &&
		 capture_finish(session.capture, &error) && output_open(&output, &options, &error))
		status = output_write_report(&output, &session.analyzer, NULL, &error);
	return session_finish(&session, status, error);
}
