"""The template process: imports the project once, and forks a worker for each socket that the server sends."""

import gc
import json
import os
import signal
import socket
import sys

from . import Json, output, worker
from .project import Project

PR_SET_PDEATHSIG = 1


def main(control: socket.socket, settings: Json) -> None:
    # Ignore these signals, because the server decides when its workers stop. A no-op handler is used instead of
    # SIG_IGN, which a node's subprocesses would inherit.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    output.capture()
    # With this set, an SDK client that the project creates without a URL stays unconnected until `loopback.connect`.
    os.environ["__LANGGRAPH_DEFER_LOOPBACK_TRANSPORT"] = "true"
    project = Project(settings)
    # A forked child inherits only the calling thread, so forking is unsafe if the project has started other threads.
    can_fork = sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    control.sendall(json.dumps(project.describe() | {"can_fork": can_fork}).encode() + b"\n")
    # The garbage collector would otherwise write to every object, which makes the kernel copy the memory pages that the
    # workers share.
    gc.freeze()

    while descriptors := socket.recv_fds(control, bufsize=1, maxfds=1)[1]:
        with socket.socket(fileno=descriptors[0]) as server_socket:
            server_socket.set_inheritable(False)
            if can_fork:
                fork(control, server_socket, project)
            else:
                worker.main(server_socket, project)
    os._exit(0)


def fork(control: socket.socket, server_socket: socket.socket, project: Project) -> None:
    import ctypes

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the workers.
    if os.fork() == 0:
        control.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # The kernel kills the worker when the template exits, even if the worker's native code never releases the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        worker.main(server_socket, project)
