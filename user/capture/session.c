#include "capture/session.h"

#include "bpf/abi/sample_clock.h"
#include "capture/begin_gate.h"
#include "capture/capabilities.h"
#include "capture/lifecycle.h"
#include "capture/managed_pool.h"
#include "capture/rate_limiter.h"
#include "capture/record_handler.h"
#include "capture/record_queue.h"
#include "capture/resync.h"
#include "capture/sample_clock.h"
#include "capture/signals.h"
#include "capture/suspension.h"
#include "capture/task_snapshot.h"
#include "capture/thread_stats.h"
#include "capture/uprobe_watchdog.h"
#include "symbols/debug_downloader.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/procfs.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

/* Not a divisor of any common timer's period. */
#define BACKGROUND_PERIOD_NS (47 * NS_PER_MS)
#define STEP_NS (250 * NS_PER_MS)
#define TICK_NS NS_PER_S
/* A program that has neither a runtime nor a loop this long after its exec is assumed to get none.
 */
#define IDENTIFY_TIMEOUT_NS NS_PER_S
enum { TICKS_PER_RESCAN = 2, TICKS_PER_MODULE_CLEANUP = 60, RESERVED_PROCESS_COUNT = 8 };

struct capture {
	const struct capture_options *options;
	struct begin_gate gate;
	struct event_sink gate_sink;
	struct process_table table;
	struct record_queue *records;
	struct clock_controller *clock_controller; /* NULL if perf events are refused */
	struct rate_limiter rate_limiter;
	uint64_t drain_cpu_ns;	  /* since the previous rate_limiter_update() */
	uint64_t dropped_records; /* at the previous tick */
	struct signal_fds signals;
	struct debug_downloader downloader;
	uint64_t begin_cpu_ns;
	uint64_t next_tick_ns, next_step_ns, tick_count;
	uint64_t end_ns; /* later records are discarded */
};

/* `query` is clock_gettime or clock_getres, which cannot fail for the clocks used here. */
static uint64_t query_clock_ns(int (*query)(clockid_t, struct timespec *), clockid_t clock)
{
	struct timespec time = {0};

	query(clock, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static bool has_nohz_full_cpus(void)
{
	g_autofree char *cpus = NULL;

	return g_file_get_contents("/sys/devices/system/cpu/nohz_full", &cpus, NULL, NULL) &&
	       g_ascii_isdigit(*cpus);
}

static struct bpf_loader_options make_loader_options(const struct capture_options *options,
						     const GArray *targets)
{
	uint64_t budget_ns = options->rule.costs.budget_ns;
	uint64_t leave_ns = MIN(options->rule.costs.leave_ns, budget_ns);
	uint64_t tick_ns = query_clock_ns(clock_getres, CLOCK_MONOTONIC_COARSE);
	uint64_t required_tick_ns = MAX(budget_ns / 2, MIN_CLOCK_PERIOD_NS);
	struct bpf_loader_options result = {
		.settings = {.budget_ns = budget_ns,
			     .leave_ns = MAX(leave_ns, MIN_CLOCK_PERIOD_NS),
			     .background_period_ns = BACKGROUND_PERIOD_NS,
			     .tick_ns = tick_ns,
			     .times_callbacks = options->times_callbacks},
		.hook = options->hook,
		.process_count = targets->len,
		.expects_uprobes = options->launched_pid && options->uses_pool_probes};

	if (required_tick_ns < tick_ns || has_nohz_full_cpus())
		result.settings.substitute_tick_ns = MIN(required_tick_ns, tick_ns);
	if (options->selection.may_be_empty)
		result.process_count += RESERVED_PROCESS_COUNT;
	for (guint i = 0; i < targets->len; i++)
		result.thread_count +=
			g_array_index(targets, struct selected_process, i).thread_count;
	return result;
}

static void handle_record(void *context, const void *record)
{
	struct capture *capture = context;
	const struct record_header *header = record;

	if (header->at_ns <= capture->end_ns)
		record_handler_dispatch(&capture->table, record);
}

/* Each process takes one descriptor for its memory, and up to two for each uprobe. */
static void raise_file_limit(struct process_table *table)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		if (limit.rlim_cur == limit.rlim_max)
			return;
		limit.rlim_cur = limit.rlim_max;
		if (!setrlimit(RLIMIT_NOFILE, &limit))
			return;
	}
	process_table_report_error(table, "raise RLIMIT_NOFILE");
}

