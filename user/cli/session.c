#include "cli/session.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/stderr_queue.h"
#include "report/progress.h"
#include "util/clock.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { BLOCKED_OUTPUT_TIMEOUT_S = 3 };

static void handle_event(void *context, const struct event *event)
{
	struct session *session = context;

	if (session->extra_sink.handle)
		emit(&session->extra_sink, event);
	if (session->meter)
		blocking_meter_handle_event(session->meter, event);
	analyzer_handle_event(&session->analyzer, event);
}

void session_init(struct session *session, struct options *options)
{
	*session = (struct session){
		.options = options, .stacks = stack_table_new(), .sink = {handle_event, session}};
	options_complete_costs(options);
	options->capture.rule =
		(struct begin_event){.costs = options->analysis.costs,
				     .hints = {options->analysis.pure, options->analysis.stateful,
					       options->analysis.app, options->analysis.ignore}};
	analyzer_init(&session->analyzer, &options->analysis, session->stacks);
	if (options->fail_over_ns)
		session->meter = blocking_meter_new(&session->analyzer);
}

bool session_start(struct session *session, int command_output, GError **error)
{
	struct options *options = session->options;

	if (options->command &&
	    !child_process_fork(&session->child, options->command, command_output, error))
		return false;
	options->capture.launched_pid = session->child.pid;
	session->capture = capture_start(&options->capture, session->stacks, &session->sink, error);
	return session->capture &&
	       (!options->command || child_process_exec(&session->child, error));
}

static bool run_with_progress(struct session *session, const bool *should_stop, GError **error)
{
	const struct options *options = session->options;
	struct progress_printer progress;

	/* A launched command shares the terminal, so its output would corrupt a progress line. */
	progress_init(&progress, isatty(STDERR_FILENO) && !options->command && !options->is_quiet);
	if (!options->is_quiet) {
		session->analyzer.options.on_stall = progress_handle_stall;
		session->analyzer.options.context = &progress;
		if (!options->command && !capture_has_loop(session->capture))
			fputs("looplat: watching, but there is no event loop so far\n", stderr);
		else if (!options->command && !progress.is_terminal)
			fputs("looplat: watching\n", stderr);
	}
	while (!*should_stop && capture_step(session->capture, -1))
		progress_update(&progress, get_monotonic_ns() - session->analyzer.begin_ns,
				session->analyzer.stall_count, options->capture.duration_ns);
	bool is_done = capture_finish(session->capture, error);

	session->analyzer.options.on_stall = NULL;
	progress_clear(&progress);
	return is_done;
}

/* SIGTERM is blocked, and stays pending after it has ended the capture. */
static void terminate_if_output_is_blocked(int number, siginfo_t *info, void *context)
{
	sigset_t set;

	if (poll(&(struct pollfd){info->si_value.sival_int, POLLOUT, 0}, 1, 0))
		return;
	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

/* The report waits for its reader, such as a pager, unless SIGTERM has arrived. */
static int write_report(struct session *session, struct output *output, GError **error)
{
	struct sigaction action = {.sa_sigaction = terminate_if_output_is_blocked,
				   .sa_flags = SA_SIGINFO | SA_RESTART};
	struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo = SIGALRM,
				  .sigev_value.sival_int = fileno(output->stream)};
	const struct timespec interval = {.tv_sec = BLOCKED_OUTPUT_TIMEOUT_S};
	timer_t timer;
	bool has_timer = !sigaction(SIGALRM, &action, NULL) &&
			 !timer_create(CLOCK_MONOTONIC, &expiry, &timer);

	if (has_timer)
		timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
	int status = output_write_report(output, &session->analyzer, session->meter, error);

	if (has_timer)
		timer_delete(timer);
	return status;
}

int session_run(struct session *session, const bool *should_stop, GError **error)
{
	const struct options *options = session->options;
	/* Redirect the command's output to stderr when stdout carries a machine-readable report. */
	bool needs_stdout =
		!options->output_path && options->format != formats_find_by_name("text");
	struct output output;

	if (!stderr_queue_start(error) || !output_open(&output, options, error))
		return EXIT_FAILED;
	if (session_start(session, needs_stdout ? STDERR_FILENO : STDOUT_FILENO, error) &&
	    run_with_progress(session, should_stop, error))
		return write_report(session, &output, error);
	output_discard(&output);
	return EXIT_FAILED;
}

void session_clear(struct session *session)
{
	g_clear_pointer(&session->capture, capture_free);
	g_clear_pointer(&session->meter, blocking_meter_free);
	analyzer_clear(&session->analyzer);
	stack_table_free(session->stacks);
}

int session_finish(struct session *session, int status, const GError *error)
{
	g_autoptr(GError) command_error = NULL;

	if (error)
		command_print_error(error);
	g_clear_pointer(&session->capture, capture_free);
	if (session->child.pid && !child_process_finish(&session->child, &command_error))
		status = command_print_error(command_error);
	session_clear(session);
	options_clear(session->options);
	return status;
}
