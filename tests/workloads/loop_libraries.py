"""Blocks the loop of the library that the argument names: with computation, a sleep and a child process."""
import json
import subprocess
import sys
import time


def compute():
    end = time.monotonic() + 0.06
    while time.monotonic() < end:
        pass


def wait():
    time.sleep(0.06)


def run_child():
    subprocess.run(["sleep", "0.06"], check=True)


def send_message(key):
    print(json.dumps({key: True}), flush=True)


JOBS = [compute, wait, run_child] * 2


def run_gevent():
    import gevent
    import gevent.socket

    gevent.sleep(0.01)
    send_message("ready")
    gevent.socket.wait_read(0)
    # Only this greenlet has a frame of gevent on its stack.
    gevent.spawn(gevent.with_timeout, 5, compute).join()
    for job in JOBS:
        gevent.spawn(job).join()
        gevent.sleep(0.02)
    send_message("done")
    gevent.sleep(60)


def run_twisted():
    from twisted.internet import defer, protocol, reactor, stdio, task

    @defer.inlineCallbacks
    def run_jobs():
        for job in JOBS:
            yield task.deferLater(reactor, 0.02, job)
        reactor.callLater(0.02, send_message, "done")

    receiver = protocol.Protocol()
    receiver.dataReceived = lambda data: run_jobs()
    stdio.StandardIO(receiver)
    reactor.callLater(0, send_message, "ready")
    reactor.run()


{"gevent": run_gevent, "twisted": run_twisted}[sys.argv[1]]()
