"""What memory learns from turns, on context.yaml."""

import json

import pytest

from agent.support import custom_agent, eventually, first_request, new_thread, run, server_with, side_reply, system_prompt, text_of, unique, upload, with_files
from harness import bash, script


@pytest.fixture
def server_url(tmp_path, model_url):
    """Each test has its own server, because updates run in no fixed order, and an earlier test's could take this test's reply."""
    with server_with("context.yaml", tmp_path, model_url) as url:
        yield url


async def memory_request(model, text):
    """Waits for the memory update that covers the turn `text`, and returns what it asked."""

    async def update_was_asked_for():
        return [entry["body"] for entry in model.entries(text) if entry["finished"] and entry["body"]["model"] == "scripted-rememberer"]

    return "\n".join(map(text_of, (await eventually(update_was_asked_for))[-1]["messages"]))


def memory_reply(model, update):
    return side_reply(model, json.dumps(update), "rememberer")


async def stored_fact(gateway, content):
    async def fact_is_stored():
        return [fact for fact in (await gateway.get("/api/memory")).json()["facts"] if fact["content"] == content]

    [fact] = await eventually(fact_is_stored)
    return fact


def fact(content, confidence=0.9):
    return {"content": content, "category": "preference", "confidence": confidence}


async def test_what_is_learned_is_stored_and_told_to_later_threads(client, gateway, thread_id, model):
    sure, unsure, work, ignored = map(unique, ["Likes oak", "May like ash", "Is a joiner", "Is a sailor"])
    sections = {"workContext": {"summary": work, "shouldUpdate": True}, "personalContext": {"summary": ignored, "shouldUpdate": False}}
    with memory_reply(model, {"user": sections, "newFacts": [fact(sure), fact(unsure, 0.5)]}):
        await run(client, thread_id, script({"text": "noted"}))
        stored = await stored_fact(gateway, sure)
    assert stored.items() >= (fact(sure) | {"source": thread_id}).items() and stored["id"] and stored["createdAt"]
    memory = (await gateway.get("/api/memory")).json()
    assert memory["user"]["workContext"]["summary"] == work
    assert unsure not in str(memory) and ignored not in str(memory)
    prompt = system_prompt(await first_request(client, model))
    assert sure in prompt and work in prompt


async def test_a_fact_can_be_replaced(client, gateway, thread_id, model):
    old, new = unique("Lives in Leeds"), unique("Lives in York")
    with memory_reply(model, {"newFacts": [fact(old)]}):
        await run(client, thread_id, script({"text": "noted"}))
        old_id = (await stored_fact(gateway, old))["id"]
    text = script({"text": "noted"})
    with memory_reply(model, {"newFacts": [fact(new)], "factsToRemove": [old_id]}):
        await run(client, thread_id, text)
        await stored_fact(gateway, new)
    assert old_id in await memory_request(model, text)
    assert old not in (await gateway.get("/api/memory")).text


async def test_memory_sees_only_the_users_words_and_final_answers(client, gateway, thread_id, model):
    files = {"ledger.txt": b"x"}
    await upload(gateway, thread_id, files)
    text = script(bash("echo tool-$((6 * 7))"), {"tokens": 3}, note="I am a joiner")
    await run(client, thread_id, with_files(text, files))
    asked = await memory_request(model, text)
    assert "I am a joiner" in asked and "w0 w1 w2" in asked
    assert "tool-42" not in asked and "ledger.txt" not in asked


async def test_a_custom_agent_keeps_its_own_memory(client, gateway, thread_id, model):
    content = unique("Has twelve hives")
    async with custom_agent(gateway) as name:
        with memory_reply(model, {"newFacts": [fact(content)]}):
            text = script({"text": "noted"})
            await run(client, thread_id, text, agent_name=name)
            await memory_request(model, text)

        async def agent_remembers():
            latest = script({"text": "hello"})
            await run(client, await new_thread(client), latest, agent_name=name)
            await memory_request(model, latest)  # leave no update pending for an agent about to be deleted
            return content in system_prompt(model.agent_requests(latest)[0])

        await eventually(agent_remembers)
    assert content not in system_prompt(await first_request(client, model))
    assert content not in (await gateway.get("/api/memory")).text
