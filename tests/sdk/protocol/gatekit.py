"""A relay to the scripted model that keeps one reply unfinished for as long as a test needs."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

# Only the last chunk of a streamed reply has a reason that is not null.
LAST_CHUNK = b'"finish_reason":"'


@contextmanager
def gated_model(model_url):
    """Relays every token of the first streamed reply, and its end only after `open()`. Later replies pass whole."""
    model, reached, opened = urlsplit(model_url), threading.Event(), threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((model.hostname, model.port)) as upstream, suppress(OSError):
                while data := (source := select.select([self.request, upstream], [], [])[0][0]).recv(65536):
                    if source is upstream:
                        self.send_reply(data)
                    else:
                        upstream.sendall(data)

        def send_reply(self, data):
            if LAST_CHUNK in data and not reached.is_set():
                reached.set()
                end = data.index(LAST_CHUNK)
                self.request.sendall(data[:end])
                opened.wait()
                data = data[end:]
            self.request.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{relay.server_address[1]}", is_reached=reached.is_set, open=opened.set)
        finally:
            opened.set()
            relay.shutdown()
