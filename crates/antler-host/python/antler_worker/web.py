"""The project's `http.app`: its routes, its middleware and its lifespan."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from starlette.applications import Starlette
from starlette.routing import BaseRoute, Match, Route

from . import Json, asgi, users
from .project import Project
from .wire import Call, Message

# The ASGI scope's key for the `Call` that carries the request. It is set only if the request is for one of the
# server's own routes.
SERVER_CALL = "antler.server_call"


class ServerRoutes(BaseRoute):
    """Represents the server's routes within the app, so that the app's middleware wraps them."""

    def matches(self, scope: Any) -> tuple[Match, Any]:
        return Match.FULL if SERVER_CALL in scope else Match.NONE, {}

    def url_path_for(self, name: str, /, **path_params: Any) -> Any:
        # An empty app raises `NoMatchFound`, which makes the router try its other routes.
        return Starlette().url_path_for(name, **path_params)

    async def handle(self, scope: Any, receive: asgi.Receive, send: asgi.Send) -> None:
        await asgi.forward(lambda request, body: scope[SERVER_CALL].open("next", request, body), scope, receive, send)


class App:
    def __init__(self, app: Starlette) -> None:
        self.app = app
        self.state: Json = {}
        app.router.routes.insert(0, ServerRoutes())

    def describe(self) -> Json:
        """Lists the app's routes that take precedence over the server's. Mounts and catch-all routes are left out, and
        receive only the requests that match no server route.
        """
        routes = [route for route in self.app.routes if isinstance(route, Route) and not is_catch_all(route)]
        return {"routes": [{"pattern": route.path_regex.pattern, "methods": sorted(route.methods or ())} for route in routes], "has_middleware": bool(self.app.user_middleware)}

    @contextlib.asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        async with self.app.router.lifespan_context(self.app) as state:
            self.state = dict(state or {})
            yield


def is_catch_all(route: Route) -> bool:
    """Whether the route's first segment matches any path, as in `/{name:path}`."""
    return route.path.split("/")[1].endswith(":path}")


def load(project: Project, reference: str) -> App:
    app = project.resolve(reference)
    if not isinstance(app, Starlette):
        raise TypeError(f"{reference} is a {type(app).__name__}, not a Starlette or FastAPI app")
    return App(app)


async def serve_request(project: Project, call: Call, request: Message) -> None:
    app: App = project["http.app"]
    scope = asgi.scope_of(request.head) | {"state": app.state.copy()}
    if request.head["is_for_server"]:
        scope[SERVER_CALL] = call
    if user := request.head["user"]:
        scope["user"] = users.User(user)
    has_more_body = True
    response_sent = asyncio.Event()

    async def receive() -> Json:
        nonlocal has_more_body
        if not has_more_body:
            # If the client disconnects before the response is sent, the server cancels this task.
            await response_sent.wait()
            return {"type": "http.disconnect"}
        chunk = await call.request("read")
        # The head of the reply is a boolean that says whether more of the body may follow.
        has_more_body = chunk.head
        return {"type": "http.request", "body": chunk.body, "more_body": has_more_body}

    async def send(event: Any) -> None:
        if event["type"] == "http.response.start":
            call.send("start", {"status": event["status"], "headers": asgi.decode_headers(event.get("headers", ()))})
        elif event["type"] == "http.response.body":
            await call.request("write", event.get("more_body", False), bytes(event.get("body", b"")))
            if not event.get("more_body"):
                response_sent.set()

    await app.app(scope, receive, send)
