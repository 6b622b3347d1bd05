"""An asyncio server. Usage: server.py asyncio|uvloop [HANDLER]

After a line on its standard input it requests /HANDLER four times, and prints each duration.
"""

import asyncio
import ctypes
import json
import sys
import threading
import time

DOCUMENT = json.dumps([[i / 7, str(i)] * 50 for i in range(6000)])


def write_message(**message):
    print(json.dumps(message), flush=True)


async def sleep_blocking():
    before = 1
    time.sleep(0.06)
    return before


def count_primes(limit):
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))


async def compute_hash():
    total, end = 0, time.perf_counter() + 0.25
    while time.perf_counter() < end:
        total = (total * 31 + 3**200 + total**3) % 1000003  # the hot line
    return total


async def parse():
    return len(json.loads(DOCUMENT))


def add_timing(function):
    def timed_call(*args, **kwargs):
        return function(*args, **kwargs)

    return timed_call


async def parse_timed():
    return len(add_timing(json.loads)(DOCUMENT))


def 集計(depth):
    return 集計(depth - 1) if depth else time.sleep(0.04)


async def deep():
    集計(400)


def refresh_entry():
    sum(range(2000))


async def burst():
    for _ in range(3000):
        asyncio.get_running_loop().call_soon(refresh_entry)


def short_neighbour():
    sum(range(5000))


def long_neighbour():
    end = time.perf_counter() + 0.04
    while time.perf_counter() < end:
        pass


async def neighbours():
    for callback in short_neighbour, long_neighbour, short_neighbour:
        asyncio.get_running_loop().call_soon(callback)


async def contended():
    # One call that never releases the GIL, and has no Python frame.
    threading.Timer(0.005, pow, (7, 700_000)).start()
    await asyncio.sleep(0.02)


def derive_key():
    return pow(7, 700_000)


def call_driver():
    ctypes.PyDLL(None).usleep(80_000)  # PyDLL keeps the GIL during a call


def rank_results():
    end = time.perf_counter() + 0.15
    while time.perf_counter() < end:
        count_primes(40)


async def poll_during(function):
    """Each sleep releases the GIL, which the loop then has to wait for."""
    thread = threading.Timer(0.005, function)
    thread.start()
    while thread.is_alive():
        await asyncio.sleep(0.01)
        for _ in range(6):
            time.sleep(0.0001)


async def held_by_call():
    await poll_during(derive_key)


async def held_asleep():
    await poll_during(call_driver)


async def held_by_bytecode():
    await poll_during(rank_results)


async def hang():
    write_message(ready=True)
    time.sleep(1000)


async def hello():
    return count_primes(60)


async def handle(reader, writer):
    try:
        while request := await reader.readuntil(b"\r\n\r\n"):
            start_s = time.perf_counter()
            await globals()[request.split()[1].decode().strip("/") or "hello"]()
            if len(sys.argv) > 2:
                write_message(ms=1000 * (time.perf_counter() - start_s))
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main(handler=None):
    server = await asyncio.start_server(handle, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    if handler == "hang":
        await hang()
    await asyncio.sleep(0.02)
    write_message(ready=True, url=f"http://127.0.0.1:{port}/")
    await asyncio.to_thread(sys.stdin.readline)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for _ in range(4):
        writer.write(f"GET /{handler} HTTP/1.1\r\n\r\n".encode())
        await reader.read(100)
        await asyncio.sleep(0.03)
    write_message(done=True)
    await asyncio.Future()


def start(kind, *handler):
    loop = __import__(kind).new_event_loop()
    loop.run_until_complete(main(*handler))


start(*sys.argv[1:])
