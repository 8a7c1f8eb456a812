"""Helpers that run several Antler nodes on one PostgreSQL database and one data folder."""

import signal
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import harness
import postgres
from faultkit import Api, at_once


class Cluster(ExitStack):
    def __init__(self, home, model, uri):
        super().__init__()
        self.home = home
        self.model = model
        self.uri = uri

    def prepare(self, config=harness.CONFIG, **env):
        """Returns a client for a new node. The caller starts the node's `process`."""
        process = harness.antler(self.home, self.model.url, config, {"DATABASE_URI": self.uri} | env)
        api = self.enter_context(Api(process.url, self.model))
        api.process = process
        self.callback(lambda: hasattr(process, "child") and process.stop(signal.SIGKILL))
        return api

    def nodes(self, count, **options):
        """Starts `count` nodes concurrently, and returns their clients."""
        nodes = [self.prepare(**options) for _ in range(count)]
        at_once(count, lambda index: nodes[index].process.start())
        return nodes

    def query(self, sql):
        return postgres.query(self.uri, sql)

    def workspace(self, thread):
        return self.home / ".deer-flow/threads" / thread / "user-data/workspace"


@contextmanager
def joined(api, path, last_event_id=None, **params):
    with api.stream("GET", path, params=params, headers={"Last-Event-ID": last_event_id} if last_event_id else {}) as response:
        assert response.status_code == 200, response.read()
        yield response


def tokens(events):
    return "".join(event.data[0]["content"] for event in events if event.name == "messages" and event.data[0]["type"] == "AIMessageChunk")


@contextmanager
def proxy(uri, watch):
    """A TCP proxy to the database at `uri`.

    For each connection, `watch(client)` returns two predicates that decide whether to forward data: to the database,
    and to the client.
    """
    address = urlsplit(uri)

    def forward(source, target, should_forward):
        with suppress(OSError):
            while data := source.recv(65536):
                if should_forward(data):
                    target.sendall(data)
            if should_forward(b""):
                target.shutdown(socket.SHUT_RDWR)

    def serve(client):
        with client, socket.create_connection((address.hostname, address.port)) as server:
            up, down = watch(client)
            threading.Thread(target=forward, args=[server, client, down], daemon=True).start()
            forward(client, server, up)

    def accept(listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield uri.replace(f":{address.port}/", f":{listener.getsockname()[1]}/")
        listener.shutdown(socket.SHUT_RDWR)


def proxy_that_drops_commit_reply(uri, mark):
    """A proxy that drops the connection instead of acknowledging the commit of the first transaction that contains
    `mark`.
    """
    has_broken = threading.Event()

    def watch(client):
        is_marked, is_committing = threading.Event(), threading.Event()

        def up(data):
            if mark.encode() in data and not has_broken.is_set():
                is_marked.set()
            if is_marked.is_set() and b"COMMIT\0" in data:
                has_broken.set()
                is_committing.set()
            return True

        def down(_):
            if is_committing.is_set():
                client.shutdown(socket.SHUT_RDWR)
            return True

        return up, down

    return proxy(uri, watch)


def proxy_that_fails_over(uri, failover):
    """A proxy that simulates a failover: once the event is set, older connections forward nothing but stay open."""

    def watch(_):
        is_new = failover.is_set()
        return [lambda _: is_new or not failover.is_set()] * 2

    return proxy(uri, watch)