static void identify_registered_processes(struct process_table *table)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->processes);

	for (const GList *item = processes; item; item = item->next) {
		struct tracked_process *process = item->data;

		if (process->target && !process->exec_ns && !process->is_ignored)
			process_table_identify(table, process, true);
	}
}

/* Finds what the hooks cannot: a child that was forked before they were attached, or a process that
 * has since taken the name or joined the cgroup. */
static void rescan_targets(struct capture *capture, const struct selection *selection)
{
	g_autoptr(GArray) targets = selection_find_processes(selection, NULL);

	/* After a failure, the processes before the failing one are registered all the same. */
	if (!targets || task_snapshot_register_targets(&capture->table, targets, NULL) == 0)
		return;
	identify_registered_processes(&capture->table);
	task_snapshot_discover_threads(&capture->table);
}

static gboolean needs_non_epoll_hooks(void *pid, void *value, void *context)
{
	const struct tracked_process *process = value;
	const struct process_table *table = context;

	/* If another process has a loop, one without a loop is probably its supervisor. */
	return process->lacks_epoll && (process->threads->len || !table->reported_loop_count);
}

static void update_non_epoll_hooks(struct process_table *table)
{
	bool is_needed = g_hash_table_find(table->processes, needs_non_epoll_hooks, table);

	if (!bpf_loader_set_non_epoll_hooks(&table->loader, is_needed))
		process_table_report_error(table, "attach to poll, select and io_uring_enter");
}

static uint64_t get_end_ns(const struct capture_options *options, uint64_t begin_ns)
{
	return options->duration_ns ? begin_ns + options->duration_ns : UINT64_MAX;
}

static void emit_begin(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	struct event event = {.kind = EVENT_BEGIN, .at_ns = get_monotonic_ns()};

	event.begin = (struct begin_event){
		.unix_ns = (int64_t)query_clock_ns(clock_gettime, CLOCK_REALTIME),
		.costs = options->rule.costs,
		.hints = options->rule.hints,
		.cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
		.hook = hook_get_name(capture->table.loader.hook)};
	capture->table.begin_ns = event.at_ns;
	capture->begin_cpu_ns = query_clock_ns(clock_gettime, CLOCK_PROCESS_CPUTIME_ID);
	capture->next_tick_ns = event.at_ns + TICK_NS;
	capture->end_ns = get_end_ns(options, event.at_ns);
	capture->downloader.deadline_ns = capture->end_ns;
	process_table_emit(&capture->table, &event);
}

/* New processes, uprobes and source maps appear during a capture, so their capabilities stay. */
static bool drop_capabilities(const struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;
	uint64_t kept = CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(SYS_PTRACE) |
			CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(CHECKPOINT_RESTORE) |
			CAPABILITY(SETUID) | CAPABILITY(SETGID);
	bool uses_perf_uprobes = !capture->table.loader.has_uprobe_multi &&
				 (options->uses_pool_probes || options->times_callbacks);

	if (uses_perf_uprobes || !capabilities_are_effective(CAPABILITY(BPF) | CAPABILITY(PERFMON)))
		kept |= CAPABILITY(SYS_ADMIN);
	if (options->launched_pid)
		kept |= CAPABILITY(KILL);
	if (options->creates_files)
		kept |= CAPABILITY(DAC_OVERRIDE);
	return capabilities_restrict(kept, error);
}

/* Opening the clocks may need CAP_SYS_ADMIN, which their thread must not inherit. */
static bool start_clocks_and_drop_capabilities(struct capture *capture,
					       const struct settings *settings, GError **error)
{
	capture->clock_controller = clock_controller_open(&capture->table.loader, settings);
	int open_errno = errno;

	if (!drop_capabilities(capture, error))
		return false;
	if (!record_queue_start(capture->records))
		return fail(error, "cannot start a thread: %s", g_strerror(errno));
	if (!capture->clock_controller || !clock_controller_start(capture->clock_controller))
		symbolizer_emit_note(&capture->table.symbolizer, 0,
				     "Stacks are sampled only at the kernel's tick, every %.0f ms: "
				     "cannot start the sample clock: %s.",
				     ns_to_ms(settings->tick_ns),
				     g_strerror(capture->clock_controller ? errno : open_errno));
	return true;
}

