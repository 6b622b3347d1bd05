#include "rules/runtime_advice.h"

#include <fnmatch.h>
#include <glib.h>

#define PYTHON_DEFAULTS                                         \
	.runtime = "python", .worker_kind = WORKER_NEW_PROCESS, \
	.old_generation_advice = "call gc.freeze() once start-up has built the long-lived objects"

#define JAVA_DEFAULTS                                                                       \
	.runtime = "java", .worker_kind = WORKER_OF_EXECUTOR, .heap_limit_flag = "-Xmx",    \
	.async_child = "Process.onExit",                                                    \
	.old_generation_advice = "raise -Xmx, or use a concurrent collector (-XX:+UseZGC)", \
	.false_yields = "A task that is queued with execute() can run in the same turn"

static const struct runtime_advice runtimes[] = {
	{
		.runtime = "native",
		.old_generation_advice = "raise its limit if it is near",
		.yield_line = "a return to the loop",
		.worker = "a worker thread",
		.thread = "a worker thread",
		.timer = "one of the loop's own timers",
		.false_yields =
			"Work that is queued for the same turn does not give the loop a turn",
	},
	{
		.runtime = "node",
		.yield_line = "`await new Promise(setImmediate)`",
		.worker = "a Worker",
		.thread = "a Worker",
		.timer = "setTimeout",
		.false_yields = "`await` on a settled promise and process.nextTick did not give "
				"the loop a turn",
		.young_generation_flag = "--max-semi-space-size",
		.heap_limit_flag = "--max-old-space-size",
		.old_generation_advice = "raise --max-old-space-size if the heap is near it",
	},
	{
		PYTHON_DEFAULTS,
		.loop_files = "*/@(python3.*/asyncio|*-packages/@(uvloop|*_asyncio))/*",
		.yield_line = "`await asyncio.sleep(0)`",
		.worker = "a process pool (loop.run_in_executor with a ProcessPoolExecutor)",
		.thread = "a thread, with asyncio.to_thread",
		.timer = "`await asyncio.sleep()`",
		.false_yields =
			"`await` on a coroutine that never suspends did not give the loop a turn",
	},
	{
		PYTHON_DEFAULTS,
		.loop_files = "*-packages/@(gevent/*|gunicorn/workers/ggevent.py)",
		/* sleep(0) can run other greenlets without polling for I/O. */
		.yield_line = "`gevent.sleep(0.001)`",
		.worker = "another process",
		.thread = "a thread, with gevent.get_hub().threadpool",
		.timer = "`gevent.sleep()`",
		.async_child = "gevent.subprocess",
		.async_lookup = "gevent.socket.getaddrinfo",
		.false_yields = "A switch to another greenlet did not give the hub a turn",
	},
	{
		PYTHON_DEFAULTS,
		.loop_files = "*-packages/twisted/*",
		.yield_line = "`twisted.internet.task.cooperate`",
		.worker = "another process (reactor.spawnProcess)",
		.thread = "a thread, with twisted.internet.threads.deferToThread",
		.timer = "`twisted.internet.task.deferLater`",
		.async_child = "reactor.spawnProcess",
		.async_lookup = "reactor.resolve",
		.false_yields = "A Deferred that had already fired did not give the reactor a turn",
	},
	{
		PYTHON_DEFAULTS,
		.loop_files = "*-packages/trio/*",
		.yield_line = "`await trio.sleep(0)`",
		.worker = "another process",
		.thread = "a thread, with trio.to_thread.run_sync",
		.timer = "`await trio.sleep()`",
		.async_child = "trio.run_process",
		.async_lookup = "trio.socket.getaddrinfo",
		.false_yields =
			"`await` on a coroutine that never suspends did not give the loop a turn",
	},
	{
		PYTHON_DEFAULTS,
		.yield_line = "the loop library's shortest sleep",
		.worker = "a process pool",
		.thread = "a thread",
		.timer = "the loop library's own sleep",
		.async_child = "the loop library's own way to start a process",
		.async_lookup = "the loop library's resolver",
		.false_yields = "A switch to another task did not give the loop a turn",
	},
	{
		JAVA_DEFAULTS,
		.loop_files = "io/vertx/*",
		.yield_line = "`vertx.setTimer(1, next)`",
		.worker = "a worker thread, with executeBlocking",
		.thread = "a worker thread, with executeBlocking",
		.timer = "`vertx.setTimer`",
	},
	{
		JAVA_DEFAULTS,
		.loop_files = "reactor/*",
		.yield_line = "`eventLoop.schedule(next, 0, SECONDS)`",
		.worker = "another scheduler, with subscribeOn(Schedulers.parallel())",
		.thread = "another scheduler, with subscribeOn(Schedulers.boundedElastic())",
		.timer = "`Mono.delay`",
	},
	{
		JAVA_DEFAULTS,
		.yield_line = "`eventLoop.schedule(next, 0, SECONDS)`",
		.worker = "an executor",
		.thread = "an executor",
		.timer = "`eventLoop.schedule`",
	},
};

const struct runtime_advice *runtime_advice_find(const char *runtime)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
		if (!g_ascii_strcasecmp(runtimes[i].runtime, runtime))
			return &runtimes[i];
	return runtimes;
}

const struct runtime_advice *runtime_advice_find_generic(const char *runtime)
{
	const struct runtime_advice *advice = runtime_advice_find(runtime);

	/* A runtime's rows are adjacent, and end with the one for no library. */
	while (advice->loop_files)
		advice++;
	return advice;
}

const struct runtime_advice *runtime_advice_find_by_file(const char *file)
{
	for (size_t i = 0; file && i < G_N_ELEMENTS(runtimes); i++)
		if (runtimes[i].loop_files && !fnmatch(runtimes[i].loop_files, file, FNM_EXTMATCH))
			return &runtimes[i];
	return NULL;
}

struct costs runtime_advice_get_costs(const struct runtime_advice *advice, struct costs costs)
{
	if (advice->worker_kind == WORKER_OF_EXECUTOR) {
		costs.worker_start_ns = costs.hand_off_ns;
		costs.worker_start_source = costs.hand_off_source;
		costs.is_worker_running = true;
	} else if (advice->worker_kind == WORKER_NEW_PROCESS) {
		costs.worker_start_ns = costs.process_start_ns;
		costs.worker_start_source = costs.process_start_source;
	}
	return costs;
}
