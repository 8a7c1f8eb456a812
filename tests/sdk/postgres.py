"""A private PostgreSQL server on a free loopback port, for tests and the benchmark."""

import csv
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from ports import free_port

# Debian keeps the server's programs off PATH.
SEARCH_PATH = [*sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True), os.environ.get("PATH", "")]
ENV = {"LC_ALL": "C", "PGCLIENTENCODING": "UTF8", "PGOPTIONS": "-c search_path=antler"}


def program(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join(SEARCH_PATH))
    if not found:
        raise RuntimeError(f"PostgreSQL's {name} is not installed. On Debian or Ubuntu: apt-get install postgresql")
    return found


def query(uri: str, sql: str) -> list[list[str]]:
    """Runs `sql` and returns its rows as text. Antler's tables need no schema prefix."""
    done = subprocess.run([program("psql"), "-Xqt", "--csv", "-c", sql, uri], env=ENV, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return list(csv.reader(done.stdout.splitlines()))


def database(server_uri: str, name: str) -> str:
    """The URI of the database `name`, which is created if it is missing."""
    if not query(f"{server_uri}/postgres", f"SELECT 1 FROM pg_database WHERE datname = '{name}'"):
        query(f"{server_uri}/postgres", f'CREATE DATABASE "{name}"')
    return f"{server_uri}/{name}"


class Server:
    """A context manager that runs PostgreSQL with its default settings plus `settings`. `child` is the postmaster
    process.
    """

    def __init__(self, **settings: str) -> None:
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.uri = f"postgres://antler:{self.password}@127.0.0.1:{self.port}"
        self.settings = {"port": str(self.port), "listen_addresses": "127.0.0.1", "unix_socket_directories": ""} | settings

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="antler-postgres-"))
        self.log = self.folder / "log"
        self.options: dict[str, Any] = {"cwd": self.folder, "env": {"LC_ALL": "C"}}
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self.options["user"] = "nobody"
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        initdb = [program("initdb"), "-D", "data", "-U", "antler", "--auth=md5", "--pwfile=password", "--encoding=UTF8", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self.options)
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def start(self) -> Self:
        flags = [f"--{name}={value}" for name, value in self.settings.items()]
        with self.log.open("ab") as log:
            self.child = subprocess.Popen([program("postgres"), "-D", "data", *flags], stdout=log, stderr=log, **self.options)
        deadline = time.monotonic() + 45
        while subprocess.run([program("pg_isready"), "-q", "-d", f"{self.uri}/postgres"], env=ENV).returncode:
            if self.child.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGQUIT)
                raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.05)
        return self

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is an orderly shutdown that ends all sessions, and SIGQUIT a crash."""
        self.child.send_signal(how)
        self.child.wait(45)

    def new_database(self) -> str:
        """The URI of an empty database."""
        return database(self.uri, f"test_{secrets.token_hex(6)}")