static void start_watchdog(struct process_table *table)
{
	table->watchdog = uprobe_watchdog_start();
	if (!table->watchdog)
		symbolizer_emit_note(&table->symbolizer, 0,
				     "The pool's probes stay attached under SIGSTOP: cannot start "
				     "the watchdog process: %s.",
				     g_strerror(errno));
}

static void reset_watchdog_timeout(const struct process_table *table)
{
	if (table->watchdog)
		uprobe_watchdog_reset_timeout(table->watchdog, &table->loader.maps);
}

static GArray *find_initial_targets(const struct capture_options *options, GError **error)
{
	if (!options->launched_pid)
		return selection_find_processes(&options->selection, error);
	struct selected_process launched = {.pid = options->launched_pid, .thread_count = 1};

	return g_array_append_val(g_array_new(FALSE, FALSE, sizeof(launched)), launched);
}

static bool attach_to_targets(struct capture *capture, GError **error)
{
	const struct capture_options *options = capture->options;
	struct process_table *table = &capture->table;
	g_autoptr(GArray) targets = find_initial_targets(options, error);

	if (!targets)
		return false;
	struct bpf_loader_options loader_options = make_loader_options(options, targets);

	if (!bpf_loader_load(&table->loader, &loader_options, error))
		return false;
	reset_watchdog_timeout(table);
	capture->records = record_queue_new(table->loader.maps.records);
	if (!capture->records)
		return fail(error, "cannot map the ring buffer: %s", g_strerror(errno));
	if (task_snapshot_register_targets(table, targets, error) < 0)
		return false;
	identify_registered_processes(table);
	if (!bpf_loader_finish_load(&table->loader, error))
		return false;
	emit_begin(capture);
	if (!bpf_loader_attach(&table->loader, error))
		return false;
	task_snapshot_discover_threads(table);
	if (!options->launched_pid)
		rescan_targets(capture, &options->selection);
	update_non_epoll_hooks(table);
	return start_clocks_and_drop_capabilities(capture, &loader_options.settings, error);
}

struct capture *capture_start(const struct capture_options *options, struct stack_table *stacks,
			      const struct event_sink *sink, GError **error)
{
	struct capture *capture = g_new0(struct capture, 1);

	capture->options = options;
	capture->gate = (struct begin_gate){sink, stacks};
	capture->gate_sink = (struct event_sink){begin_gate_handle_event, &capture->gate};
	process_table_init(&capture->table, stacks, &capture->gate_sink, options->rule.hints.app);
	capture->table.symbolizer.downloader =
		options->uses_debuginfod ? &capture->downloader : NULL;
	capture->table.times_callbacks = options->times_callbacks;
	capture->table.uses_pool_probes = options->uses_pool_probes;
	raise_file_limit(&capture->table);
	bool has_signals = signals_open(&capture->signals, error);

	capture->downloader = (struct debug_downloader){capture->signals.exit_fd,
							get_end_ns(options, get_monotonic_ns())};
	if (has_signals && options->uses_pool_probes)
		start_watchdog(&capture->table);
	if (!has_signals || !attach_to_targets(capture, error))
		g_clear_pointer(&capture, capture_free);
	return capture;
}

/* The threads map is ahead of the ring buffer. Draining between reading an open turn and emitting
 * it keeps each thread's events in order. */
static void emit_open_turns(struct capture *capture)
{
	struct open_turn {
		uint32_t global_tid;
		struct event event;
	} turn;
	struct process_table *table = &capture->table;
	g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(turn));
	struct tracked_thread *thread;
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, table->threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&thread)) {
		turn.global_tid = thread->global_tid;
		if (thread->id && thread->has_open_turn &&
		    thread_stats_read_open_turn(table, thread, &turn.event))
			g_array_append_val(turns, turn);
	}
	record_queue_drain(capture->records, handle_record, capture);
	for (guint i = 0; i < turns->len; i++) {
		turn = g_array_index(turns, struct open_turn, i);
		thread = tracked_thread_find(table, turn.global_tid);
		uint64_t start_ns = turn.event.turn.start_ns;

		if (thread && thread->id == turn.event.thread &&
		    thread->closed_turn_ns < start_ns &&
		    turn.event.at_ns - start_ns > capture->options->rule.costs.budget_ns)
			process_table_emit(table, &turn.event);
	}
}

