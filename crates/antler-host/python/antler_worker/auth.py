"""Runs the authentication and authorization handlers of `auth.path`. The server enforces their decisions."""

import asyncio
import contextlib
import inspect
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from langgraph_sdk import Auth

from . import Json, asgi, users
from .failures import Refusal
from .project import Project
from .wire import Call, Message

AUTHENTICATE_ARGUMENTS = {"request", "body", "method", "path", "path_params", "query_params", "headers", "authorization", "scope"}


class Handlers:
    def __init__(self, auth: Auth) -> None:
        if auth._authenticate_handler is None:
            raise ValueError("the `Auth` object has no `@auth.authenticate` handler")
        self.auth = auth
        self.authenticate: Any = auth._authenticate_handler
        parameters = inspect.signature(self.authenticate).parameters.values()
        self.parameters = {parameter.name for parameter in parameters} & AUTHENTICATE_ARGUMENTS
        for parameter in parameters:
            if parameter.name not in AUTHENTICATE_ARGUMENTS and parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD:
                raise TypeError(f"`authenticate` takes `{parameter.name}`, but can only be given {', '.join(sorted(AUTHENTICATE_ARGUMENTS))}")

    def most_specific_handler(self, resource: str, action: str) -> Any:
        for key in ((resource, action), (resource, "*"), ("*", action)):
            if handlers := self.auth._handlers.get(key):
                return handlers[-1]
        return self.auth._global_handlers[-1] if self.auth._global_handlers else None


def load(project: Project, reference: str) -> Handlers:
    auth = project.resolve(reference)
    if not isinstance(auth, Auth):
        raise TypeError(f"{reference} is a {type(auth).__name__}, not a `langgraph_sdk.Auth`")
    return Handlers(auth)


@contextlib.contextmanager
def convert_client_errors(assertion_status: int) -> Iterator[None]:
    """Only a handler's HTTP exceptions and assertions are meant for the client. Anything else is a server error."""
    try:
        yield
    except AssertionError as error:
        raise Refusal(assertion_status, str(error) or "Access denied") from error
    except Exception as error:
        if any(kind.__name__ == "HTTPException" for kind in type(error).__mro__):
            raise Refusal(getattr(error, "status_code", 500), getattr(error, "detail", "")) from error
        raise


async def serve_authenticate(project: Project, _: Call, request: Message) -> Message:
    handlers: Handlers = project["auth.path"]
    scope = asgi.scope_of(request.head) | {"path_params": request.head["path_params"]}
    headers = dict(scope["headers"])
    available = {"scope": scope, "headers": headers, "query_params": dict(parse_qsl(request.head["query"])), "body": request.head["body"]}
    available |= {name: scope[name] for name in ("method", "path", "path_params")}
    available["authorization"] = headers[b"authorization"].decode("latin-1") if b"authorization" in headers else None
    if "request" in handlers.parameters:
        from starlette.requests import Request

        available["request"] = Request(scope)
    arguments = {name: available[name] for name in handlers.parameters}
    with convert_client_errors(401):
        if inspect.iscoroutinefunction(handlers.authenticate):
            user = await handlers.authenticate(**arguments)
        else:
            user = await asyncio.to_thread(handlers.authenticate, **arguments)
    return Message("result", users.fields_of(user))


async def serve_authorize(project: Project, _: Call, request: Message) -> Message:
    resource, action = request.head["resource"], request.head["action"]
    value = {name: to_sdk_type(name, item) for name, item in request.head["value"].items()}
    decision = None
    if handler := project["auth.path"].most_specific_handler(resource, action):
        user: Any = users.user_of(request.head["scope"])
        with convert_client_errors(403):
            decision = await handler(ctx=Auth.types.AuthContext(permissions=user.permissions, user=user, resource=resource, action=action), value=value)
    if decision is False:
        raise Refusal(403, "Forbidden")
    if not (decision is None or decision is True or isinstance(decision, dict)):
        raise TypeError(f"a handler must return None, a bool or a filter, not a {type(decision).__name__}")
    access_filter: Json = decision if isinstance(decision, dict) else {}
    return Message("result", {"value": value, "filter": access_filter})


def to_sdk_type(name: str, item: Any) -> Any:
    """Converts an entry of a handler's `value` to the type that the SDK declares for it."""
    if name in ("thread_id", "run_id", "assistant_id", "cron_id") and item:
        return uuid.UUID(item)
    if name in ("namespace", "suffix") and item is not None:
        return tuple(item)
    return item
