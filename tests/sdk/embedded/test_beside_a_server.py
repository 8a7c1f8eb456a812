"""A client and a server on the same data."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from antler import AntlerError, RunCancelled
from embedkit import LONG, eventually, uuid_of

from harness import AGENT, bash, call, say, script

THREAD = f"/threads/{uuid_of('shared')}"


def run_of(text, **more):
    return {"assistant_id": AGENT, "input": say(text), "if_not_exists": "create", **more}


def transcript(api):
    return [message["content"] for message in api.get(f"{THREAD}/state").json()["values"]["messages"]]


def test_each_sees_what_the_other_wrote(agent, api):
    agent.chat("one", thread_id="shared")
    api.post(f"{THREAD}/runs/wait", json=run_of("two"))
    values = [event.data for event in agent.stream("three", thread_id=uuid_of("shared")) if event.type == "values"]
    assert transcript(api) == [message["content"] for message in values[-1]["messages"]] == ["one", "ok", "two", "ok", "three", "ok"]
    assert api.get(THREAD).json()["metadata"]["thread_name"] == "shared"


def test_a_thread_never_has_two_writers(make_client, api):
    agents, texts = [make_client(), make_client()], [script({"text": f"answer {n}", "wait_ms": 50}) for n in range(9)]

    def ask(n):
        if n % 3 < 2:
            return agents[n % 3].chat(texts[n], thread_id="shared")
        return api.post(f"{THREAD}/runs/wait", json=run_of(texts[n])).raise_for_status()

    with ThreadPoolExecutor(9) as pool:
        answers = list(pool.map(ask, range(9)))
    assert [answers[n] for n in range(9) if n % 3 < 2] == [f"answer {n}" for n in range(9) if n % 3 < 2]
    said = transcript(api)
    assert len(said) == 18 and dict(zip(said[::2], said[1::2], strict=True)) == {text: f"answer {n}" for n, text in enumerate(texts)}


def test_a_server_that_starts_leaves_a_live_run_to_its_client(folder, make_client):
    entered, released = threading.Event(), threading.Event()

    def hold():
        entered.set()
        return released.wait(50)

    agent = make_client(tools=[hold])
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(agent.chat, script(call("hold")), thread_id="shared")
        assert entered.wait(50)
        with folder.server() as server, httpx.Client(base_url=server.url, timeout=30) as api:
            assert api.post(f"{THREAD}/runs", json=run_of("refused", multitask_strategy="reject")).status_code == 409
            queued = api.post(f"{THREAD}/runs", json=run_of(script(call("hold")))).json()
            released.set()
            assert answer.result() == "done"
            api.get(f"{THREAD}/runs/{queued['run_id']}/join")
            said = transcript(api)
    assert said[2] == "true" and "there is no tool named `hold`" in said[6], "each ran where it was asked for"


def test_the_server_can_cancel_a_clients_run(agent, api):
    events = agent.stream(script(LONG), thread_id="shared")
    next(events)
    api.post(f"{THREAD}/runs/{api.get(f'{THREAD}/runs').json()[0]['run_id']}/cancel").raise_for_status()
    with pytest.raises(RunCancelled):
        list(events)


def test_a_client_leaves_queued_runs_and_crons_to_the_server(folder, make_client, model):
    scheduled = script()

    def run_that_a_server_left_queued():
        """On a busy machine, the run can fall due before the server has stopped."""
        with folder.server() as server, httpx.Client(base_url=server.url, timeout=30) as api:
            api.post("/runs/crons", json={"assistant_id": AGENT, "input": say(scheduled), "schedule": "* * * * * *"}).raise_for_status()
            api.post(f"{THREAD}/runs", json=run_of(text := script(), after_seconds=3)).raise_for_status()
        return not model.entries(text) and text

    delayed = eventually(run_that_a_server_left_queued)
    before = len(model.entries(delayed)), len(model.entries(scheduled))
    with pytest.raises(AntlerError, match="waits for a server"):
        make_client().chat("hi", thread_id="shared")
    assert (len(model.entries(delayed)), len(model.entries(scheduled))) == before


def test_the_run_of_a_killed_client_does_not_hold_its_thread(folder, make_client):
    started = folder.path / f".deer-flow/threads/{uuid_of('shared')}/user-data/workspace/started"
    with folder.start("chat", "--thread", "shared", script(bash("touch started; sleep 600"))) as chat:
        eventually(started.exists)
        chat.kill()
    values = [event.data for event in make_client().stream("again", thread_id="shared") if event.type == "values"]
    said = [message["content"] for message in values[-1]["messages"]]
    assert "outcome is unknown" in said[2] and said[3:] == ["done", "again", "done"]


def test_memory_is_updated_without_a_server(folder, make_client, model_url):
    folder.configure(memory="debounce_seconds: 1, model_name: seer")
    folder.config.write_text(folder.config.read_text().replace("scripted-seer", "embedded-memory"))
    httpx.put(f"{model_url}/replies/embedded-memory", content=json.dumps({"newFacts": [{"content": "Keeps elk", "category": "context", "confidence": 1}]}))
    agent = make_client()
    agent.chat("I keep elk")
    assert eventually(lambda: agent.get_memory()["facts"])[0]["content"] == "Keeps elk"
