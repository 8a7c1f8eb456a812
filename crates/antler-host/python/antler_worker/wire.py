"""The worker's end of the socket to the server. `frame.rs` describes the frames, and `connection.rs` the calls."""

import asyncio
import itertools
import json
import socket
import struct
import threading
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, NamedTuple

from . import Json, to_json
from .failures import ServerError

# A frame's kind, its call's id, the parent call's id, and the lengths of its name, head and body.
HEADER = struct.Struct(">BQQHII")
PART_LENGTH = struct.Struct(">I")
OPEN, MESSAGE, END = range(3)
READ_SIZE = 1 << 16
# Tokens that arrive within this time are sent in one write, because each write wakes the server, which costs more than
# handling a token.
BATCH_SECONDS = 0.003

# The owner and the client on whose behalf the current call runs. The worker sends this scope back to the server with
# each request to the store or the API.
SCOPE: ContextVar[Json | None] = ContextVar("antler_scope", default=None)


class Message(NamedTuple):
    """One message of a call. `head` is its JSON part, and `body` its raw bytes."""

    name: str
    head: Any = None
    body: bytes = b""
    is_last: bool = False


class Call:
    """An exchange of messages that either side opens, and either side ends. Any thread may use it."""

    def __init__(self, connection: "Connection", call_id: int) -> None:
        self.connection = connection
        self.id = call_id
        self.inbox: asyncio.Queue[Message] = asyncio.Queue()
        self.on_message: Callable[[Message], object] = self.inbox.put_nowait
        connection.calls[call_id] = self

    def send(self, name: str, head: Any = None, body: bytes = b"") -> None:
        self.connection.write(MESSAGE, self.id, 0, name, head, body)

    def send_batched(self, name: str, body: bytes) -> None:
        """Like `send`, but messages in quick succession are batched into one write. Call this only on the event loop.
        """
        self.connection.write_batched(encode_frame(MESSAGE, self.id, 0, name, None, body))

    def end(self, name: str = "", head: Any = None, body: bytes = b"") -> None:
        if self.connection.calls.pop(self.id, None):
            self.connection.write(END, self.id, 0, name, head, body)

    async def receive(self) -> Message:
        loop = self.connection.loop
        if asyncio.get_running_loop() is loop:
            return raise_if_error(await self.inbox.get())
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self.receive(), loop))

    def receive_blocking(self) -> Message:
        if threading.current_thread() is not threading.main_thread():
            return asyncio.run_coroutine_threadsafe(self.receive(), self.connection.loop).result()
        # The caller is blocking the event loop, so the answer must be read from the socket here. With no flags,
        # the read blocks.
        while self.inbox.empty():
            self.connection.read(flags=0)
        return raise_if_error(self.inbox.get_nowait())

    def open(self, method: str, head: Any = None, body: bytes = b"") -> "Call":
        """Opens a nested call, which the server routes to the code that handles this call."""
        return self.connection.open(method, head, body, parent=self.id)

    async def request(self, method: str, head: Any = None, body: bytes = b"") -> Message:
        with self.open(method, head, body) as call:
            return await call.receive()

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *_: object) -> None:
        self.end()


def raise_if_error(message: Message) -> Message:
    if message.is_last and message.name != "result":
        raise ServerError(message.head["message"] if message.name == "error" else "the server has ended this call")
    return message


class Connection:
    """The socket to the server. Writes block, which applies backpressure to a run that outpaces the server."""

    def __init__(self, server_socket: socket.socket, serve: Callable[[Call, Message], None]) -> None:
        self.socket = server_socket
        self.serve = serve
        self.loop = asyncio.get_running_loop()
        self.calls: dict[int, Call] = {}
        self.closed = asyncio.Event()
        # The worker's call ids are even, and the server's are odd.
        self.ids = itertools.count(2, 2)
        self.received = bytearray()
        self.write_lock = threading.RLock()
        self.unsent = bytearray()
        self.is_flush_scheduled = False
        server_socket.setblocking(True)
        self.loop.add_reader(server_socket, self.read)

    def open(self, method: str, head: Any = None, body: bytes = b"", parent: int = 0) -> Call:
        call = Call(self, next(self.ids))
        self.write(OPEN, call.id, parent, method, head, body)
        return call

    def write(self, kind: int, call_id: int, parent: int, name: str, head: Any, body: bytes) -> None:
        self.write_now(encode_frame(kind, call_id, parent, name, head, body))

    def write_batched(self, frame: bytes) -> None:
        with self.write_lock:
            self.unsent += frame
        if not self.is_flush_scheduled:
            self.flush_batch()

    def flush_batch(self) -> None:
        """Sends the batched frames, and repeats every `BATCH_SECONDS` until it finds none to send."""
        self.is_flush_scheduled = bool(self.unsent)
        if self.is_flush_scheduled:
            self.write_now()
            self.loop.call_later(BATCH_SECONDS, self.flush_batch)

    def write_now(self, frame: bytes = b"") -> None:
        """Sends any batched frames, and then `frame`."""
        with self.write_lock:
            if self.unsent:
                frame = bytes(self.unsent) + frame
                self.unsent.clear()
            try:
                self.socket.sendall(frame)
            except ConnectionError:
                self.loop.call_soon_threadsafe(self.closed.set)

    def read(self, flags: int = socket.MSG_DONTWAIT) -> None:
        try:
            data = self.socket.recv(READ_SIZE, flags)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            self.close()
        self.received += data
        while len(self.received) >= HEADER.size:
            kind, call_id, _, name_length, head_length, body_length = HEADER.unpack_from(self.received)
            head_start = HEADER.size + name_length
            body_start = head_start + head_length
            frame_length = body_start + body_length
            if len(self.received) < frame_length:
                break
            frame = bytes(self.received[:frame_length])
            del self.received[:frame_length]
            name = frame[HEADER.size : head_start].decode()
            head = json.loads(frame[head_start:body_start])
            message = Message(name, head, frame[body_start:], is_last=kind == END)
            if kind == OPEN:
                self.serve(Call(self, call_id), message)
            elif call := self.calls.get(call_id):
                if kind == END:
                    self.calls.pop(call_id, None)
                call.on_message(message)

    def close(self) -> None:
        self.loop.remove_reader(self.socket)
        self.closed.set()
        while self.calls:
            _, call = self.calls.popitem()
            call.on_message(Message("", is_last=True))


def encode_frame(kind: int, call_id: int, parent: int, name: str, head: Any, body: bytes) -> bytes:
    encoded = b"null" if head is None else to_json.dumps(head)
    return b"".join((HEADER.pack(kind, call_id, parent, len(name), len(encoded), len(body)), name.encode(), encoded, body))


def join_parts(parts: Iterable[bytes]) -> bytes:
    """Concatenates byte strings, each prefixed with its length."""
    return b"".join([piece for part in parts for piece in (PART_LENGTH.pack(len(part)), part)])


def split_parts(joined: bytes) -> list[bytes]:
    parts = []
    end = 0
    while end < len(joined):
        start = end + PART_LENGTH.size
        end = start + PART_LENGTH.unpack_from(joined, end)[0]
        parts.append(joined[start:end])
    return parts
