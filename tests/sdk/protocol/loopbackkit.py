"""Helpers for tests that configure a server: a mock of a service that the server calls, and a langgraph.json."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import harness


@contextmanager
def service(answer, decode=json.loads):
    """Serves POSTs on loopback. `answer(request)` returns a status and a JSON body, and `requests` records every
    request.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = decode(self.rfile.read(int(self.headers["Content-Length"])))
            request = SimpleNamespace(path=self.path, headers=self.headers, body=body)
            request.status, reply = answer(request)
            requests.append(request)
            content = json.dumps(reply).encode()
            self.send_response(request.status)
            if request.status == 307:
                self.send_header("Location", "/redirected")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()


def configured(home, model_url, project, **env):
    """A server whose langgraph.json is `project`."""
    (home / "langgraph.json").write_text(json.dumps(project))
    return harness.antler(home, model_url, env=env)
