"""Connects the SDK's `get_client()`, when it is given no URL, to the server that hosts the project."""

import sys
from typing import Any

from . import Json, asgi, worker
from .wire import SCOPE, Call


async def forward_to_server(scope: Any, receive: asgi.Receive, send: asgi.Send) -> None:
    def open_call(request: Json, body: bytes) -> Call:
        # `SCOPE` says on whose behalf the request is made. It is unrelated to ASGI's `scope`.
        return worker.CONNECTION.open("loopback", {"request": request, "scope": SCOPE.get()}, body)

    await asgi.forward(open_call, scope, receive, send)


class ConnectedTransports(list[Any]):
    """Replaces the SDK's list of transports, so that transports created later also connect to the server."""

    def append(self, transport: Any) -> None:
        transport.app = forward_to_server


def connect() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("langgraph_sdk") and "_registered_transports" in vars(module):
            for transport in module._registered_transports:
                transport.app = forward_to_server
            vars(module)["_registered_transports"] = ConnectedTransports()
