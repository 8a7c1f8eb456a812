"""Converts between the server's HTTP messages and ASGI. The server's side is `exchange.rs` in `antler-server`."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, unquote

from . import Json
from .wire import Call

Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]

# The body of a request that is forwarded to the server is buffered in memory, so its size is limited.
MAX_BODY_BYTES = 128 << 20


def scope_of(request: Json) -> Json:
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.1",
        "scheme": "http",
        "method": request["method"],
        "path": unquote(request["path"]),
        "raw_path": request["path"].encode(),
        "root_path": "",
        "query_string": request["query"].encode(),
        "headers": encode_headers(request["headers"]),
        "client": request.get("client"),
        "server": None,
    }


def encode_headers(headers: list[list[str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def decode_headers(headers: Any) -> list[list[str]]:
    return [[name.decode("latin-1"), value.decode("latin-1")] for name, value in headers]


async def forward(open_call: Callable[[Json, bytes], Call], scope: Any, receive: Receive, send: Send) -> None:
    """Forwards an ASGI request to the server, and streams the response back."""
    body = bytearray()
    more_body = True
    while more_body:
        event = await receive()
        if event["type"] == "http.disconnect":
            return
        body += event.get("body", b"")
        more_body = event.get("more_body", False)
        if len(body) > MAX_BODY_BYTES:
            await send({"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"application/json")]})
            await send({"type": "http.response.body", "body": b'{"detail": "The body is larger than %d MiB"}' % (MAX_BODY_BYTES >> 20)})
            return
    request = {"method": scope["method"], "path": quote(scope["path"]), "query": scope["query_string"].decode(), "headers": decode_headers(scope["headers"])}
    with open_call(request, bytes(body)) as call:
        start = await call.receive()
        await send({"type": "http.response.start", "status": start.head["status"], "headers": encode_headers(start.head["headers"])})
        while not (chunk := await call.receive()).is_last:
            await send({"type": "http.response.body", "body": chunk.body, "more_body": True})
            # The server waits for this acknowledgement before it sends the next chunk.
            call.send("ack")
        await send({"type": "http.response.body", "body": b""})
