"""A worker process: serves each call from the server in a separate task, until the socket closes."""

import asyncio
import contextlib
import contextvars
import os
import select
import socket
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from . import failures
from .project import Project
from .wire import END, SCOPE, Call, Connection, Message

# How many seconds the app's lifespan has to shut down after the server closes the socket.
EXIT_TIMEOUT = 2
# Nodes that are plain functions run in threads, and mostly wait for a model. A thread is started only when needed.
MAX_THREADS = 512

Handler = Callable[[Project, Call, Message], Awaitable[Message | None]]
CONNECTION: Connection


def main(server_socket: socket.socket, project: Project) -> NoReturn:
    # A process that a node forks must not hold the socket open, or the server would not notice this worker's exit.
    os.register_at_fork(after_in_child=server_socket.close)
    threading.Thread(target=exit_after_close, args=[server_socket], daemon=True).start()
    try:
        asyncio.run(Worker(project).serve(server_socket))
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def exit_after_close(server_socket: socket.socket) -> None:
    """Ends the process even if a node blocks the event loop."""
    poll = select.poll()
    poll.register(server_socket, getattr(select, "POLLRDHUP", select.POLLHUP))
    poll.poll()
    time.sleep(EXIT_TIMEOUT)
    os._exit(0)


class Worker:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.tasks: set[asyncio.Task[None]] = set()
        self.started = asyncio.Event()
        self.start_call: Call | None = None

    async def serve(self, server_socket: socket.socket) -> NoReturn:
        global CONNECTION
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_THREADS))
        CONNECTION = Connection(server_socket, self.dispatch)
        await self.started.wait()
        assert self.start_call
        async with contextlib.AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self.project.lifespan())
            except Exception as error:
                self.start_call.end("error", failures.describe(error))
            else:
                self.start_call.end("result", os.getpid())
                await CONNECTION.closed.wait()
        os._exit(0)

    def dispatch(self, call: Call, request: Message) -> None:
        if request.name == "start":
            self.start_call = call
            self.started.set()
        elif request.name == "ping":
            # The reply goes through the event loop, to show that the loop is not blocked. It is sent even if the ping
            # has timed out, because the server treats this worker as stalled until the worker sends a frame.
            del CONNECTION.calls[call.id]
            CONNECTION.loop.call_soon(CONNECTION.write, END, call.id, 0, "result", None, b"")
        else:
            # `Call.receive_blocking` reads the socket, so this method may run inside another call's task. The new task
            # gets an empty context, so that it does not inherit that call's context variables.
            task = contextvars.Context().run(CONNECTION.loop.create_task, self.handle_call(call, request))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
            # A cancelled task has not ended its call. For any other task, ending the call again does nothing.
            task.add_done_callback(lambda _: call.end("result"))
            call.on_message = lambda _: task.cancel()

    async def handle_call(self, call: Call, request: Message) -> None:
        """Serves one call from the server. After the request, the only message that the server sends is a cancellation.
        """
        SCOPE.set(request.head.get("scope"))
        try:
            result = await self.project.handler(request.name)(self.project, call, request) or Message("result")
            call.end("result", result.head, result.body)
        except (Exception, SystemExit) as error:
            call.end("error", failures.describe(error))
