/* A loop that waits in poll with a long timeout. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	int idle_pipe[2];

	if (pipe(idle_pipe))
		return 1;
	struct pollfd fds[] = {{idle_pipe[0], POLLIN}, {STDIN_FILENO, POLLIN}};

	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	while (poll(fds, 2, 60000) >= 0 && read(STDIN_FILENO, (char[8]){0}, 8) > 0)
		;
}
