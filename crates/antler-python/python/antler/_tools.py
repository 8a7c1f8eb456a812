"""The user's functions as tools."""

import asyncio
import functools
import inspect
import json
import threading
import typing
from collections.abc import Awaitable, Callable
from typing import Any

import pydantic
import pydantic_core

from ._native import Reply


class Tool:
    """Wraps a function as a tool. The model sees its name, its docstring and the JSON schema of its signature."""

    def __init__(self, function: Callable[..., object]) -> None:
        unwrapped = function.func if isinstance(function, functools.partial) else function
        if not callable(function) or not hasattr(unwrapped, "__name__"):
            raise TypeError(f"tools: {function!r} is not a function")
        self.name: str = unwrapped.__name__
        self.description = inspect.getdoc(unwrapped) or self.name
        self._function = function
        bound_keywords = function.keywords if isinstance(function, functools.partial) else {}
        self._parameters: list[inspect.Parameter] = []
        for parameter in inspect.signature(function).parameters.values():
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if not is_variadic and parameter.name not in bound_keywords:
                self._parameters.append(parameter)
        try:
            hints = typing.get_type_hints(unwrapped, include_extras=True)
            self._validator = _arguments_model(self.name, self._parameters, hints)
            self.schema = json.dumps(self._validator.model_json_schema())
        except (NameError, pydantic.PydanticUserError) as error:
            raise TypeError(f"tools: the signature of {self.name} has no JSON schema: {error}") from error

    def start(self, arguments: dict[str, Any], reply: Reply) -> None:
        threading.Thread(target=self._call_and_reply, args=(arguments, reply), name=f"antler-tool-{self.name}", daemon=True).start()

    def _call_and_reply(self, arguments: dict[str, Any], reply: Reply) -> None:
        try:
            result = self._call(arguments)
            text = result if isinstance(result, str) else pydantic_core.to_json(result, serialize_unknown=True).decode()
            failed = False
        except BaseException as error:  # Even SystemExit must not leave the run waiting.
            text = f"{type(error).__name__}: {error}"
            failed = True
        # Encoding replaces lone surrogates, which a Rust string cannot hold.
        reply.send(text.encode(errors="replace").decode(), failed)

    def _call(self, arguments: dict[str, Any]) -> object:
        validated = self._validator.model_validate(arguments)
        positional: list[object] = []
        named: dict[str, object] = {}
        for index, parameter in enumerate(self._parameters):
            value = getattr(validated, _field_name(index))
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[parameter.name] = value
        result = self._function(*positional, **named)
        return asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result


def _arguments_model(name: str, parameters: list[inspect.Parameter], hints: dict[str, Any]) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters):
        annotation: Any = typing.Annotated[hints.get(parameter.name, Any), pydantic.Field(alias=parameter.name)]
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[_field_name(index)] = (annotation, default)
    return pydantic.create_model(name, **fields)


def _field_name(index: int) -> str:
    """Names a field by position, with the parameter's name as its alias, since Pydantic reserves names like `json` and
    `_private`.
    """
    return f"argument_{index}"


async def _awaited(result: Awaitable[object]) -> object:
    return await result
