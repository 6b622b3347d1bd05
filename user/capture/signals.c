#include "capture/signals.h"

#include "util/error.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t make_signal_set(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

static int open_signal_fd(const sigset_t *set)
{
	return sigprocmask(SIG_BLOCK, set, NULL) ? -1 : signalfd(-1, set, SFD_CLOEXEC);
}

bool signals_open(struct signal_fds *fds, GError **error)
{
	sigset_t exit_signals = make_signal_set(SIGINT), stop_signals = make_signal_set(SIGTSTP);
	struct sigaction hangup;

	sigaddset(&exit_signals, SIGTERM);
	/* nohup sets SIG_IGN, which does not apply to a blocked signal. */
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&exit_signals, SIGHUP);
	*fds = (struct signal_fds){open_signal_fd(&exit_signals), open_signal_fd(&stop_signals)};
	return (fds->exit_fd >= 0 && fds->stop_fd >= 0) ||
	       fail(error, "cannot create a signalfd: %s", g_strerror(errno));
}

void signals_close(const struct signal_fds *fds)
{
	if (fds->exit_fd >= 0)
		close(fds->exit_fd);
	if (fds->stop_fd >= 0)
		close(fds->stop_fd);
}

void signals_set_stop_blocked(bool is_blocked)
{
	sigset_t set = make_signal_set(SIGTSTP);

	sigprocmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}
