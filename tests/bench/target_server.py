"""The Python targets of the benchmarks. Usage: target_server.py asyncio|fastapi"""

import asyncio
import json
import socket
import sys


async def handle(reader, writer):
    while request := await reader.readuntil(b"\r\n\r\n"):
        body = json.dumps(dict(line.split(" ", 1) for line in request.decode().splitlines()[:-1]))
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


async def serve_streams(listener):
    await asyncio.start_server(handle, sock=listener)
    await asyncio.Future()


async def serve_fastapi(listener):
    """Each request is a task of AnyIO's pool, because the endpoint is a `def`."""
    import fastapi
    import uvicorn

    app = fastapi.FastAPI()

    @app.get("/")
    def get_index():
        return fastapi.Response(json.dumps([{"id": index, "name": f"item {index}"} for index in range(40)]))

    await uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=3600)).serve([listener])


async def main():
    # asyncio sets TCP_NODELAY only on a socket that names its protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print(json.dumps({"ready": True, "port": listener.getsockname()[1]}), flush=True)
    serve = serve_fastapi if sys.argv[1] == "fastapi" else serve_streams
    await serve(listener)


asyncio.run(main())
