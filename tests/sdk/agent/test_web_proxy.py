"""web_fetch through a real proxy, tinyproxy, on loopback."""

import json
import subprocess

import pytest

import harness
from agent.support import custom_agent, is_error, play
from agent.webkit import mock_web
from harness import call

pytestmark = pytest.mark.beyond

PASSWORD = "proxy-password"


@pytest.fixture(scope="module")
def web():
    with mock_web() as mock:
        yield mock


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    """The proxy's host and port."""
    port, config = harness.free_port(), tmp_path_factory.mktemp("proxy") / "tinyproxy.conf"
    config.write_text(f"Port {port}\nListen 127.0.0.1\nTimeout 60\nLogLevel Info\nBasicAuth me {PASSWORD}\n")
    with subprocess.Popen(["tinyproxy", "-d", "-c", config], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Accepting connections" in line for line in process.stdout)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server_url(tmp_path_factory, model_url, proxy):
    entries = {
        "public": {"proxy": "$PROXY"},
        "listed": {"proxy": "$PROXY", "allow_hosts": ["127.0.0.1"]},
        "wrong-password": {"proxy": f"http://me:not-{PASSWORD}@{proxy}", "allow_hosts": ["127.0.0.1"]},
        "down": {"proxy": f"http://me:{PASSWORD}@127.0.0.1:{harness.free_port()}", "allow_hosts": ["127.0.0.1"]},
    }
    model = {"name": "plain", "use": "langchain_openai:ChatOpenAI", "model": "scripted-plain", "base_url": "$SCRIPTED_MODEL_URL", "api_key": "test-key"}
    tools = [{"name": "web_fetch", "group": group, "use": "antler.web:web_fetch_tool", **entry} for group, entry in entries.items()]
    config = tmp_path_factory.mktemp("config") / "config.yaml"
    config.write_text(json.dumps({"models": [model], "tools": tools, "title": {"enabled": False}, "memory": {"enabled": False}}))
    # NO_PROXY is set to show that it does not exempt a host from the configured proxy.
    env = {"PROXY": f"http://me:{PASSWORD}@{proxy}", "NO_PROXY": "127.0.0.1"}
    with harness.antler(tmp_path_factory.mktemp("web-proxy"), model_url, config=config, env=env) as server:
        yield server.url


@pytest.fixture
def fetch(client, gateway, thread_id):
    async def results(group, *urls):
        async with custom_agent(gateway, tool_groups=[group]) as name:
            return await play(client, thread_id, *(call("web_fetch", url=url) for url in urls), agent_name=name)

    return results


async def test_a_page_and_its_redirect_go_through_the_proxy(fetch, web):
    [page] = await fetch("listed", web.page("/moved", b"", 302, location=web.page("/page", b"welcome")))
    assert page.endswith("welcome")
    for path in ("/moved", "/page"):
        [request] = web.asked_for(path)
        assert "tinyproxy" in request["headers"]["Via"] and "Proxy-Authorization" not in request["headers"]


async def test_private_addresses_are_refused_through_the_proxy_too(fetch, web):
    inside = web.page("/inside", b"secret")
    by_name = inside.replace("127.0.0.1", "localhost")
    results = await fetch("public", inside, by_name, by_name.replace("http", "https"))
    results += await fetch("listed", web.page("/to-inside", b"", 302, location=by_name))
    assert len(results) == 4 and all(is_error(result) and "loopback" in result for result in results)
    assert web.asked_for("/to-inside") and not web.asked_for("/inside")


@pytest.mark.parametrize(("group", "cause"), [("wrong-password", "401"), ("down", "through the proxy")])
async def test_a_failing_proxy_is_not_bypassed(fetch, web, group, cause):
    [result] = await fetch(group, web.page("/direct", b"secret"))
    assert is_error(result) and cause in result and PASSWORD not in result
    assert not web.asked_for("/direct")
