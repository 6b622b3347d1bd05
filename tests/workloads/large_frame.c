/* An epoll loop whose slow callback has a local array with a page that is not resident. */
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

__attribute__((noinline)) static void wait_for_reply(void)
{
	char reply[2 * PAGE_BYTES];

	/* As if it had never been written, whatever ran on this stack before. */
	madvise((void *)(((uintptr_t)reply | (PAGE_BYTES - 1)) + 1), PAGE_BYTES, MADV_DONTNEED);
	usleep(60000);
}

int main(void)
{
	int epoll_fd = epoll_create1(0);
	struct epoll_event event = {EPOLLIN | EPOLLONESHOT};

	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	while (epoll_wait(epoll_fd, &event, 1, 2) < 1)
		continue;
	wait_for_reply();
	epoll_wait(epoll_fd, &event, 1, 2);
	dprintf(STDOUT_FILENO, "{\"done\":true}\n");
	for (;;)
		epoll_wait(epoll_fd, &event, 1, -1);
}
