/* An epoll loop whose callbacks spend their time inside libc. */
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

__attribute__((noinline)) static void wait_for_retry(void)
{
	usleep(60000);
	__asm__ volatile(""); /* prevents a tail call */
}

__attribute__((noinline)) static void format_rows(void)
{
	char row[64];

	for (int i = 0; i < 150000; i++)
		snprintf(row, sizeof(row), "%d %f", i, i / 3.0);
}

int main(void)
{
	int epoll_fd = epoll_create1(0);
	struct epoll_event event = {EPOLLIN};

	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	while (epoll_wait(epoll_fd, &event, 1, 2) < 1)
		continue;
	epoll_ctl(epoll_fd, EPOLL_CTL_DEL, STDIN_FILENO, NULL);
	for (int turn = 1;; turn++) {
		epoll_wait(epoll_fd, &event, 1, 2);
		if (turn <= 120 && turn % 20 == 0)
			(turn % 40 ? wait_for_retry : format_rows)();
		if (turn == 125)
			dprintf(STDOUT_FILENO, "{\"done\":true}\n");
	}
}
