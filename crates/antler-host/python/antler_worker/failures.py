"""The worker's exception types, and their conversion to the JSON that the server receives."""

import traceback

from . import Json


class Refusal(Exception):
    """An error caused by the client's request. The client gets this HTTP status, and the error is not logged."""

    def __init__(self, status: int, detail: object) -> None:
        super().__init__(detail)
        self.status = status


class ServerError(RuntimeError):
    """A request from the worker to the server failed."""


class RecordedFailure(Exception):
    """Re-raises a failure that `describe` has already converted to JSON, such as an import error."""

    def __init__(self, failure: Json) -> None:
        super().__init__(failure["message"])
        self.failure = failure


def describe(error: BaseException) -> Json:
    if isinstance(error, RecordedFailure):
        return error.failure
    failure = {"error": type(error).__name__, "message": escape_surrogates(str(error))}
    if isinstance(error, Refusal):
        return failure | {"status": error.status}
    return failure | {"traceback": escape_surrogates("".join(traceback.format_exception(error)))}


def escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
