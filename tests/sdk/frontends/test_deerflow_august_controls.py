"""What the controls of DeerFlow's August 2026 web app send, as observed in a browser of a user who has signed in."""

import hashlib
import json

import httpx
import pytest

import harness
from agent.support import OUTPUTS, custom_agent, side_reply, task, text_of, write
from auth.accountkit import add_account, signed_in
from frontkit import AUGUST_RUN, Tab, human, named, streamed_text
from harness import bash, call, script


@pytest.fixture(scope="module")
def session(tmp_path_factory, model_url):
    home = tmp_path_factory.mktemp("august")
    config = harness.CONFIG.read_text().replace("summarization:\n  enabled: false", "summarization:\n  model_name: seer")
    (home / "config.yaml").write_text(config + "auth: {accounts: {}}\n")
    (home / "extensions_config.json").write_text(json.dumps({"mcpServers": {"spare": {"command": "true", "disabled": True}}}))
    with harness.antler(home, model_url, home / "config.yaml") as server:
        yield signed_in(server, add_account(server, "--admin"))


@pytest.fixture
async def http(session):
    """The app's server forwards each request, and so adds `X-Forwarded-For`."""
    headers = {"x-csrf-token": session.cookies["csrf_token"], "x-forwarded-for": "127.0.0.1"}
    async with httpx.AsyncClient(base_url=session.base_url, cookies=session.cookies, headers=headers, timeout=30) as client:
        yield client


@pytest.fixture
async def tab(http):
    tab = Tab(http, "/api", AUGUST_RUN)
    await tab.create()
    return tab


async def send(tab, method, path, **body):
    return (await tab.http.request(method, path, json=body or None)).raise_for_status().json()


async def rows(tab):
    return (await tab.get(f"{tab.thread}/messages/page"))["data"]


async def test_what_each_page_loads(tab):
    models = await tab.get("/api/models")
    assert models["token_usage"] == {"enabled": True} and models["models"][0]["model"] == "scripted-plain"
    assert [feature for feature, setting in (await tab.get("/api/features")).items() if setting["enabled"]] == ["agents_api"]
    assert await tab.get("/api/channels/providers") == {"enabled": False, "providers": []}
    assert await tab.get("/api/suggestions/config") == {"enabled": True, "max_suggestions": 3}
    assert set(await tab.get(f"{Tab(tab.http, '/api', {}).thread}/uploads/limits")) == {"max_files", "max_file_size", "max_total_size"}

    async with tab.http.stream("POST", f"{tab.thread}/runs/stream", json=tab.run_body | {"input": {"messages": [human("hi")]}}) as response:
        assert "no-transform" in response.headers["cache-control"]
        await response.aread()

    run = "/api" + response.headers["content-location"]
    assert (await tab.get(f"{run}/workspace-changes", include_files="true", include_diff="false"))["available"] is False
    assert (await tab.get(f"{tab.thread}/token-usage"))["context_usage"]["token_count"] > 0


async def test_regenerate_then_edit_then_branch(tab):
    async def replay(prepared):
        return await tab.send(**{key: prepared[key] for key in ("input", "checkpoint", "metadata")})

    await tab.send(human(script({"text": "First"})))
    await tab.send(human(script({"text": "Again"})), checkpoint=await tab.checkpoint())
    old = await rows(tab)

    prepared = await tab.post(f"{tab.thread}/runs/regenerate/prepare", message_id=old[3]["content"]["id"])
    seen = await replay(prepared)

    # The app hides the rows of `target_run_id`, so the repeated question must now belong to the new run.
    new = await rows(tab)
    assert prepared["target_run_id"] == old[3]["run_id"] and new[:2] == old[:2] and streamed_text(seen) == "Again"
    assert [row["run_id"] for row in new[2:]] == [seen[0].data["run_id"]] * 2

    prepared = await tab.post(f"{tab.thread}/runs/edit-regenerate/prepare", human_message_id=new[2]["content"]["id"], replacement_text=script({"text": "Edited"}))
    await replay(prepared)

    question, reply = [row["content"] for row in (await rows(tab))[2:]]
    assert prepared["source_message_ids"] == [row["content"]["id"] for row in new[2:]]
    assert (question["id"], reply["content"]) == (prepared["replacement_human_message_id"], "Edited")

    first = old[1]["content"]["id"]
    branch = await tab.post(f"{tab.thread}/branches", message_id=first, message_ids=[first])
    assert [row["content"]["id"] for row in (await tab.get(f"/api/threads/{branch['thread_id']}/messages/page"))["data"]] == [row["content"]["id"] for row in old[:2]]


