"""`antler import`, from another Antler or, with LANGGRAPH_BIN, from `langgraph dev`."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from embedkit import uuid_of

import harness
from harness import AGENT, call, say, script

MANY = 60  # more than a page


@pytest.fixture
def source(tmp_path, model_url):
    home = tmp_path / "source"
    home.mkdir()
    with (langgraph_dev if "LANGGRAPH_BIN" in os.environ else harness.antler)(home, model_url) as server:
        with httpx.Client(base_url=server.url, timeout=30, event_hooks={"response": [httpx.Response.raise_for_status]}) as http:
            yield http


def langgraph_dev(home, model_url):
    shutil.copytree(harness.HERE.parent / "bench/peer", home, dirs_exist_ok=True)
    port = harness.free_port()
    command = [os.environ["LANGGRAPH_BIN"], "dev", "--no-browser", "--no-reload", "--allow-blocking", "--port", str(port)]
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}
    return harness.Process(command, port, "/ok", home, offline | {"SCRIPTED_MODEL_URL": f"{model_url}/v1"})


def talk(http, thread_id, text):
    http.post(f"/threads/{thread_id}/runs/wait", json={"assistant_id": AGENT, "input": say(text)})


def transcript(http, thread_id):
    messages = http.get(f"/threads/{thread_id}/state").json()["values"]["messages"]
    return [{key: message.get(key) for key in ("type", "id", "content", "tool_calls", "tool_call_id")} for message in messages]


def run_import(folder, source):
    done = folder.run("import", "--from", str(source.base_url))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_everything_is_copied_once(folder, source, api):
    threads = [source.post("/threads", json={"metadata": {"n": n}}).json() for n in range(MANY)]
    talk(source, talked := threads[0]["thread_id"], script(call("ls", description="d", path="/mnt/user-data"), {"text": "Élan 🦌"}))
    assistant = source.post("/assistants", json={"graph_id": AGENT, "name": "Elk", "context": {"model_name": "seer"}, "metadata": {"a": 1}}).json()
    for n in range(MANY):
        source.put("/store/items", json={"namespace": ["herd", str(n % 2)], "key": str(n // 2), "value": {"n": n}})

    assert run_import(folder, source) == [f"Threads: {MANY} copied", "Assistants: 1 copied", f"Store items: {MANY} copied"]
    assert transcript(api, talked) == transcript(source, talked)
    copy = api.get(f"/threads/{threads[-1]['thread_id']}").json()
    assert (copy["metadata"]["n"], copy["created_at"]) == (MANY - 1, threads[-1]["created_at"])
    copy = api.get(f"/assistants/{assistant['assistant_id']}").json()
    assert (copy["name"], copy["context"], copy["metadata"]["a"]) == ("Elk", {"model_name": "seer"}, 1)
    assert api.get("/store/items", params={"namespace": "herd.1", "key": "3"}).json()["value"] == {"n": 7}

    api.put("/store/items", json={"namespace": ["herd", "1"], "key": "3", "value": {"mine": True}})
    assert run_import(folder, source) == [f"{kind}: 0 copied, {count} here already" for kind, count in [("Threads", MANY), ("Assistants", 1), ("Store items", MANY)]]
    assert api.get("/store/items", params={"namespace": "herd.1", "key": "3"}).json()["value"] == {"mine": True}


def test_a_repeat_extends_only_the_threads_that_stood_still_here(folder, source, api):
    still, continued = (source.post("/threads", json={}).json()["thread_id"] for _ in range(2))
    for thread_id in (still, continued):
        talk(source, thread_id, "first")
    run_import(folder, source)
    talk(api, continued, "here")
    for thread_id in (still, continued, continued):
        talk(source, thread_id, "there")

    assert run_import(folder, source)[0] == "Threads: 0 copied, 1 extended, 1 here already"
    assert transcript(api, still) == transcript(source, still)
    assert [message["content"] for message in transcript(api, continued)] == ["first", "ok", "here", "ok"]


def test_a_graph_that_is_not_served_here_gives_way_to_one_that_is(folder, source):
    talk(source, thread_id := source.post("/threads", json={}).json()["thread_id"], "first")
    folder.write("langgraph.json", '{"graphs": {"mine": "src.agents:make_lead_agent"}}')
    assert "The graph `lead_agent` is not served here; `mine` takes its place." in run_import(folder, source)
    assert '"content":"first"' in folder.run("chat", "--json", "--thread", thread_id, "second").stdout


def test_a_server_with_gaps_gives_what_it_has(folder, api):
    """It names its threads and agents, ignores offsets, has no store, and one of its threads is broken."""
    state = {"values": {"messages": [{"type": "human", "content": "hi", "id": "m"}], "title": "Elk", "goal": "g"}}
    routes = {
        "/threads/search": [{"thread_id": name} for name in ("broken", "named", "stateless")],
        "/threads/broken/state": {"values": {"messages": [7]}},
        "/threads/named/state": state,
        "/threads/stateless": state,
        "/assistants/search": [{"assistant_id": "writer", "graph_id": AGENT}],
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(200 if self.path in routes else 404)
            self.end_headers()
            self.wfile.write(json.dumps(routes.get(self.path)).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        done = folder.run("import", "--from", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert done.returncode == 1 and '"broken" was not copied: messages[0]' in done.stderr
    for told in ("Threads: 2 copied, 1 failed", "`goal` was left out", '"writer" is no saved assistant', "no store"):
        assert told in done.stdout
    assert [api.get(f"/threads/{uuid_of(name)}").json()["values"]["title"] for name in ("named", "stateless")] == ["Elk", "Elk"]


def test_a_wrong_address_leaves_nothing_behind(folder, source):
    for address, code, cause in [(f"http://127.0.0.1:{harness.free_port()}", 1, "refused"), (f"{source.base_url}/nowhere", 1, "no LangGraph API"), ("localhost", 2, "http://")]:
        done = folder.run("import", "--from", address)
        assert done.returncode == code and cause in done.stderr
    assert not (folder.path / ".deer-flow").exists()


def test_a_key_goes_in_a_header(folder, tmp_path, model_url):
    config = tmp_path / "guarded.yaml"
    config.write_text("auth: {api_keys: [{key: a-long-enough-key-for-a-test, user: elk}]}")
    with harness.antler(tmp_path, model_url, config) as server:
        assert "--header" in folder.run("import", "--from", server.url).stderr
        assert folder.run("import", "--from", server.url, "--header", "X-Api-Key: a-long-enough-key-for-a-test").returncode == 0
