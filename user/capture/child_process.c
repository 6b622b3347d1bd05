#include "capture/child_process.h"

#include "util/sudo_user.h"
#include "util/error.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGTERM_TIMEOUT_MS = 5000, EXIT_EXEC_FAILED = 127 };

static _Noreturn void run_child(char **command, int socket_fd, int stdout_fd)
{
	char release_byte;

	if (read(socket_fd, &release_byte, 1) != 1)
		_exit(EXIT_EXEC_FAILED);
	signal(SIGPIPE, SIG_DFL);
	if (dup2(stdout_fd, STDOUT_FILENO) >= 0 && sudo_user_switch_permanently())
		execvp(command[0], command);
	int exec_errno = errno;

	send(socket_fd, &exec_errno, sizeof(exec_errno), MSG_NOSIGNAL);
	_exit(EXIT_EXEC_FAILED);
}

bool child_process_fork(struct child_process *child, char **command, int stdout_fd, GError **error)
{
	int socket_fds[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket_fds) ? -1 : fork();

	if (pid < 0)
		return fail(error, "cannot start %s: %s", command[0], g_strerror(errno));
	if (!pid) {
		close(socket_fds[0]);
		run_child(command, socket_fds[1], stdout_fd);
	}
	close(socket_fds[1]);
	*child = (struct child_process){
		.command = command, .pid = (uint32_t)pid, .socket_fd = socket_fds[0]};
	return true;
}

bool child_process_exec(struct child_process *child, GError **error)
{
	int exec_errno;

	if (send(child->socket_fd, "", 1, MSG_NOSIGNAL) != 1)
		return fail(error, "cannot start %s: %s", child->command[0], g_strerror(errno));
	child->has_executed =
		read(child->socket_fd, &exec_errno, sizeof(exec_errno)) != sizeof(exec_errno);
	if (child->has_executed)
		return true;
	return fail(error, "cannot run %s: %s%s", child->command[0], g_strerror(exec_errno),
		    exec_errno == ENOENT && g_getenv("SUDO_UID")
			    ? " (sudo resets PATH: give the full path)"
			    : "");
}

static bool wait_for_exit(pid_t pid, int timeout_ms, int *status)
{
	struct pollfd process = {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0};

	/* If pidfd_open() has failed, poll() ignores the descriptor and waits for timeout_ms. */
	poll(&process, 1, timeout_ms);
	if (process.fd >= 0)
		close(process.fd);
	return waitpid(pid, status, WNOHANG) == pid;
}

bool child_process_finish(struct child_process *child, GError **error)
{
	const int exit_grace_ms = 200; /* on_exit() runs before waitpid() can succeed */
	pid_t pid = (pid_t)child->pid;
	int status;

	close(child->socket_fd);
	if (!wait_for_exit(pid, exit_grace_ms, &status)) {
		if (kill(pid, SIGTERM))
			return fail(error, "cannot send SIGTERM to %s (%d): %s", child->command[0],
				    pid, g_strerror(errno));
		return wait_for_exit(pid, SIGTERM_TIMEOUT_MS, &status) ||
		       fail(error, "%s (%d) did not end on SIGTERM, and is still running",
			    child->command[0], pid);
	}
	if (!child->has_executed)
		return true;
	/* Ctrl-C reaches the command too. */
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT)
		return fail(error, "%s was killed by SIG%s", child->command[0],
			    sigabbrev_np(WTERMSIG(status)) ?: "RT");
	if (WIFEXITED(status) && WEXITSTATUS(status) && WEXITSTATUS(status) != 128 + SIGINT)
		return fail(error, "%s exited with status %d", child->command[0],
			    WEXITSTATUS(status));
	return true;
}
