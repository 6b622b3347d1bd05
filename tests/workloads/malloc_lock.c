/* A native loop that allocates while another thread holds the allocator's lock. */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { HOLD_US = 30000, SIZE_ABOVE_TCACHE_MAX = 4096 };

static sem_t is_held;

static ssize_t write_slowly(void *cookie, const char *text, size_t size)
{
	sem_post(&is_held);
	usleep(HOLD_US);
	return (ssize_t)size;
}

/* malloc_stats() writes to stderr while it holds the arena's lock. */
static void *hold_lock(void *unused)
{
	malloc_stats();
	return NULL;
}

int main(void)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int loop = epoll_create1(0);

	stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly});
	setbuf(stderr, NULL);
	sem_init(&is_held, 0, 0);
	epoll_ctl(loop, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	epoll_wait(loop, &event, 1, -1);
	pthread_create(&(pthread_t){0}, NULL, hold_lock, NULL);
	sem_wait(&is_held);
	epoll_wait(loop, &event, 1, 0);
	void *volatile block = malloc(SIZE_ABOVE_TCACHE_MAX);

	free(block);
	epoll_wait(loop, &event, 1, 20);
	dprintf(STDOUT_FILENO, "{\"done\":true}\n");
	return epoll_wait(loop, &event, 1, -1) < 0;
}
