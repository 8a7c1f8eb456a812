"""The requests of DeerFlow's March 2026 web app, in the order in which it makes them, and what it reads of the answers."""

import io
import uuid
import zipfile
from datetime import datetime

import pytest

from frontkit import Tab, human, named, streamed_text, words
from harness import bash, call, script

BASE = "/api/langgraph"
OUTPUTS = "/mnt/user-data/outputs"
RUN = {
    "config": {"recursion_limit": 1000},
    "stream_mode": ["messages-tuple", "values", "updates", "custom", "events"],
    "stream_subgraphs": True,
    "stream_resumable": True,
    "on_disconnect": "continue",
}


def context(tab, **more):
    return {"thread_id": tab.thread_id, "mode": "flash", "thinking_enabled": False, "is_plan_mode": False, "subagent_enabled": False} | more


@pytest.fixture
def new_tab(http):
    tab = Tab(http, BASE, RUN)
    tab.run_body["context"] = context(tab)
    return tab


@pytest.fixture
async def tab(new_tab):
    await new_tab.create()
    return new_tab


async def sidebar(tab):
    select = ["thread_id", "updated_at", "values"]
    threads = await tab.post(f"{BASE}/threads/search", limit=50, offset=0, sort_by="updated_at", sort_order="desc", select=select)
    assert all(set(thread) == set(select) for thread in threads)
    return {thread["thread_id"]: (thread["values"] or {}).get("title") for thread in threads}


async def test_a_first_chat_with_an_attachment(new_tab, http, model):
    tab = new_tab
    assert {"name", "display_name", "supports_thinking", "supports_reasoning_effort"} <= set((await tab.get("/api/models"))["models"][0])
    assert tab.thread_id not in await sidebar(tab)
    [file] = (await http.post(f"/api/threads/{tab.thread_id}/uploads", files=[("files", ("notes.txt", b"oak"))])).json()["files"]
    await tab.create()
    attached = {"files": [{"filename": file["filename"], "size": str(file["size"]), "path": file["virtual_path"], "status": "uploaded"}]}
    text = script(bash(f"cp {file['virtual_path']} {OUTPUTS}/copy.txt"), call("present_files", filepaths=[f"{OUTPUTS}/copy.txt"]), {"text": "Here it is"})

    seen = await tab.send(human(text, additional_kwargs=attached))

    [head] = await tab.history()
    messages, states = head["values"]["messages"], named(seen, "values")
    assert tab.run == f"{tab.thread}/runs/{seen[0].data['run_id']}" and tab.location == f"{tab.run}/stream"
    assert all(event.id for event in seen) and head["values"] == states[-1] and head["next"] == []
    assert all({"messages", "artifacts"} <= set(state) for state in states)
    assert [event.name for event in seen if event.name in ("values", "messages")][0] == "values"
    assert messages[0]["additional_kwargs"] == attached and file["virtual_path"] in str(model.agent_requests(text)[0]["messages"][1:])

    chunks = [chunk for chunk, _ in named(seen, "messages")]
    assert list(dict.fromkeys(chunk["id"] for chunk in chunks)) == [message["id"] for message in messages[1:]]
    assert [chunk["name"] for chunk in chunks if chunk["type"] == "tool"] == ["bash", "present_files"]
    assert all({"index", "id", "name", "args"} <= set(piece) for chunk in chunks for piece in chunk.get("tool_call_chunks", []))
    assert streamed_text(seen) == "Here it is" and "reasoning_content" not in str(messages + chunks)

    [title] = [update["title"] for nodes in named(seen, "updates") for update in nodes.values() if "title" in update]
    assert (await sidebar(tab))[tab.thread_id] == title
    said = [{"role": "user", "content": "copy it"}, {"role": "assistant", "content": "Here it is"}]
    assert isinstance((await tab.post(f"/api/threads/{tab.thread_id}/suggestions", messages=said, n=3, model_name="plain"))["suggestions"], list)
    [artifact] = head["values"]["artifacts"]
    download = await http.get(f"/api/threads/{tab.thread_id}/artifacts{artifact}", params={"download": "true"})
    assert download.text == "oak" and download.headers["content-disposition"].startswith("attachment")

    assert (await http.delete(tab.thread)).status_code == 204
    assert tab.thread_id not in await sidebar(tab)


async def test_a_rename_outlasts_the_stale_checkpoint_of_the_next_turn(tab):
    await tab.send(human(script({"text": "one"})))
    stale = await tab.checkpoint()
    await tab.post(f"{tab.thread}/state", values={"title": "My name for it"})

    seen = await tab.send(human(script({"text": "two"})), checkpoint=stale)

    assert {state["title"] for state in named(seen, "values")} == {"My name for it"}
    assert [message["content"] for message in (await tab.history())[0]["values"]["messages"][1::2]] == ["one", "two"]


async def test_stop_and_then_send_again(tab, http):
    await tab.send(human(script({"text": "one"})))
    stale = await tab.checkpoint()
    await tab.send_and_disconnect(human(script({"tokens": 1000, "gap_ms": 20})), "w2", checkpoint=stale)

    assert (await http.post(f"{tab.run}/cancel", params={"wait": 0, "action": "interrupt"})).status_code == 202

    assert streamed_text(await tab.send(human(script({"text": "three"})), checkpoint=stale)) == "three"


