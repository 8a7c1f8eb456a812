"""Clients that race each other, or stop listening."""

import json
import socket
import time
import uuid
from collections import Counter

import pytest

from faultkit import at_once, eventually, read_until_message, run_body
from harness import script

pytestmark = pytest.mark.timeout(180)


def statuses(responses):
    return Counter(response.status_code for response in responses)


def test_of_twenty_runs_with_reject_exactly_one_wins(api, thread, model):
    texts = [script({"text": "slow", "wait_ms": 40_000}) for _ in range(20)]
    responses = at_once(20, lambda i: api.post(f"/threads/{thread}/runs", json=run_body(texts[i], multitask_strategy="reject")))
    started = {response.json()["run_id"]: text for response, text in zip(responses, texts, strict=True) if response.is_success}
    try:
        assert statuses(responses) == {200: 1, 409: 19}
        ((run, winner),) = started.items()
        eventually(lambda: model.agent_requests(winner), "the winner asks the model")
        assert [text for text in texts if model.entries(text)] == [winner]
        assert [listed["run_id"] for listed in api.ok("GET", f"/threads/{thread}/runs")] == [run]
    finally:
        for run in started:
            api.post(f"/threads/{thread}/runs/{run}/cancel", params={"wait": "1"})
    api.assert_usable(thread)


def test_twenty_enqueued_runs_are_all_applied_one_at_a_time(api, thread, model):
    texts = [script({"text": f"answer {i}"}) for i in range(20)]
    runs = at_once(20, lambda i: api.start_run(thread, texts[i], multitask_strategy="enqueue"))
    assert [api.outcome(thread, run, seconds=120) for run in runs] == ["success"] * 20
    said = api.contents(thread)
    assert len(said) == 40, f"the thread holds {len(said)} of 40 messages"
    assert dict(zip(said[::2], said[1::2], strict=True)) == {text: f"answer {i}" for i, text in enumerate(texts)}
    assert api.settled(thread) == "idle"


def test_of_twenty_creates_with_one_id_exactly_one_wins(api):
    thread = str(uuid.uuid4())
    responses = at_once(20, lambda i: api.post("/threads", json={"thread_id": thread, "metadata": {"maker": i}}))
    assert statuses(responses) == {200: 1, 409: 19}
    assert responses[api.ok("GET", f"/threads/{thread}")["metadata"]["maker"]].is_success


def test_twenty_creates_with_do_nothing_all_get_the_same_thread(api):
    thread = str(uuid.uuid4())
    made = at_once(20, lambda i: api.ok("POST", "/threads", {"thread_id": thread, "if_exists": "do_nothing", "metadata": {"maker": i}}))
    stored = api.ok("GET", f"/threads/{thread}")
    assert {(each["thread_id"], each["metadata"]["maker"]) for each in made} == {(thread, stored["metadata"]["maker"])}


def test_simultaneous_metadata_patches_are_all_merged(api, thread):
    at_once(20, lambda i: api.ok("PATCH", f"/threads/{thread}", {"metadata": {f"key{i}": i}}))
    metadata = api.ok("GET", f"/threads/{thread}")["metadata"]
    lost = [i for i in range(20) if metadata.get(f"key{i}") != i]
    assert not lost, f"{len(lost)} of 20 acknowledged patches were lost"


def test_simultaneous_state_updates_are_kept_or_refused(api, thread):
    api.play(thread, {"text": "hello"})
    responses = at_once(10, lambda i: api.post(f"/threads/{thread}/state", json={"values": {"artifacts": [f"file{i}"]}}))
    assert statuses(responses).keys() in ({200}, {200, 409})
    acknowledged = [f"file{i}" for i, response in enumerate(responses) if response.is_success]
    assert sorted(api.values(thread)["artifacts"]) == acknowledged


@pytest.mark.beyond
def test_a_thread_deleted_during_a_run_stays_deleted(api, thread):
    with api.streaming(thread, script({"tokens": 30, "gap_ms": 100})) as (run, events):
        read_until_message(events, "w0")
        api.ok("DELETE", f"/threads/{thread}")
        answer_due = time.monotonic() + 5
        list(events)  # the stream ends
    time.sleep(max(0, answer_due - time.monotonic()))  # a run that was left going would have written by now
    assert api.get(f"/threads/{thread}").status_code == 404
    assert api.get(f"/threads/{thread}/runs/{run}").status_code == 404
    api.new_thread(thread_id=thread)
    turn = api.play(thread, {"text": "a fresh start"})
    assert api.contents(thread) == [turn.text, "a fresh start"], "the deleted conversation came back"


def test_a_client_that_stops_reading_stalls_nobody(api, thread):
    """The question is a script, so it is as long as the answer; the events come to about 10 MB, more than sockets hold."""
    answer = " ".join(["x" * 5000] * 300)
    body = json.dumps(run_body(script({"text": answer}), stream_mode=["values", "updates", "messages-tuple"], on_disconnect="continue"))
    head = f"POST /threads/{thread}/runs/stream HTTP/1.1\r\nHost: {api.base_url.netloc.decode()}\r\nContent-Type: application/json\r\n"
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.settimeout(30)
        deaf.connect((api.base_url.host, api.base_url.port))
        deaf.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        assert deaf.recv(12) == b"HTTP/1.1 200"
        (run,) = eventually(lambda: api.ok("GET", f"/threads/{thread}/runs"), "the run is listed")
        api.assert_usable(api.new_thread())
        assert api.outcome(thread, run["run_id"]) == "success"
        assert [said == answer for said in api.contents(thread)] == [False, True]
        api.assert_usable(thread)