async def test_answering_a_card(tab):
    await tab.send(human(script(call("ask_clarification", question="Which wood?", options=["Oak", "Ash"]), {"text": "Noted"})))
    request = (await rows(tab))[-1]["content"]["artifact"]["human_input"]
    response = {"version": 1, "kind": "human_input_response", "source": "ask_clarification", "request_id": request["request_id"]}
    response |= {"response_kind": "option", "option_id": request["options"][0]["id"], "value": "Oak"}

    answer = human('For your clarification "Which wood?", my answer is: Oak', additional_kwargs={"hide_from_ui": True, "human_input_response": response})
    seen = await tab.send(answer, checkpoint=await tab.checkpoint())

    assert streamed_text(seen) == "Noted" and (await rows(tab))[-2]["content"]["additional_kwargs"] == answer["additional_kwargs"]


async def test_a_goal_as_a_chats_first_input_and_clearing_it(http, model):
    tab = Tab(http, "/api", AUGUST_RUN)
    await send(tab, "PUT", f"{tab.thread}/goal", objective="Write")
    await tab.create()
    with side_reply(model, '{"satisfied": false, "reason": "more"}', "plain"):
        seen = await tab.send(human("Write"))
    assert [state["goal"]["continuation_count"] for state in named(seen, "values")][:3] == [0, 1, 2]
    stale = await tab.checkpoint()

    assert await send(tab, "DELETE", f"{tab.thread}/goal") == await tab.get(f"{tab.thread}/goal") == {"goal": None}

    assert named(await tab.send(human("Rest"), checkpoint=stale), "values")[-1]["goal"] is None


async def test_compact_and_polish(tab, model):
    await tab.send(human("one"))
    await tab.send(human("two"), checkpoint=await tab.checkpoint())

    assert (await tab.post(f"{tab.thread}/compact", force=True, model_name="plain"))["compacted"] is True
    assert len(await rows(tab)) == 4

    with side_reply(model, "Please fix it.", "plain"):
        assert await tab.post("/api/input-polish", text="pls fix", locale="en-US", thread_id=tab.thread_id) == {"rewritten_text": "Please fix it.", "changed": True}
    assert (await tab.http.post("/api/input-polish", json={"text": "x" * 4001})).status_code == 400
    assert "input_polish" in json.dumps(await tab.get("/api/usage"))


async def test_the_editor_saves_with_the_hash_of_a_ranged_download(tab):
    await tab.send(human(script(write(f"{OUTPUTS}/r.py", "print(1)\n"))))
    file = f"{tab.thread}/artifacts{OUTPUTS}/r.py"
    opened = await tab.http.get(file, headers={"range": "bytes=0-1048575"})
    sha256 = hashlib.sha256(opened.content).hexdigest()
    assert (opened.status_code, opened.headers["etag"]) == (206, f'"{sha256}"')

    await send(tab, "PUT", file, content="print(1)\n# mine", expected_sha256=sha256)

    assert (await tab.http.get(file)).text == "print(1)\n# mine"


async def test_a_subtasks_card_is_refilled_after_a_reload(tab):
    await tab.send(human(script(task(script(bash("echo hi") | {"text": "Looking"}, {"text": "Found"})))), context=AUGUST_RUN["context"] | {"mode": "ultra", "subagent_enabled": True})
    delegation = (await rows(tab))[1]
    events, query = f"{tab.thread}/runs/{delegation['run_id']}/events", {"event_types": "subagent.step", "task_id": delegation["content"]["tool_calls"][0]["id"]}

    steps = await tab.get(events, **query, limit=500)

    shown = [(step["content"]["message_index"], step["content"]["kind"], step["content"]["text"].strip()) for step in steps]
    assert shown == [(1, "ai", "Looking"), (2, "tool", "hi"), (3, "ai", "Found")]
    assert await tab.get(events, **query, limit=1, after_seq=steps[0]["seq"]) == [steps[1]] and steps[1]["content"]["tool_name"] == "bash"
    assert await tab.get(events, task_id="another") == []


