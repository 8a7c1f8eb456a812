"""Serialises Python values as JSON for clients. Unlike checkpoint serialisation, this does not preserve types."""

import base64
import dataclasses
import datetime
import enum
import json
import math
import re
from collections import deque
from collections.abc import Mapping
from typing import Any


def dumps(value: Any) -> bytes:
    try:
        text = STRICT_ENCODER.encode(value)
        if "\\u0000" not in text:
            return text.encode()
    except (TypeError, ValueError):
        pass  # The value contains NaN, a lone surrogate, or a key that is not a string or a number.
    return STRICT_ENCODER.encode(sanitize(value)).encode()


def sanitize(value: Any) -> Any:
    """Recursively converts `value` to JSON types, and replaces NULs, lone surrogates and non-finite numbers."""
    if isinstance(value, str):
        return UNSAFE_CHARACTERS.sub("\ufffd", value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, dict):
        return {sanitize_key(key): sanitize(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [sanitize(item) for item in value]
    return sanitize(convert(value))


def sanitize_key(key: Any) -> str:
    converted = sanitize(key)
    return converted if isinstance(converted, str) else json.dumps(converted)


def convert(value: Any) -> Any:
    """Converts a value of a non-JSON type to a simpler type. The result may need converting again."""
    if isinstance(value, type):
        return value.model_json_schema() if hasattr(value, "model_json_schema") else value.__name__
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if type(value).__name__ == "Interrupt" and fields.get("response_schema") is None:
            fields.pop("response_schema", None)
        return fields
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, set | frozenset | deque):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, BaseException):
        return {"error": type(value).__name__, "message": str(value)}
    if type(value).__name__ == "Send":
        return {"node": value.node, "input": value.arg}
    for method in ("tolist", "dict"):
        if callable(getattr(value, method, None)):
            return getattr(value, method)()
    return str(value)


STRICT_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=convert)
UNSAFE_CHARACTERS = re.compile("[\x00\ud800-\udfff]")
