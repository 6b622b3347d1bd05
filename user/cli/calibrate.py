"""Measures the process start cost for place(). `looplat calibrate --python` runs it."""

import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

START_COUNT = 9


def time_process_start() -> float:
    """Return the time from creating a pool to the result of an empty job, in milliseconds."""
    start = time.perf_counter()
    with ProcessPoolExecutor(1) as pool:
        pool.submit(os.getpid).result()
        return 1000 * (time.perf_counter() - start)


print(f"[costs]\nprocess-start={statistics.median(time_process_start() for _ in range(START_COUNT)):.3f}ms")