async def test_a_side_chat_is_created_twice(tab):
    metadata = {"deerflow_sidecar": True, "parent_thread_id": tab.thread_id}
    side = await tab.post("/api/threads", metadata=metadata | {"sidecar_context_count": 1})

    assert await tab.post("/api/threads", metadata={}, thread_id=side["thread_id"]) == side
    assert [found["thread_id"] for found in await tab.post("/api/threads/search", metadata=metadata, limit=1, offset=0, sort_by="updated_at", sort_order="desc")] == [side["thread_id"]]


async def test_the_memory_page(tab):
    [fact] = (await tab.post("/api/memory/facts", content="z" * 1900, category="context", confidence=0.8))["facts"]
    # The app's server decompresses a memory, and then passes on its `Content-Encoding` all the same.
    exported = await tab.http.get("/api/memory/export")
    assert len(exported.content) > 2048 and "content-encoding" not in exported.headers

    edited = await send(tab, "PATCH", f"/api/memory/facts/{fact['id']}", content="Keeps wasps", category="context", confidence=0.8)
    assert edited["facts"] == [fact | {"content": "Keeps wasps"}]
    assert (await send(tab, "DELETE", f"/api/memory/facts/{fact['id']}"))["facts"] == []
    assert (await tab.post("/api/memory/import", **exported.json()))["facts"] == [fact]
    assert (await send(tab, "DELETE", "/api/memory"))["facts"] == []


async def test_the_tools_channels_and_integrations_pages(tab):
    for enabled in (True, False):
        assert (await send(tab, "PATCH", "/api/mcp/config", server_name="spare", enabled=enabled))["mcp_servers"]["spare"]["enabled"] is enabled
    assert (await tab.http.patch("/api/mcp/config", json={"server_name": "absent", "enabled": True})).status_code == 404
    assert await tab.get("/api/channels/connections") == {"connections": []}
    assert (await tab.get("/api/integrations/lark/status"))["auth"]["status"] == "unavailable"


async def test_an_agents_model_dialog(tab, model):
    async with custom_agent(tab.http) as name:
        await send(tab, "PUT", f"/api/agents/{name}", model=None, model_settings={"temperature": 0.3, "max_tokens": None}, thinking_enabled=None, reasoning_effort=None)
        text = script({"text": "hello"})

        await tab.send(human(text), context=AUGUST_RUN["context"] | {"agent_name": name})

        assert model.agent_requests(text)[0]["temperature"] == 0.3
        assert [agent["model_settings"] for agent in (await tab.get("/api/agents"))["agents"]] == [{"temperature": 0.3}]


async def test_a_slash_command_brings_its_skill(tab, model):
    text = script({"text": "hello"}, note="/research")

    await tab.send(human(text))

    assert "name: research" in " ".join(map(text_of, model.agent_requests(text)[0]["messages"][1:])) and len(await rows(tab)) == 2


async def test_the_scheduled_tasks_page(tab):
    schedule = {"prompt": "Say hi", "schedule_spec": {"cron": "0 9 * * *"}, "timezone": "UTC"}
    created = await tab.post("/api/scheduled-tasks", context_mode="fresh_thread_per_run", thread_id=None, title="Daily", schedule_type="cron", **schedule)
    path = f"/api/scheduled-tasks/{created['id']}"
    assert await tab.get("/api/scheduled-tasks") == [created] and created.items() >= schedule.items()

    assert [(await send(tab, "POST", f"{path}/{action}"))["status"] for action in ("pause", "resume")] == ["paused", "enabled"]
    assert (await send(tab, "PATCH", path, title="Daily two", **schedule))["title"] == "Daily two"
    assert await send(tab, "POST", f"{path}/trigger") == {"id": created["id"], "triggered": True}
    assert [firing["trigger"] for firing in await tab.get(f"{path}/runs")] == ["manual"]
    assert await send(tab, "DELETE", path) == {"id": created["id"], "deleted": True}
    assert await tab.get("/api/scheduled-tasks") == []
