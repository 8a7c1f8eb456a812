"""A steering message is durable, arrives once, and is answered."""

import pytest

from faultkit import Api, assert_calls_are_answered, at_once, crash, eventually, read_until_message, run_body
from harness import bash, script

WAIT_FOR_UPLOAD = bash("touch ../outputs/began; until [ -e ../uploads/go ]; do sleep 0.05; done")


def start_waiting(api, thread, *more_steps, **options):
    """Starts a run whose first command lasts until `release` is called."""
    run = api.start_run(thread, script(WAIT_FOR_UPLOAD, *more_steps), **options)
    eventually(lambda: api.get(f"/api/threads/{thread}/artifacts/mnt/user-data/outputs/began").is_success, "the command starts")
    return run


def release(api, thread):
    api.post(f"/api/threads/{thread}/uploads", files={"files": ("go", b"!")}).raise_for_status()


def steer(api, thread, text, **options):
    return api.start_run(thread, text, multitask_strategy="steer", **options)


def test_messages_arrive_in_order_and_a_retry_adds_none(api, thread):
    run = start_waiting(api, thread)
    for text, key in [("one", "a"), ("two", "b"), ("one", "a")]:
        body = run_body(text, multitask_strategy="steer")
        assert api.ok("POST", f"/threads/{thread}/runs", body, headers={"Idempotency-Key": key})["run_id"] == run
    release(api, thread)
    assert api.outcome(thread, run) == "success"
    assert api.contents(thread)[3:] == ["one", "two", "done"]
    assert len(api.ok("GET", f"/threads/{thread}/runs")) == 1


def test_a_message_during_the_last_reply_is_answered_in_the_same_stream(gated_api, reply_gate):
    api, thread = gated_api, gated_api.new_thread()
    correction = script({"text": "understood"})
    with api.streaming(thread, script({"tokens": 30})) as (run, events):
        read_until_message(events, "w0")
        assert steer(api, thread, correction) == run
        reply_gate.open()
        read_until_message(events, "understood")
    assert api.outcome(thread, run) == "success"
    assert api.contents(thread)[2:] == [correction, "understood"]


def test_messages_that_race_the_end_of_runs_are_each_answered_once(api, thread):
    texts = [f"message {number}" for number in range(12)]
    at_once(len(texts), lambda number: steer(api, thread, texts[number]))
    assert api.settled(thread) == "idle"
    assert sorted(api.contents(thread, "human")) == sorted(texts)
    assert api.messages(thread)[-1]["type"] == "ai"


def test_a_cancel_keeps_the_message_in_the_thread_and_starts_nothing(api, thread):
    run = start_waiting(api, thread)
    steer(api, thread, "use metric units")
    api.cancel(thread, run)
    assert api.settled(thread) == "interrupted"
    assert api.contents(thread)[-1] == "use metric units"
    api.assert_usable(thread)
    assert api.contents(thread).count("use metric units") == 1


@pytest.mark.parametrize("then", ["approve", "new input"])
def test_a_message_waits_through_an_approval(gated_api, reply_gate, then):
    api, thread = gated_api, gated_api.new_thread()
    step = bash("echo guarded") | {"tokens": 30}
    with api.streaming(thread, script(step), context={"approval_tools": ["bash"]}) as (run, events):
        read_until_message(events, "w0")
        assert steer(api, thread, "and be brief") == run
        reply_gate.open()
    assert api.settled(thread) == "interrupted"
    assert api.delete(f"/threads/{thread}/runs/{run}").status_code == 409
    if then == "approve":
        api.ok("POST", f"/threads/{thread}/runs/wait", {"assistant_id": "lead_agent", "command": {"resume": {"decisions": [{"type": "approve"}]}}})
        assert api.contents(thread)[2:] == ["guarded\n", "and be brief", "done"]
    else:
        turn = api.play(thread, {"text": "fine"})
        assert api.contents(thread)[2:] == ["and be brief", turn.text, "fine"]


def test_steering_resets_no_limit_of_the_turn(api, thread):
    same = bash("echo >> n; [ $(wc -l < n) -lt 4 ] || until [ -e ../uploads/go ]; do sleep 0.05; done")
    run = api.start_run(thread, script(same, same, same, same))
    eventually(lambda: len(api.messages(thread)) == 8, "the last command is called")
    steer(api, thread, script(same))
    release(api, thread)
    api.outcome(thread, run)
    assert api.messages(thread)[-1]["response_metadata"]["finish_reason"] == "loop_detected"


def test_an_acknowledged_message_survives_a_crash(server, model):
    api = Api(server.url, model)
    thread = api.new_thread()
    run = start_waiting(api, thread)
    correction = script({"text": "understood"})
    steer(api, thread, correction)
    crash(server)
    assert api.outcome(thread, run) == "success"
    assert api.contents(thread)[3:] == [correction, "understood"]
    assert_calls_are_answered(model.agent_requests(correction)[0])


@pytest.mark.cluster
def test_any_node_can_steer(cluster):
    first, second = cluster.nodes(2)
    thread = first.new_thread()
    run = start_waiting(first, thread, bash("echo unwanted"))
    correction = script({"text": "understood"})
    assert steer(second, thread, correction) == run
    release(second, thread)
    assert second.outcome(thread, run) == "success"
    assert second.contents(thread)[3:] == [correction, "understood"]
