"""Exceptions, as the server is told about them."""

import traceback

from . import Json


class Refusal(Exception):
    """A fault of the request, which gets this HTTP status and is not logged."""

    def __init__(self, status: int, detail: object) -> None:
        super().__init__(detail)
        self.status = status


class ServerError(RuntimeError):
    """The server could not do what the worker asked."""


class Reported(Exception):
    """Raises again a failure that was described earlier."""

    def __init__(self, failure: Json) -> None:
        super().__init__(failure["message"])
        self.failure = failure


def describe(error: BaseException) -> Json:
    if isinstance(error, Reported):
        return error.failure
    failure = {"error": type(error).__name__, "message": printable(str(error))}
    if isinstance(error, Refusal):
        return failure | {"status": error.status}
    return failure | {"traceback": printable("".join(traceback.format_exception(error)))}


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
