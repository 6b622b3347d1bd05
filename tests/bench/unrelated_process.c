/* A process that no tool profiles. Prints as JSON the nanoseconds that it pays for a system call,
 * an epoll wait and a context switch, and the share of its time that interrupts take. */
#include "util/clock.h"

#include <glib.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum operation { OPERATION_SYSCALL, OPERATION_WAIT, OPERATION_YIELD };
enum { BATCH_COUNT = 300, BATCH_SIZE = 64, SPIN_COUNT = 5 };

#define SPIN_NS (20 * NS_PER_MS)
/* A longer pause is another thread, or the hypervisor. */
#define MIN_INTERRUPT_NS NS_PER_US
#define MAX_INTERRUPT_NS (50 * NS_PER_US)

/* Noise only adds time, so this returns the fastest batch's mean. */
static double time_operation_ns(enum operation operation)
{
	int epoll_fd = epoll_create1(0);
	uint64_t best_ns = UINT64_MAX;
	struct epoll_event event;

	for (int batch = 0; batch < BATCH_COUNT; batch++) {
		uint64_t start_ns = get_monotonic_ns();

		for (int i = 0; i < BATCH_SIZE; i++)
			if (operation == OPERATION_WAIT)
				epoll_pwait(epoll_fd, &event, 1, 0, NULL);
			else
				syscall(operation == OPERATION_YIELD ? SYS_sched_yield
								     : SYS_getppid);
		uint64_t batch_ns = get_monotonic_ns() - start_ns;

		best_ns = MIN(best_ns, batch_ns);
	}
	close(epoll_fd);
	return (double)best_ns / BATCH_SIZE;
}

/* Returns the least of several measurements, for the same reason. */
static double measure_interrupt_share(void)
{
	uint64_t best_ns = UINT64_MAX;

	for (int spin = 0; spin < SPIN_COUNT; spin++) {
		uint64_t now_ns = get_monotonic_ns(), end_ns = now_ns + SPIN_NS, lost_ns = 0;

		while (now_ns < end_ns) {
			uint64_t pause_ns = get_monotonic_ns() - now_ns;

			if (pause_ns > MIN_INTERRUPT_NS && pause_ns < MAX_INTERRUPT_NS)
				lost_ns += pause_ns;
			now_ns += pause_ns;
		}
		best_ns = MIN(best_ns, lost_ns);
	}
	return (double)best_ns / SPIN_NS;
}

static void *yield_until_exit(void *unused)
{
	while (!sched_yield())
		continue;
	return NULL;
}

int main(void)
{
	double interrupt_share = measure_interrupt_share();
	double syscall_ns = time_operation_ns(OPERATION_SYSCALL);
	double wait_ns = time_operation_ns(OPERATION_WAIT);

	/* The two threads share a core, so a yield returns after two calls and two switches. */
	g_thread_unref(g_thread_new("yield", yield_until_exit, NULL));
	printf("{\"syscall\":%f,\"wait\":%f,\"switch\":%f,\"interrupts\":%f}\n", syscall_ns,
	       wait_ns - syscall_ns, time_operation_ns(OPERATION_YIELD) / 2 - syscall_ns,
	       interrupt_share);
	return 0;
}
