"""Nudges, and skills that are loaded by name or kept after a summary."""

import json

from harness import bash, call, script
from workkit import Thread, configured, until

OPEN_TODO = call("write_todos", todos=[{"content": "Check the totals", "status": "pending"}])
SKILL_PATH = "/mnt/skills/custom/ledgers/SKILL.md"


def add_skill(home):
    folder = home / "skills/custom/ledgers"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: ledgers\ndescription: Keeps books.\n---\nDebits go on the left.\n")


def test_open_todos_get_one_nudge_that_stays_out_of_the_thread(server_url, model):
    text = script(OPEN_TODO, {"text": "All done."}, bash("echo checked"), {"text": "Now it is."})
    messages = Thread(server_url).turn(text, context={"is_plan_mode": True})
    assert [message["type"] for message in messages] == ["ai", "tool", "ai", "ai", "tool", "ai"]
    *_, nudged, last = [request["messages"] for request in model.agent_requests(text)]
    assert nudged[-1]["role"] == "user" and "Check the totals" in nudged[-1]["content"]
    assert last[: len(nudged)] == nudged


def test_an_empty_reply_gets_one_nudge(server_url, model):
    text = script({"text": ""}, {"text": ""}, {"text": "too late"})
    messages = Thread(server_url).turn(text)
    _, nudged = model.agent_requests(text)
    assert "was empty" in nudged["messages"][-1]["content"]
    assert [(message["type"], message["content"]) for message in messages] == [("ai", "")]


def test_a_slash_command_gives_the_model_the_skill(tmp_path, model_url, model):
    add_skill(tmp_path)
    known, unknown = (f"/{name} {script({'text': 'ok'})}" for name in ["ledgers", "ledgers-x"])
    with configured(tmp_path, model_url) as server:
        for text in [known, unknown]:
            assert len(Thread(server.url).turn(text)) == 1
    assert "Debits go on the left" in json.dumps(model.agent_requests(known))
    assert "Debits go on the left" not in json.dumps(model.agent_requests(unknown))


def test_a_skill_that_was_read_outlasts_a_summary(tmp_path, model_url, model):
    add_skill(tmp_path)
    summarization = {"enabled": True, "trigger": [{"type": "messages", "value": 7}], "keep": {"type": "messages", "value": 1}}
    later = script({"text": "ok"})
    with configured(tmp_path, model_url, summarization=summarization) as server:
        thread = Thread(server.url)
        thread.turn(script(call("read_file", path=SKILL_PATH), bash("true")))
        thread.turn(later)
    [request] = model.agent_requests(later)
    assert all(message["role"] != "tool" for message in request["messages"])
    assert "Debits go on the left" in json.dumps(request)


def test_a_cancel_during_a_nudge_keeps_the_answer(server_url, model):
    thread = Thread(server_url)
    text = script(OPEN_TODO, {"text": "The answer."}, {"text": "never", "wait_ms": 60_000})
    run = thread.start(text, context={"is_plan_mode": True})
    until(lambda: len(model.agent_requests(text)) == 3)
    thread.http.post(f"/threads/{thread.id}/runs/{run['run_id']}/cancel", params={"wait": 1}).raise_for_status()
    assert thread.messages()[-1]["content"] == "The answer."
