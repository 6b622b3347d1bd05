"""Thread pools under asyncio. Usage: pools.py SCENARIO [POOL]

Runs SCENARIO after a line on its standard input, and prints what its own clock measured.
"""

import asyncio
import collections
import concurrent.futures
import json
import statistics
import sys
import time
from collections.abc import Callable

THREAD_COUNT = 4
Task = collections.namedtuple("Task", "submit_s start_s end_s")
tasks: list[Task] = []


def write_message(**message):
    print(json.dumps(message), flush=True)


def query_database(duration_s):
    time.sleep(duration_s)


def build_report(duration_s):
    query_database(duration_s)


def add_term(total, term):
    return (total * 31 + term) % 1000003


def compute_checksum(duration_s):
    total, end_s = 0, time.perf_counter() + duration_s
    while time.perf_counter() < end_s:
        for term in range(100):
            total = add_term(total, term) + term**9 % 7 + term**7 % 5 + term**5 % 3 + term**11 % 2


def create_runner(pool_name) -> Callable:
    loop = asyncio.get_running_loop()
    if pool_name == "anyio":
        import anyio.to_thread

        anyio.to_thread.current_default_thread_limiter().total_tokens = THREAD_COUNT
        return anyio.to_thread.run_sync
    if pool_name == "asyncio":
        loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(THREAD_COUNT, "asyncio"))
        return asyncio.to_thread
    executor = concurrent.futures.ThreadPoolExecutor(THREAD_COUNT)
    return lambda *call: loop.run_in_executor(executor, *call)


def time_task(submit_s, function, duration_s):
    start_s = time.perf_counter()
    function(duration_s)
    tasks.append(Task(submit_s, start_s, time.perf_counter()))


def sum_full_time_s():
    changes = sorted([(task.start_s, 1) for task in tasks] + [(task.end_s, -1) for task in tasks])
    busy_count, full_s = 0, 0
    for (time_s, change), (next_time_s, _) in zip(changes, changes[1:]):
        busy_count += change
        full_s += next_time_s - time_s if busy_count == THREAD_COUNT else 0
    return full_s


async def run_clients(run, client_count, task_count, function, duration_s):
    async def run_client():
        for _ in range(task_count):
            await run(time_task, time.perf_counter(), function, duration_s)

    await asyncio.gather(*(run_client() for _ in range(client_count)))


async def backlog(run):
    await run_clients(run, 3 * THREAD_COUNT, 10, build_report, 0.1)


async def sequential(run):
    """A pool that grows on demand gets one thread, which is always busy."""
    await run_clients(run, 1, 40, build_report, 0.03)


async def underused(run):
    await sequential(run)


async def computing(run):
    await run_clients(run, 1, 4, compute_checksum, 0.2)


async def two_pools(run):
    import anyio.to_thread

    other_task = anyio.to_thread.run_sync(query_database, 1)
    await asyncio.gather(run_clients(run, 12, 4, build_report, 0.1), other_task)


async def stuck(run):
    await asyncio.Future()


async def main(scenario, pool_name):
    run = create_runner(pool_name)
    if scenario == "underused":
        await run_clients(run, THREAD_COUNT, 1, build_report, 0.02)
    if scenario == "stuck":
        asyncio.ensure_future(run_clients(run, THREAD_COUNT + 3, 1, build_report, 1000))
    tasks.clear()
    started = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, lambda: sys.stdin.readline() and started.set())
    await asyncio.sleep(0.05)
    write_message(ready=True)
    await started.wait()
    await globals()[scenario](run)
    run_times_s = [task.end_s - task.start_s for task in tasks]
    await asyncio.sleep(0.3)
    write_message(
        done=True,
        tasks=len(run_times_s),
        fullMs=1000 * sum_full_time_s(),
        busyMs=1000 * sum(run_times_s),
        medianRunMs=1000 * statistics.median(run_times_s),
        meanWaitMs=1000 * statistics.mean(task.start_s - task.submit_s for task in tasks),
    )
    await asyncio.Future()


asyncio.run(main(*sys.argv[1:]))
