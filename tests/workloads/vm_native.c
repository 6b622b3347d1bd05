/* A libuv program for the guests. Its pool is idle but for a few tasks, and its loop stalls in
 * libc. */
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

/* A stall outlasts the longest interval between two samples, which is a second. */
enum { STALL_COUNT = 4, STALL_MS = 1500, GAP_MS = 100 };

__attribute__((noinline)) static void format_rows(void)
{
	char row[64];

	for (uint64_t end_ns = uv_hrtime() + STALL_MS * 1000000ULL; uv_hrtime() < end_ns;)
		for (int i = 0; i < 100; i++)
			snprintf(row, sizeof(row), "%d %f", i, i / 3.0);
}

static void do_nothing(uv_work_t *request)
{
}

static void on_timer(uv_timer_t *timer)
{
	uv_work_t *request = timer->data;

	format_rows();
	uv_queue_work(timer->loop, request, do_nothing, NULL);
}

static void on_input(uv_poll_t *poll, int status, int events)
{
	uv_poll_stop(poll);
}

/* With an argument, it computes forever from the start. */
int main(int argc, char **argv)
{
	uv_loop_t *loop = uv_default_loop();
	uv_work_t request;
	uv_timer_t timer = {.data = &request};
	uv_poll_t input;

	uv_queue_work(loop, &request, do_nothing, NULL);
	uv_run(loop, UV_RUN_DEFAULT);
	uv_poll_init(loop, &input, STDIN_FILENO);
	uv_poll_start(&input, UV_READABLE, on_input);
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	while (argc > 1)
		format_rows();
	uv_run(loop, UV_RUN_DEFAULT);

	uv_timer_init(loop, &timer);
	for (int i = 0; i < STALL_COUNT; i++) {
		uv_timer_start(&timer, on_timer, GAP_MS, 0);
		uv_run(loop, UV_RUN_DEFAULT);
	}
	dprintf(STDOUT_FILENO, "{\"done\":true}\n");
	/* Stays in the loop's wait until it is killed. */
	uv_timer_start(&timer, on_timer, UINT32_MAX, 0);
	return uv_run(loop, UV_RUN_DEFAULT);
}
