/* A native loop that makes a known number of turns through each of the three epoll calls, and then
 * one long turn with a wait on another descriptor inside it. */
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 1000, NESTED_WAIT_MS = 60 };

static double get_time_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((noinline)) void wait_inside_callback(int nested_fd)
{
	struct epoll_event event;

	epoll_wait(nested_fd, &event, 1, NESTED_WAIT_MS);
}

/* From a thread of its own, so that the loop's last turn has ended by the time it is read. */
static void *write_done_message(void *duration_ms)
{
	usleep(50000);
	dprintf(STDOUT_FILENO, "{\"ms\":%f}\n{\"done\":true,\"waits\":%d}\n",
		*(double *)duration_ms, 3 * ROUNDS + 2);
	return NULL;
}

int main(void)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int loop = epoll_create1(0), nested_fd = epoll_create1(0);

	epoll_ctl(loop, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	epoll_wait(loop, &event, 1, -1);
	for (int round = 0; round < ROUNDS; round++) {
		epoll_wait(loop, &event, 1, 0);
		epoll_pwait(loop, &event, 1, 0, NULL);
		epoll_pwait2(loop, &event, 1, &(struct timespec){0}, NULL);
	}
	double start_ms = get_time_ms();

	wait_inside_callback(nested_fd);
	double duration_ms = get_time_ms() - start_ms;

	epoll_wait(loop, &event, 1, 0);
	pthread_create(&(pthread_t){0}, NULL, write_done_message, &duration_ms);
	return epoll_wait(loop, &event, 1, -1) < 0;
}