static void poll_process(struct process_table *table, struct tracked_process *process,
			 uint64_t now_ns)
{
	if (process->exec_ns)
		process_table_identify(table, process,
				       now_ns > process->exec_ns + IDENTIFY_TIMEOUT_NS);
	uprobe_manager_limit_rate(table, process, now_ns);
	for (guint i = process->threads->len; i--;) {
		struct tracked_thread *thread = process->threads->pdata[i];

		if (thread->id || now_ns < thread->start_ns + IDENTIFY_TIMEOUT_NS)
			tracked_thread_find_runtime_state(table, thread, now_ns);
		if (tracked_thread_ensure_reported(table, thread, now_ns)) {
			thread_stats_emit_totals(table, thread, now_ns);
		} else if (thread->role == ROLE_UNKNOWN && !process->exec_ns &&
			   !thread->next_pool_search_ns) {
			/* Without a loop, its TURN_STARTUP would be sampled until it exits. */
			tracked_thread_remove(table, thread);
		}
	}
}

static void poll_all_processes(struct process_table *table, uint64_t now_ns)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->processes);

	for (const GList *item = processes; item; item = item->next) {
		struct tracked_process *process = item->data;

		if (process->exit_ns && now_ns > process->exit_ns + STEP_NS)
			lifecycle_remove_exited_process(table, process);
		else
			poll_process(table, process, now_ns);
	}
}

static void emit_tick(const struct capture *capture, enum event_kind kind, uint64_t now_ns)
{
	const struct process_table *table = &capture->table;
	struct loss_counters counters = bpf_loader_get_loss_counters(&table->loader);
	struct event event = {.kind = kind, .at_ns = now_ns, .tick.lost = table->symbolizer.lost};

	event.tick.lost.dropped_events = counters.dropped_records;
	event.tick.lost.dropped_threads = counters.dropped_threads;
	event.tick.lost.thinned_samples = counters.thinned_samples;
	event.tick.collector_cpu_ns =
		query_clock_ns(clock_gettime, CLOCK_PROCESS_CPUTIME_ID) - capture->begin_cpu_ns;
	process_table_emit(table, &event);
}

static gboolean is_process_measured(void *pid, void *value, void *unused)
{
	const struct tracked_process *process = value;

	return (!process->requires_runtime && !process->is_ignored) ||
	       (process->target && process->target->runtime_module);
}

static bool has_targets(const struct capture *capture)
{
	if (capture->options->selection.may_be_empty)
		return true;
	if (capture->options->launched_pid)
		return process_table_find(&capture->table, capture->options->launched_pid);
	return g_hash_table_find(capture->table.processes, is_process_measured, NULL);
}

static void handle_tick(struct capture *capture, uint64_t now_ns)
{
	struct process_table *table = &capture->table;
	struct selection selection = capture->options->selection;
	uint64_t dropped_records = bpf_loader_get_loss_counters(&table->loader).dropped_records;

	poll_all_processes(table, now_ns);
	emit_open_turns(capture);
	emit_tick(capture, EVENT_TICK, now_ns);
	update_non_epoll_hooks(table);
	selection.pids = NULL;
	if (++capture->tick_count % TICKS_PER_RESCAN == 0 && (selection.name || selection.cgroup))
		rescan_targets(capture, &selection);
	if (capture->tick_count % TICKS_PER_MODULE_CLEANUP == 0)
		process_table_close_unused_modules(table);
	if (dropped_records != capture->dropped_records)
		resync_process_table(table);
	capture->dropped_records = dropped_records;
}

