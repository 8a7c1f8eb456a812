"""A mock model whose replies come from a test's function, for cases that a script cannot express, such as slow title
calls or a size limit.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scripted_model import current_step, streamed_reply


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        step = self.server.rule(request) or (current_step(request["messages"])[0] if request.get("tools") else {"text": "{}"})
        if fail := step.get("fail"):
            self.answer(fail["status"], "application/json", json.dumps({"error": fail.get("error", {"message": "refused"})}))
        else:
            self.answer(200, "text/event-stream", "".join(f"data: {payload}\n\n" for payload in [*streamed_reply(request, step, 0), "[DONE]"]))

    def answer(self, status, kind, body):
        try:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())
        except ConnectionError:
            pass  # the server under test has given up on this call

    def log_message(self, *_):
        pass


class RuledModel(ThreadingHTTPServer):
    """`rule(request)` returns a step of the scripted model. If it returns None, agent calls follow the script and other
    calls get `{}`.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.requests = []
        self.rule = lambda _: None

    def asked(self, name):
        return [request for request in self.requests if request["model"] == name]

    def turns(self):
        return [request for request in self.requests if request.get("tools")]


@contextmanager
def ruled_model():
    with RuledModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()
