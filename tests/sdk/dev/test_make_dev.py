"""The script behind `make dev`: the server and nginx start together, stream as one, and stop together."""

import os
import re
import signal
import socket
import threading

import httpx
import psutil
import pytest
from langgraph_sdk import get_client

import harness
from harness import AGENT, say
from providers.providerkit import Reply, serving, sse

DEV_SCRIPT = harness.HERE.parents[1] / "scripts" / "dev.sh"


class Dev(harness.Process):
    """The script, with the server on whichever port it gets; ready once it has printed its welcome."""

    def __init__(self, home, model_url, nginx_port):
        server = harness.antler(home, model_url)
        settings = {"ANTLER_BIN": server.command[0], "PORT": "0", "NGINX_PORT": str(nginx_port)}
        super().__init__([DEV_SCRIPT], nginx_port, "/ok", home, server.env | settings)

    def answers(self, http):
        return "curl " in self.log.read_text()

    def printed(self, pattern):
        return re.search(pattern, self.log.read_text())[1]

    def services(self):
        """The server's process, and nginx's."""
        # `process_iter` passes over a process that ends meanwhile, as the script's `sleep` does.
        started = [process for process in psutil.process_iter(["ppid", "cmdline"]) if process.info["ppid"] == self.child.pid]
        return [self.the_one(started, word) for word in ("serve", "nginx.conf")]

    @staticmethod
    def the_one(processes, word):
        [found] = [process for process in processes if word in " ".join(process.info["cmdline"] or []).split()]
        return found


@pytest.fixture
def dev(tmp_path, model_url):
    with Dev(tmp_path, model_url, harness.free_port()) as running:
        assert "Through nginx" in running.log.read_text()
        yield running


async def test_tokens_pass_through_nginx_while_the_model_is_still_writing(tmp_path):
    token_arrived, tokens, arrived_in_time = threading.Event(), [], []
    first, *rest = sse(*({"choices": [{"delta": {"content": word}}]} for word in ["one", " two", " three"]), "[DONE]")
    with serving({}) as provider, Dev(tmp_path, provider.url, harness.free_port()) as dev:
        provider.queued.append(Reply([first, lambda: arrived_in_time.append(token_arrived.wait(30)), *rest]))
        async with get_client(url=f"{dev.url}/api/langgraph", api_key=None) as client:
            thread = await client.threads.create()
            async for part in client.runs.stream(thread["thread_id"], AGENT, input=say("Count") | {"title": "Titled"}, stream_mode="messages-tuple"):
                if part.event == "messages" and part.data[1]["langgraph_node"] == "model" and part.data[0]["content"]:
                    tokens.append(part.data[0]["content"])
                    token_arrived.set()
    assert "".join(tokens) == "one two three"
    assert arrived_in_time == [True]


def test_the_printed_request_runs_a_turn(dev):
    url, body = dev.printed(r"curl -N (\S+)"), dev.printed(r"-d '(.*)'")
    assert url == f"{dev.url}/api/langgraph/runs/stream"
    response = httpx.post(url, content=body, headers={"Content-Type": "application/json"}, timeout=30)
    assert response.status_code == 200
    assert "event: values" in response.text and "event: error" not in response.text


def test_the_server_sees_the_host_that_the_client_named(dev):
    assert httpx.get(f"{dev.url}/ok").is_success
    assert httpx.get(f"{dev.url}/ok", headers={"Host": "elsewhere.example"}).is_client_error


@pytest.mark.parametrize(("send", "how"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["ctrl-c", "sigint", "sigterm"])
def test_a_signal_stops_both(dev, send, how):
    server, nginx = dev.services()
    everything = [server, nginx, *nginx.children()]
    send(dev.child.pid, how)
    assert dev.child.wait(30) == 0
    assert [process for process in everything if process.is_running()] == []


@pytest.mark.parametrize("first", [0, 1], ids=["server", "nginx"])
def test_when_one_ends_the_other_is_stopped(dev, first):
    services = dev.services()
    services[first].terminate()
    assert dev.child.wait(30) == 1
    assert [process for process in services if process.is_running()] == []


def test_the_server_goes_on_alone_when_the_port_of_nginx_is_taken(tmp_path, model_url):
    with socket.create_server(("127.0.0.1", 0)) as holder, Dev(tmp_path, model_url, holder.getsockname()[1]) as dev:
        server_url = dev.printed(r"Server +(\S+)")
        assert "Going on without it" in dev.log.read_text()
        assert dev.printed(r"curl -N (\S+)").startswith(server_url)
        assert httpx.get(f"{server_url}/ok").is_success
