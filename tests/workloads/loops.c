/* A native loop on any kind of wait, with one slow callback. Usage: loops WAIT [CALLBACK] */
#include <liburing.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <unistd.h>
#include <uv.h>

enum { TURNS = 100, SLOW_EVERY = 25, WAIT_MS = 2, SLOW_MS = 60 };

static int idle_pipe[2], turns;
static void (*slow_callback)(void);

__attribute__((noinline)) static void rebuild_index(void)
{
	for (uint64_t end = uv_hrtime() + SLOW_MS * 1000000ULL; uv_hrtime() < end;)
		for (volatile int i = 0; i < 100000; i++) /* the hot line */
			;
}

static void poll_peer(void)
{
	poll(&(struct pollfd){idle_pipe[0], POLLIN}, 1, SLOW_MS);
}

static void spin_forever(void)
{
	for (;;)
		rebuild_index();
}

static void run_generated(void)
{
	/* push rbp; mov rbp, rsp; mov ecx, 1 << 27; again: dec ecx; jnz again; pop rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\xb9\0\0\0\x08\xff\xc9\x75\xfc\x5d\xc3";
	static void *page;
	char path[32];

	if (!page) {
		page = memcpy(mmap(NULL, 4096, PROT_EXEC | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0),
			      code, sizeof(code));
		snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
		FILE *map = fopen(path, "w");

		fprintf(map, "%lx 10 Ledger.settle(int)\r\n", (unsigned long)page);
		fclose(map);
	}
	((void (*)(void))page)();
}

static void on_turn(uv_timer_t *timer)
{
	if (++turns % SLOW_EVERY == 0 && turns <= TURNS)
		slow_callback();
	if (turns == TURNS + 5)
		dprintf(STDOUT_FILENO, "{\"done\":true}\n");
}

static int wait_for_events(const char *kind, struct io_uring *ring, int timeout_ms)
{
	struct pollfd fds[] = {{idle_pipe[0], POLLIN}, {STDIN_FILENO, POLLIN}};
	struct __kernel_timespec timeout = {.tv_nsec = timeout_ms * 1000000LL};
	struct io_uring_cqe *completion;
	fd_set set = {{1 << idle_pipe[0] | 1 << STDIN_FILENO}};

	if (!strcmp(kind, "io_uring"))
		io_uring_wait_cqe_timeout(ring, &completion, &timeout);
	else if (!strcmp(kind, "select"))
		return select(idle_pipe[0] + 1, &set, NULL, NULL,
			      &(struct timeval){.tv_usec = timeout_ms * 1000L});
	else if (!strcmp(kind, "ppoll"))
		return ppoll(fds, 2, (void *)&timeout, NULL);
	else if (!strcmp(kind, "poll"))
		return poll(fds, 2, timeout_ms);
	return poll(fds + 1, 1, 0);
}

static void on_tick(uv_timer_t *timer)
{
	if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0))
		on_turn(timer);
}

int main(int argc, char **argv)
{
	const char *name = argc > 2 ? argv[2] : "";
	struct io_uring ring;
	uv_timer_t timer;

	if (!strcmp(name, "poll_peer"))
		slow_callback = poll_peer;
	else if (!strcmp(name, "generated"))
		slow_callback = run_generated;
	else if (!strcmp(name, "spin"))
		slow_callback = spin_forever;
	else
		slow_callback = rebuild_index;
	if (pipe(idle_pipe) || (!strcmp(argv[1], "io_uring") && io_uring_queue_init(4, &ring, 0)))
		return 1;
	dprintf(STDOUT_FILENO, "{\"ready\":true}\n");
	if (!strcmp(argv[1], "libuv")) {
		uv_timer_init(uv_default_loop(), &timer);
		uv_timer_start(&timer, on_tick, WAIT_MS, WAIT_MS);
		return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	}
	for (int has_started = 0;;) {
		if (wait_for_events(argv[1], &ring, WAIT_MS))
			has_started = read(STDIN_FILENO, (char[8]){0}, 8) > 0;
		if (has_started)
			on_turn(NULL);
	}
}
