"""Drives the SDK's async and sync clients through one interface, and records the arguments that each method received."""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Iterator


def resources_of(client):
    """The client's resources by name, except `http`, which is the transport that they share."""
    return {name: resource for name, resource in vars(client).items() if name != "http"}


def methods_of(client):
    """Every public method, by a name such as `threads.get`."""
    members = [(f"{name}.{key}", method) for name, resource in resources_of(client).items() for key, method in inspect.getmembers(resource, inspect.ismethod)]
    return {name: method for name, method in members if "._" not in name}


def optional_of(method):
    return frozenset(name for name, parameter in inspect.signature(method).parameters.items() if parameter.default is not parameter.empty)


async def as_async(items):
    while (item := await asyncio.to_thread(next, items, None)) is not None:
        yield item


class Resource:
    """Wraps a resource of either client, so that every method is awaitable and every stream is an async iterator."""

    def __init__(self, name, resource, given):
        self._name, self._resource, self._given = name, resource, given

    def __getattr__(self, key):
        method = getattr(self._resource, key)

        async def call(*args, **kwargs):
            self._given[f"{self._name}.{key}"].add(optional_of(method) & set(inspect.signature(method).bind(*args, **kwargs).arguments))
            result = method(*args, **kwargs)
            result = await result if inspect.isawaitable(result) else result
            return as_async(result) if isinstance(result, Iterator) else result

        return call


class Watched:
    def __init__(self, client):
        self.methods, self.given = methods_of(client), defaultdict(set)
        for name, resource in resources_of(client).items():
            setattr(self, name, Resource(name, resource, self.given))

    def assert_exercised(self, name):
        """Asserts that the method was called once without optional arguments, and once with all of them."""
        optional = optional_of(self.methods[name])
        assert frozenset() in self.given[name], f"{name} was not called with its defaults"
        assert optional in self.given[name], f"{name} was not given {sorted(optional - max(self.given[name], key=len))}"