async def test_a_reload_replays_the_run_once(tab):
    before = await tab.send_and_disconnect(human(script({"tokens": 30, "gap_ms": 20})), "w2")

    replayed = await tab.rejoin()

    assert replayed[: len(before)] == before and streamed_text(replayed) == words(30)
    assert await tab.rejoin() == replayed
    assert before + await tab.rejoin(before[-1].id) == replayed


async def test_a_failure_is_an_error_event_also_on_rejoining(tab):
    seen = await tab.send(human(script({"fail": {"status": 400}})))

    assert seen[-1].name == "error" and set(seen[-1].data) == {"error", "message"}
    assert (await tab.rejoin())[-1] == seen[-1]


async def test_a_refusal_has_a_status_that_the_sdk_does_not_retry(tab, http):
    for wrong in [{"assistant_id": "nobody"}, {"stream_mode": ["loud"]}, {"checkpoint": {"checkpoint_id": str(uuid.uuid4())}}]:
        response = await http.post(f"{tab.thread}/runs/stream", json=tab.run_body | {"input": {"messages": [human("hi")]}} | wrong)
        assert response.status_code in [*range(400, 410), 422] and response.json()["detail"]


async def test_ultra_mode_shows_reasoning_todos_and_subtasks(tab):
    todos = [{"content": "Ask", "status": "completed"}]
    subtask = call("task", description="Look", prompt=script(bash("true"), {"text": "the findings"}), subagent_type="general-purpose")
    text = script(call("write_todos", todos=todos) | {"reasoning": "Let me plan"}, subtask, {"text": "All done"})
    ultra = context(tab, mode="ultra", thinking_enabled=True, is_plan_mode=True, subagent_enabled=True, model_name="thinker", reasoning_effort="high")

    seen = await tab.send(human(text), context=ultra)

    state = named(seen, "values")[-1]
    _, plan, _, delegation, result, _ = state["messages"]
    assert state["todos"] == todos and plan["additional_kwargs"]["reasoning_content"] == "Let me plan"
    assert result["content"] == "Task Succeeded. Result: the findings"
    progress = [(event["task_id"], event["message"]["type"]) for event in named(seen, "custom") if event["type"] == "task_running"]
    assert progress == [(delegation["tool_calls"][0]["id"], kind) for kind in ("ai", "tool", "ai")]
    # The SDK takes a subgraph's `messages` and `values` for the chat's own.
    assert streamed_text([event._replace(name=event.name.split("|")[0]) for event in seen]) == "All done"


async def test_a_clarification_is_an_ordinary_turn(tab):
    await tab.send(human(script(call("ask_clarification", question="Which tree?", clarification_type="missing_info"))))

    [head] = await tab.history()
    assert (head["next"], head["values"]["messages"][-1]["name"]) == ([], "ask_clarification")
    assert streamed_text(await tab.send(human("Oak"), checkpoint=await tab.checkpoint())) == "done"


async def test_creating_an_agent(tab, http):
    name = f"agent-{uuid.uuid4().hex[:8]}"
    assert (await tab.get("/api/agents/check", name=name))["available"]

    text, saved = script(call("setup_agent", soul="Be brief.", description="Brief")), None
    async with tab.sending(human(text), context=context(tab, is_bootstrap=True, agent_name=name)) as stream:
        async for event in stream:
            if event.name == "events" and (event.data["event"], event.data["name"]) == ("on_tool_end", "setup_agent"):
                saved = await tab.get(f"/api/agents/{name}")

    assert saved.items() >= {"name": name, "description": "Brief", "model": None, "tool_groups": None}.items()
    assert name in [agent["name"] for agent in (await tab.get("/api/agents"))["agents"]]
    assert (await http.delete(f"/api/agents/{name}")).status_code == 204


async def test_the_memory_page(tab):
    memory = await tab.get("/api/memory")

    # The app crashes on a time that it cannot parse.
    assert datetime.fromisoformat(memory["lastUpdated"]) and memory["facts"] == []
    assert [set(section) for part in ("user", "history") for section in memory[part].values()] == [{"summary", "updatedAt"}] * 6


async def test_the_tools_page(tab, http):
    before = await tab.get("/api/mcp/config")
    entry = {"enabled": False, "description": "Switched off", "command": "true"}

    (await http.put("/api/mcp/config", json={"mcp_servers": before["mcp_servers"] | {"spare": entry}})).raise_for_status()

    assert (await tab.get("/api/mcp/config"))["mcp_servers"]["spare"].items() >= entry.items()
    (await http.put("/api/mcp/config", json=before)).raise_for_status()


async def test_previewing_installing_and_disabling_a_skill(tab, http):
    name, archive = f"skill-{uuid.uuid4().hex[:8]}", io.BytesIO()
    text = f"---\nname: {name}\ndescription: Folds paper\n---\nCrease it.\n"
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr(f"{name}/SKILL.md", text)
    [file] = (await http.post(f"/api/threads/{tab.thread_id}/uploads", files=[("files", ("fold.skill", archive.getvalue()))])).json()["files"]

    assert (await http.get(f"/api/threads/{tab.thread_id}/artifacts{file['virtual_path']}/SKILL.md")).text == text
    await tab.post("/api/skills/install", thread_id=tab.thread_id, path=file["virtual_path"])
    (await http.put(f"/api/skills/{name}", json={"enabled": False})).raise_for_status()

    [skill] = [skill for skill in (await tab.get("/api/skills"))["skills"] if skill["name"] == name]
    assert skill.items() >= {"description": "Folds paper", "category": "custom", "enabled": False}.items()
