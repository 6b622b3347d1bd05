"""A test suite for pytest. It blocks a loop only if BLOCK_MS is set."""
import asyncio
import os
import time


def compute_for(ms):
    end = time.monotonic() + ms / 1000
    while time.monotonic() < end:
        pass


async def handle_request(ms):
    await asyncio.sleep(0.01)
    compute_for(ms)


def test_blocks_the_loop():
    asyncio.run(handle_request(int(os.environ.get("BLOCK_MS", 0))))


def test_is_slow_outside_a_loop():
    compute_for(300)


def test_is_short():
    asyncio.run(handle_request(4))
