/* Closes one epoll loop and starts another, deeper in the stack and on another descriptor. */
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { TURNS = 100, WAIT_MS = 5 };

static void run_loop(int fd)
{
	struct epoll_event event;

	for (int turn = 0; turn < TURNS; turn++)
		epoll_wait(fd, &event, 1, WAIT_MS);
}

__attribute__((noinline)) static void run_deeper_loop(int fd)
{
	struct epoll_event events[64];

	run_loop(fd);
	dprintf(STDOUT_FILENO, "{\"done\":true}\n");
	epoll_wait(fd, events, 64, -1);
}

int main(void)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int first_fd = epoll_create1(0), second_fd = epoll_create1(0);

	epoll_ctl(first_fd, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	epoll_wait(first_fd, &event, 1, -1);
	epoll_wait(first_fd, &event, 1, WAIT_MS);
	close(first_fd);
	run_deeper_loop(second_fd);
}
