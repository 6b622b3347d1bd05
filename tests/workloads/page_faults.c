/* A native loop that touches a mapped file whose pages are not in memory. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 4096 };

__attribute__((noinline)) long read_cold_pages(const volatile char *pages)
{
	long total = 0;

	for (long page = 0; page < PAGES; page++)
		total += pages[page * PAGE];
	return total;
}

int main(int argc, char **argv)
{
	static char filler[PAGE] = {1};
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int loop = epoll_create1(0), file = open(argv[1], O_RDWR | O_TMPFILE, 0600);

	for (int page = 0; page < PAGES; page++)
		if (write(file, filler, PAGE) != PAGE)
			return EXIT_FAILURE;
	fsync(file);
	posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
	char *pages = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ, MAP_SHARED, file, 0);

	madvise(pages, (size_t)PAGES * PAGE, MADV_RANDOM);
	epoll_ctl(loop, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	epoll_wait(loop, &event, 1, -1);
	epoll_wait(loop, &event, 1, 0);
	long total = read_cold_pages(pages);

	epoll_wait(loop, &event, 1, 0);
	dprintf(STDOUT_FILENO, "{\"done\":true,\"total\":%ld}\n", total);
	return epoll_wait(loop, &event, 1, -1) < 0;
}
