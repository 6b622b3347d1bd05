"""One service on each Python framework. Route N stalls in a function named workN."""
import asyncio
import json
import socket
import sys
import time

ROUTE_COUNT = 20


def compile_work(name):
    source = f"def {name}(ms):\n    end = now() + ms / 1000\n    while now() < end:\n        pass\n"
    namespace = {"now": time.perf_counter}
    exec(compile(source, f"/srv/app/{name}.py", "exec"), namespace)
    return namespace[name]


WORKS = [compile_work(f"work{index}") for index in range(ROUTE_COUNT)]
run_background_job = compile_work("runBackgroundJob")
stall_ms = 0


async def query_later(index, ms):
    await asyncio.sleep(0)
    WORKS[index](ms)


async def call_directly(index, ms):
    WORKS[index](ms)


async def await_task(index, ms):
    await asyncio.create_task(query_later(index, ms))


async def await_gather(index, ms):
    await asyncio.gather(asyncio.sleep(0), query_later(index, ms))


async def await_group(index, ms):
    async with asyncio.TaskGroup() as group:
        group.create_task(query_later(index, ms))


async def await_timeout(index, ms):
    await asyncio.wait_for(query_later(index, ms), 60)


async def await_nested(index, ms):
    await asyncio.create_task(await_gather(index, ms))


SERVICES = [call_directly, query_later, await_task, await_gather, await_group, await_timeout, await_nested]


async def serve(index, ms):
    global stall_ms
    stall_ms = int(ms)
    await SERVICES[index % len(SERVICES)](index, stall_ms)


def get_route(index):
    return f"/items{chr(97 + index)}/{{id}}"


def create_endpoint(index, response_class):
    async def handle(request):
        await serve(index, request.headers["x-ms"])
        return response_class()
    return handle


async def run_asgi(app, listener):
    import uvicorn
    await uvicorn.Server(uvicorn.Config(app, log_level="error", http="h11")).serve([listener])


async def run_fastapi(listener):
    from fastapi import FastAPI, Request, Response
    app = FastAPI()

    @app.middleware("http")
    async def add_header(request, call_next):
        return await call_next(request)

    for index in range(ROUTE_COUNT):
        endpoint = create_endpoint(index, Response)
        endpoint.__annotations__ = {"request": Request}
        app.get("/api" + get_route(index))(endpoint)
    await run_asgi(app, listener)


async def run_starlette(listener):
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Mount, Route
    routes = [Route(get_route(index), create_endpoint(index, Response)) for index in range(ROUTE_COUNT)]
    await run_asgi(Starlette(routes=[Mount("/api", routes=routes)]), listener)


async def run_aiohttp(listener):
    from aiohttp import web
    app = web.Application()
    for index in range(ROUTE_COUNT):
        app.router.add_get("/api" + get_route(index), create_endpoint(index, web.Response))
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    await asyncio.Event().wait()


async def repeat_background_job():
    while True:
        await asyncio.sleep(0.2)
        run_background_job(stall_ms and 20)


async def main(framework):
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(json.dumps({"ready": True, "port": listener.getsockname()[1]}), flush=True)
    await asyncio.gather(repeat_background_job(), globals()[f"run_{framework}"](listener))


if sys.argv[2] == "uvloop":
    import uvloop
    asyncio.Runner(loop_factory=uvloop.new_event_loop).run(main(sys.argv[1]))
else:
    asyncio.run(main(sys.argv[1]))
