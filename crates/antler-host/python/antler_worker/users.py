"""The user that `@auth.authenticate` returned, as handlers and nodes see it."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from . import Json


class User(Mapping[str, Any]):
    """An authenticated user, whose fields can be read as attributes or as keys."""

    def __init__(self, fields: Json) -> None:
        self._fields = {"display_name": fields["identity"], "is_authenticated": True, "permissions": []} | fields

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(f"the user has no `{name}`")
        return self._fields[name]

    def dict(self) -> Json:
        return self._fields.copy()


def user_of(scope: Json | None) -> User | None:
    if not scope:
        return None
    requester = scope.get("requester") or {}
    if fields := requester.get("user"):
        return User(fields)
    return User({"identity": scope["owner"]}) if scope["owner"] else None


def fields_of(user: Any) -> Json:
    """Extracts the user's fields from the result of `authenticate`: an identity string, a mapping or an object."""
    if type(user) is tuple:
        # Older handlers, and Starlette's, return a tuple of the permissions and the user.
        credentials = user[0]
        permissions = credentials.scopes if hasattr(credentials, "scopes") else credentials
        return {"permissions": list(permissions)} | fields_of(user[1])
    if isinstance(user, str):
        fields: Json = {"identity": user}
    elif isinstance(user, Mapping):
        fields = dict(user)
    else:
        names = [field.name for field in dataclasses.fields(user)] if dataclasses.is_dataclass(user) else list(getattr(user, "__dict__", ()))
        names += ["identity", "display_name", "is_authenticated", "permissions"]
        fields = {name: getattr(user, name) for name in names if not name.startswith("_") and hasattr(user, name)}
    if fields.get("identity") in (None, ""):
        raise TypeError("the `authenticate` handler must return a user with an `identity`")
    return fields | {"identity": str(fields["identity"])}