static void drain_ring_buffer(struct capture *capture)
{
	uint64_t start_ns = query_clock_ns(clock_gettime, CLOCK_THREAD_CPUTIME_ID);

	record_queue_drain(capture->records, handle_record, capture);
	capture->drain_cpu_ns += query_clock_ns(clock_gettime, CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void update_sample_interval(struct capture *capture, uint64_t now_ns)
{
	uint64_t interval_ns =
		rate_limiter_update(&capture->rate_limiter, capture->drain_cpu_ns,
				    g_hash_table_size(capture->table.processes), now_ns);

	bpf_loader_set_min_sample_interval(&capture->table.loader, interval_ns);
	capture->drain_cpu_ns = 0;
}

/* Returns false if the capture has ended. */
static bool wait_for_work(struct capture *capture, int wake_fd)
{
	struct pollfd sources[] = {{capture->signals.exit_fd, POLLIN, 0},
				   {capture->signals.stop_fd, POLLIN, 0},
				   {record_queue_get_fd(capture->records), POLLIN, 0},
				   {wake_fd, POLLIN, 0}};
	uint64_t deadline_ns = MIN(MIN(capture->next_step_ns, capture->next_tick_ns),
				   MIN(capture->table.next_pool_search_ns, capture->end_ns));
	uint64_t timeout_ns = subtract_saturating(deadline_ns, get_monotonic_ns());
	int timeout_ms = (int)((timeout_ns + NS_PER_MS - 1) / NS_PER_MS);

	record_queue_set_busy(capture->records, false);
	if (record_queue_has_records(capture->records))
		timeout_ms = 0;
	if (poll(sources, G_N_ELEMENTS(sources), timeout_ms) < 0 && errno != EINTR) {
		process_table_report_error(&capture->table, "poll the ring buffer");
		return false;
	}
	record_queue_set_busy(capture->records, true);
	if (sources[1].revents)
		suspension_stop_until_continued(&capture->table);
	return !sources[0].revents && get_monotonic_ns() < capture->end_ns;
}

bool capture_step(struct capture *capture, int wake_fd)
{
	if (!wait_for_work(capture, wake_fd))
		return false;
	uint64_t now_ns = get_monotonic_ns();

	drain_ring_buffer(capture);
	if (managed_pool_search_candidates(&capture->table, now_ns))
		task_snapshot_discover_workers(&capture->table);
	if (now_ns >= capture->next_tick_ns) {
		capture->next_tick_ns += ((now_ns - capture->next_tick_ns) / TICK_NS + 1) * TICK_NS;
		handle_tick(capture, now_ns);
	} else if (now_ns >= capture->next_step_ns) {
		emit_open_turns(capture);
	} else {
		return has_targets(capture);
	}
	capture->next_step_ns = now_ns + STEP_NS;
	reset_watchdog_timeout(&capture->table);
	managed_pool_emit_queues(&capture->table);
	update_sample_interval(capture, now_ns);
	return has_targets(capture);
}

bool capture_has_loop(const struct capture *capture)
{
	return capture->table.reported_loop_count;
}

bool capture_follows_task(const struct capture *capture, uint32_t tid)
{
	uint64_t pid;

	return procfs_read_status_field(tid, "Tgid", 10, &pid) &&
	       process_table_find(&capture->table, (uint32_t)pid);
}

bool capture_finish(struct capture *capture, GError **error)
{
	capture->end_ns = get_monotonic_ns();
	poll_all_processes(&capture->table, capture->end_ns);
	emit_open_turns(capture);
	if (capture->downloader.abandoned_build_id)
		symbolizer_emit_note(&capture->table.symbolizer, 0,
				     "Some names may be missing: a download from debuginfod timed "
				     "out. `debuginfod-find debuginfo %s` puts it in the cache.",
				     capture->downloader.abandoned_build_id);
	emit_tick(capture, EVENT_END, get_monotonic_ns());
	record_queue_set_busy(capture->records, false);
	suspension_detach_permanently(&capture->table);
	if (capture_has_loop(capture))
		return true;
	if (capture->table.no_loop_reason)
		return fail(error, "no event loop found: %s", capture->table.no_loop_reason);
	return fail(error, "no event loop found: no thread of the target or its children keeps "
			   "returning to a wait on several descriptors. A server with a thread for "
			   "each connection has no loop to block");
}

void capture_free(struct capture *capture)
{
	clock_controller_free(capture->clock_controller);
	g_clear_pointer(&capture->records, record_queue_free);
	process_table_clear(&capture->table);
	begin_gate_clear(&capture->gate);
	g_clear_pointer(&capture->table.watchdog, uprobe_watchdog_free);
	signals_close(&capture->signals);
	g_free(capture->downloader.abandoned_build_id);
	g_free(capture);
}
