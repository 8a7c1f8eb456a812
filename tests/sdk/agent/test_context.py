"""Summarization and the subagent timeout, on context.yaml."""

import pytest

from agent.support import assert_calls_are_answered, run, server_with, side_reply, side_requests, stream, task, text_of, together
from harness import bash, script

SUMMARY = "They discussed badgers."


@pytest.fixture(scope="module")
def server_url(tmp_path_factory, model_url):
    with server_with("context.yaml", tmp_path_factory.mktemp("context"), model_url) as url:
        yield url


async def test_model_settings_reach_the_provider_and_titles_can_be_off(client, thread_id, model):
    text = script({"text": "hello"})
    assert not (await run(client, thread_id, text)).get("title")
    assert model.agent_requests(text)[0]["temperature"] == 0.25


async def three_turns(client, thread_id):
    """Six messages: one short of the trigger."""
    texts = [script({"text": f"answer {n}"}) for n in range(3)]
    for text in texts:
        state = await run(client, thread_id, text)
    assert len(state["messages"]) == 6
    return texts


async def test_old_messages_give_way_to_a_summary(client, thread_id, model):
    first, _, third = await three_turns(client, thread_id)
    fourth = script({"text": "answer 3"})
    with side_reply(model, SUMMARY, "plain"):
        assert (await run(client, thread_id, fourth))["messages"][-1]["content"] == "answer 3"
    sent = list(map(text_of, model.agent_requests(fourth)[0]["messages"]))
    assert sent[-3:] == [third, "answer 2", fourth]
    assert SUMMARY in "".join(sent[:-3]) and "answer 0" not in "".join(sent) and "answer 1" not in "".join(sent)
    [asked] = [str(body["messages"]) for body in side_requests(model, first) if body["model"] == "scripted-plain"]
    assert "answer 0" in asked and "answer 1" in asked and "answer 2" not in asked


async def test_the_cut_keeps_tool_results_with_their_call(client, thread_id, model):
    await run(client, thread_id, script({"text": "answer 0"}))
    text = script(together(*(bash(f"echo {n}") for n in range(4))))
    with side_reply(model, f"{SUMMARY} {text.split()[0]}", "plain"):  # the mark lets the next request be found
        await run(client, thread_id, text)
    _, after = model.agent_requests(text)
    assert [message["role"] for message in after["messages"][-5:]] == ["assistant", *["tool"] * 4]
    assert SUMMARY in str(after["messages"]) and "answer 0" not in str(after["messages"])
    assert_calls_are_answered(after)


async def test_summary_tokens_stay_out_of_the_stream(client, thread_id):
    await three_turns(client, thread_id)
    parts = await stream(client, thread_id, script({"text": "only this"}), ["messages-tuple"])
    chunks = [part.data[0] for part in parts if part.event == "messages"]
    assert "".join(text_of(chunk) for chunk in chunks if chunk["type"] == "AIMessageChunk") == "only this"


async def test_a_slow_subagent_times_out(client, thread_id):
    parts = await stream(client, thread_id, script(task(script({"text": "late", "wait_ms": 8000}), "bash")), ["custom", "values"], subagent_enabled=True)
    assert [part.data["type"] for part in parts if part.event == "custom"] == ["task_started", "task_timed_out"]
    *_, result, answer = [part.data for part in parts if part.event == "values"][-1]["messages"]
    assert result["content"].startswith("Task timed out")
    assert answer["content"] == "done"
