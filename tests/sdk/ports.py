"""Chooses loopback ports for the servers that tests start."""

import errno
import itertools
import os
import random
import socket
from collections.abc import Iterator

MAX_WORKERS = 32


def worker_ports() -> Iterator[int]:
    """Cycles through the ports of this pytest worker, from a random start.

    A port stays unused for a moment after `free_port` returns it. No other worker has the same ports, and they are
    below the range from which the kernel picks, so nothing else takes the port in that moment.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(10_000 + worker % MAX_WORKERS, 32_768, MAX_WORKERS)
    return itertools.islice(itertools.cycle(ports), random.randrange(len(ports)), None)


PORTS = worker_ports()


def free_port() -> int:
    while True:
        port = next(PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                return port
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
