"""Python programs whose loops are easy to misread. Usage: python_loops.py SCENARIO

A server calls block_loop() for /slow. The others call it four times after a line on standard input.
"""

import asyncio
import concurrent.futures
import json
import multiprocessing
import sys
import time

RUN_COUNT = 4


def write_message(**message):
    print(json.dumps(message), flush=True)


def block_loop():
    time.sleep(0.06)


def serve_request():
    sum(range(2000))
    return b"ok"


async def run_asyncio(job=block_loop, **details):
    started = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, lambda: sys.stdin.readline() and started.set())
    await asyncio.sleep(0.02)
    write_message(ready=True, **details)
    await started.wait()
    await repeat_job(job)


async def repeat_job(job):
    for _ in range(RUN_COUNT):
        await asyncio.sleep(0.15)
        job()
    await asyncio.sleep(0.05)
    write_message(done=True)
    await asyncio.Future()


def plain():
    asyncio.run(run_asyncio())


def process_pool():
    async def serve():
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            await asyncio.wrap_future(pool.submit(abs, 1))
            await run_asyncio(lambda: pool.submit(block_loop))

    asyncio.run(serve())


def subinterpreter():
    names = {11: "_xxsubinterpreters", 12: "_xxsubinterpreters"}
    interpreter = __import__(names.get(sys.version_info.minor, "_interpreters")).create()
    asyncio.run(run_asyncio(interpreter=str(interpreter)))


def second_loop():
    """The first loop stays open. Each call through map() makes the C stack deeper."""

    def run_deeper(depth):
        return list(map(run_deeper, [depth - 1])) if depth else asyncio.run(repeat_job(block_loop))

    async def wait_for_start():
        started = asyncio.Event()
        first_loop.add_reader(sys.stdin, started.set)
        write_message(ready=True)
        await started.wait()
        await asyncio.sleep(0.02)

    first_loop = asyncio.new_event_loop()
    first_loop.run_until_complete(wait_for_start())
    run_deeper(3)


def tornado():
    from tornado import httpserver, ioloop, netutil, web

    class Handler(web.RequestHandler):
        def get(self, route):
            self.write((block_loop() or "ok") if route else serve_request())

    sockets = netutil.bind_sockets(0, "127.0.0.1")
    httpserver.HTTPServer(web.Application([("/(.*)", Handler)])).add_sockets(sockets)
    ioloop.IOLoop.current().call_later(0.02, write_message, ready=True, port=sockets[0].getsockname()[1])
    ioloop.IOLoop.current().start()


def gevent():
    from gevent import pywsgi, spawn_later

    def handle(environment, start_response):
        start_response("200 OK", [])
        return [serve_request() if environment["PATH_INFO"] == "/" else block_loop() or b"ok"]

    server = pywsgi.WSGIServer(("127.0.0.1", 0), handle, log=None)
    server.start()
    spawn_later(0.02, write_message, ready=True, port=server.server_port)
    server.serve_forever()


def twisted():
    from twisted.internet import reactor
    from twisted.web import resource, server

    class Handler(resource.Resource):
        isLeaf = True

        def render_GET(self, request):
            return serve_request() if request.path == b"/" else block_loop() or b"ok"

    listener = reactor.listenTCP(0, server.Site(Handler()), interface="127.0.0.1")
    reactor.callLater(0.02, write_message, ready=True, port=listener.getHost().port)
    reactor.run()


globals()[sys.argv[1]]()
