#include "capture/sample_clock.h"

#include "bpf/abi/sample_clock.h"
#include "util/units.h"
#include "util/clock.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MIN_TIME_SLICE_NS = 100000 };

struct clock_event {
	int fd; /* -1 for a CPU that was offline */
	uint64_t configured_period_ns;
};

struct clock_controller {
	uint64_t periods_ns[CLOCK_RATE_COUNT];
	int cpu_count;
	struct clock_event *events;
	volatile struct sample_clock *clocks;
	struct ring_buffer *requests;
	int stop_fd;
	pthread_t thread;
	bool is_started;
};

/* The first version of struct sched_attr, which glibc declares only from 2.41. */
struct scheduling_attributes {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

/* on_timer() observes the expiry of the event's hrtimer. Excluding both user and kernel mode makes
 * perf_swevent_hrtimer() skip the overflow handler, so the event records nothing and is never
 * throttled. */
static int open_clock_event(int cpu, uint64_t period_ns)
{
	struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
					     .size = sizeof(attributes),
					     .config = PERF_COUNT_SW_CPU_CLOCK,
					     .sample_period = period_ns,
					     .disabled = 1,
					     .exclude_user = 1,
					     .exclude_kernel = 1};

	return (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool open_clock_events(struct clock_controller *controller)
{
	uint64_t period_ns = controller->periods_ns[CLOCK_RATE_FAST];

	for (int cpu = 0; cpu < controller->cpu_count; cpu++) {
		controller->events[cpu] =
			(struct clock_event){open_clock_event(cpu, period_ns), period_ns};
		if (controller->events[cpu].fd < 0 && errno != ENODEV)
			return false;
	}
	return true;
}

static size_t get_mapping_size(const struct clock_controller *controller)
{
	return (size_t)controller->cpu_count * sizeof(struct sample_clock);
}

static int discard_request(void *context, void *data, size_t size)
{
	return 0;
}

static bool open_channels(struct clock_controller *controller, const struct bpf_loader *loader)
{
	void *clocks = mmap(NULL, get_mapping_size(controller), PROT_READ | PROT_WRITE, MAP_SHARED,
			    loader->maps.sample_clocks, 0);

	if (clocks == MAP_FAILED)
		return false;
	controller->clocks = clocks;
	controller->requests =
		ring_buffer__new(loader->maps.clock_requests, discard_request, NULL, NULL);
	if (!controller->requests)
		return false;
	controller->stop_fd = eventfd(0, EFD_CLOEXEC);
	return controller->stop_fd >= 0;
}

struct clock_controller *clock_controller_open(const struct bpf_loader *loader,
					       const struct settings *settings)
{
	struct clock_controller *controller = g_new0(struct clock_controller, 1);

	controller->periods_ns[CLOCK_RATE_FAST] = MAX(settings->leave_ns, MIN_CLOCK_PERIOD_NS);
	controller->periods_ns[CLOCK_RATE_TICK] =
		MAX(settings->substitute_tick_ns, MIN_CLOCK_PERIOD_NS);
	controller->cpu_count = libbpf_num_possible_cpus();
	controller->events = g_new(struct clock_event, controller->cpu_count);
	controller->stop_fd = -1;
	for (int cpu = 0; cpu < controller->cpu_count; cpu++)
		controller->events[cpu].fd = -1;
	if (open_clock_events(controller) && open_channels(controller, loader)) {
		/* A thread that is already running on a tickless CPU reaches no hook until this. */
		for (int cpu = 0; cpu < controller->cpu_count; cpu++)
			controller->clocks[cpu].is_held =
				settings->substitute_tick_ns && controller->events[cpu].fd >= 0;
		return controller;
	}
	int saved_errno = errno;

	clock_controller_free(controller);
	errno = saved_errno;
	return NULL;
}

/* A period_ns of 0 disables the clock. Each ioctl interrupts `cpu`, so none is redundant. */
static void set_clock_period(struct clock_controller *controller, int cpu, uint64_t period_ns)
{
	struct clock_event *event = &controller->events[cpu];
	uint64_t previous_period_ns = controller->clocks[cpu].period_ns;

	if (period_ns == previous_period_ns)
		return;
	controller->clocks[cpu].period_ns = period_ns;
	if (event->fd < 0)
		return;
	if (period_ns && period_ns != event->configured_period_ns &&
	    !ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period_ns))
		event->configured_period_ns = period_ns;
	if (period_ns && previous_period_ns)
		return;
	/* On failure, restore the period, so that the next apply_leases() tries again. */
	if (ioctl(event->fd, period_ns ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
		controller->clocks[cpu].period_ns = previous_period_ns;
}

static uint64_t get_lease_end_ns(const struct clock_controller *controller, int cpu,
				 enum clock_rate rate, uint64_t now_ns)
{
	if (rate == CLOCK_RATE_TICK && controller->clocks[cpu].is_held)
		return now_ns + controller->periods_ns[rate] + TICK_LEASE_MARGIN_NS;
	return controller->clocks[cpu].lease_end_ns[rate];
}

/* Gives each clock the shortest period that has a valid lease. Returns when to call it again, or
 * UINT64_MAX. */
static uint64_t apply_leases(struct clock_controller *controller, uint64_t now_ns)
{
	uint64_t deadline_ns = UINT64_MAX;

	for (int cpu = 0; cpu < controller->cpu_count; cpu++) {
		uint64_t period_ns = 0;

		for (int rate = 0; rate < CLOCK_RATE_COUNT; rate++) {
			uint64_t end_ns = get_lease_end_ns(controller, cpu, rate, now_ns);

			if (end_ns <= now_ns)
				continue;
			deadline_ns = MIN(deadline_ns, end_ns);
			if (!period_ns || controller->periods_ns[rate] < period_ns)
				period_ns = controller->periods_ns[rate];
		}
		set_clock_period(controller, cpu, period_ns);
		/* A thread that was switched in meanwhile saw an enabled clock, and sent no
		 * request. */
		if (!period_ns && controller->clocks[cpu].is_held)
			deadline_ns = now_ns;
	}
	return deadline_ns;
}

/* From Linux 6.12, a thread with a short time slice preempts a busy one when it wakes. Its share
 * of the CPU does not change. Earlier kernels ignore runtime_ns, and a failure is as harmless. */
static void request_short_time_slice(void)
{
	struct scheduling_attributes attributes = {.size = sizeof(attributes),
						   .policy = SCHED_OTHER,
						   .nice = getpriority(PRIO_PROCESS, 0),
						   .runtime_ns = MIN_TIME_SLICE_NS};

	if (sched_getscheduler(0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *serve_requests(void *context)
{
	struct clock_controller *controller = context;
	struct pollfd sources[] = {{controller->stop_fd, POLLIN, 0},
				   {ring_buffer__epoll_fd(controller->requests), POLLIN, 0}};

	pthread_setname_np(pthread_self(), "sample-clock");
	request_short_time_slice();
	while (!sources[0].revents) {
		ring_buffer__consume(controller->requests);
		uint64_t now_ns = get_monotonic_ns();
		uint64_t deadline_ns = apply_leases(controller, now_ns);
		struct timespec timeout = {(time_t)((deadline_ns - now_ns) / NS_PER_S),
					   (long)((deadline_ns - now_ns) % NS_PER_S)};

		ppoll(sources, G_N_ELEMENTS(sources), deadline_ns == UINT64_MAX ? NULL : &timeout,
		      NULL);
	}
	return NULL;
}

bool clock_controller_start(struct clock_controller *controller)
{
	errno = pthread_create(&controller->thread, NULL, serve_requests, controller);
	controller->is_started = !errno;
	return controller->is_started;
}

void clock_controller_free(struct clock_controller *controller)
{
	if (!controller)
		return;
	if (controller->is_started) {
		eventfd_write(controller->stop_fd, 1);
		pthread_join(controller->thread, NULL);
	}
	for (int cpu = 0; cpu < controller->cpu_count; cpu++)
		if (controller->events[cpu].fd >= 0)
			close(controller->events[cpu].fd);
	if (controller->stop_fd >= 0)
		close(controller->stop_fd);
	if (controller->clocks)
		munmap((void *)controller->clocks, get_mapping_size(controller));
	ring_buffer__free(controller->requests);
	g_free(controller->events);
	g_free(controller);
}
