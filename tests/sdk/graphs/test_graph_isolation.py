"""What one user of a project's `auth.path` can reach of another's, on every kind of route."""

import json
import re
import uuid

import pytest
from langgraph_sdk import get_client

from graphkit import assistant_of, copy_of, eventually, refused, serve
from harness import AGENT, call, say, script

HANDLERS = """
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
def authenticate(request):
    name = request.headers.get("x-user")
    assert name, "Who are you?"
    return {"identity": name, "token": "secret of " + name, "share": 1 / (name != "faulty")}


@auth.on
async def own(ctx, value):
    if ctx.user.identity == "unlucky":
        raise OSError("the secret directory is down")
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}
"""


@pytest.fixture(scope="module")
def server_url(tmp_path_factory, model_url):
    home = copy_of("guarded", tmp_path_factory.mktemp("isolation"))
    (home / "auth.py").write_text(HANDLERS)
    (home / "graph.py").write_text((home / "graph.py").read_text().replace('user["plan"]', "None"))
    graphs = {"whoami": "./graph.py:graph", AGENT: "deerflow.agents:make_lead_agent"}
    http = {"app": "./webapp.py:app", "enable_custom_route_auth": True}
    (home / "langgraph.json").write_text(json.dumps({"graphs": graphs, "env": {"SHOP_NAME": "Shop"}, "auth": {"path": "./auth.py:auth"}, "http": http}))
    with serve(home, model_url) as server:
        yield server.url


@pytest.fixture
async def ann(server_url):
    async with get_client(url=server_url, api_key=None, headers={"x-user": "ann"}) as sdk:
        yield sdk


@pytest.fixture
async def bob(server_url):
    async with get_client(url=server_url, api_key=None, headers={"x-user": "bob"}) as sdk:
        yield sdk


async def test_every_documented_route_on_a_thread_hides_anothers(ann, bob, http):
    thread_id = (await ann.threads.create())["thread_id"]
    await ann.runs.wait(thread_id, "whoami", input={})
    ids = {"thread_id": thread_id, "run_id": (await ann.runs.list(thread_id))[0]["run_id"]}
    body = {"assistant_id": "whoami", "schedule": "0 0 * * *", "checkpoint": {}}
    paths = (await http.get("/openapi.json")).json()["paths"]
    # These two may precede their thread, and have a test of their own.
    routes = [(method, path) for path, methods in paths.items() for method in methods if "{thread_id}" in path and not path.endswith(("/commands", "/stream/events"))]

    assert len(routes) > 20
    for method, path in routes:
        url = re.sub(r"{\*?(\w+)}", lambda match: ids.get(match[1], str(uuid.uuid4())), path)
        statuses = [(await http.request(method, url, json=body, headers=headers)).status_code for headers in ({}, {"x-user": "bob"})]
        assert statuses == [401, 404], (method, path)
    assert len(await ann.runs.list(thread_id)) == 1


async def test_taken_id_commands_and_batches_reach_nothing_of_anothers(ann, bob):
    thread_id = (await ann.threads.create())["thread_id"]
    run = await ann.runs.create(thread_id, "whoami", input={}, after_seconds=600)

    with refused(409):
        await bob.threads.create(thread_id=thread_id, if_exists="do_nothing")
    with refused(404):
        await bob.runs.create(thread_id, "whoami", input={}, if_not_exists="create", multitask_strategy="rollback")
    with refused(404):
        await bob.runs.cancel_many(thread_id=thread_id, run_ids=[run["run_id"]])
    with refused(403):
        await bob.runs.cancel_many(status="all")
    started = await bob.http.post(f"/threads/{thread_id}/commands", json={"id": 1, "method": "run.start", "params": {"assistant_id": "whoami", "input": {}}})
    task = await bob.http.post(f"/a2a/{await assistant_of(bob, 'whoami')}", json={"id": 1, "method": "tasks/get", "params": {"id": f"{thread_id}:{run['run_id']}"}})

    assert (started["type"], task["error"]["code"], await bob.threads.prune([thread_id])) == ("error", -32001, {"pruned_count": 0})
    assert [found["status"] for found in await ann.runs.list(thread_id)] == ["pending"]


async def test_subscriber_to_a_thread_that_another_then_creates_gets_no_event(ann, bob):
    thread_id = str(uuid.uuid4())
    async with bob.http.client.stream("POST", f"/threads/{thread_id}/stream/events", json={"channels": ["values", "lifecycle"]}) as response:
        await ann.runs.wait(thread_id, "whoami", input={}, if_not_exists="create")
        await ann.http.post(f"/threads/{thread_id}/commands", json={"id": 1, "method": "run.start", "params": {"assistant_id": "whoami", "input": {}}})
        events = [line async for line in response.aiter_lines() if line.startswith("event:")]

    assert events == ["event: error"] and (await ann.threads.get(thread_id))["metadata"]["owner"] == "ann"


async def test_assistants_and_crons_are_their_makers(ann, bob):
    assistant_id = (await ann.assistants.create("whoami", name="mine"))["assistant_id"]
    cron_id = (await ann.crons.create("whoami", schedule="0 0 1 1 *", input={}))["cron_id"]

    for attempt in (bob.assistants.get, bob.assistants.get_versions, bob.assistants.get_schemas, bob.assistants.update, bob.assistants.delete):
        with refused(404):
            await attempt(assistant_id)
    with refused(404):
        await bob.runs.wait(None, assistant_id, input={})
    for attempt in (bob.crons.update, bob.crons.delete):
        with refused(404):
            await attempt(cron_id)
    assert [(await user.assistants.count(name="mine"), await user.crons.count(), len(await user.crons.search())) for user in (ann, bob)] == [(1, 1, 1), (0, 0, 0)]
    await ann.crons.delete(cron_id)


async def test_scheduled_task_is_its_makers_and_runs_in_their_thread(ann, bob):
    thread_id = (await ann.threads.create())["thread_id"]
    schedule = {"schedule_type": "cron", "schedule_spec": {"cron": "0 0 1 1 *"}, "timezone": "UTC"}
    fields = {"title": "Greet", "prompt": "Hello", "context_mode": "reuse_thread", "thread_id": thread_id}
    path = "/api/scheduled-tasks/" + (await ann.http.post("/api/scheduled-tasks", json=fields | schedule))["id"]

    assert await bob.http.get("/api/scheduled-tasks") == []
    assert [(await user.http.client.post(f"{path}/trigger")).status_code for user in (ann, bob)] == [200, 404]
    assert len(await ann.runs.list(thread_id)) == 1
    await ann.http.delete(path)


async def test_cron_runs_as_its_maker_whose_secrets_no_client_is_shown(ann):
    thread_id = (await ann.threads.create())["thread_id"]
    cron = await ann.crons.create_for_thread(thread_id, "whoami", schedule="* * * * * *", input={})

    async def identity():
        return ((await ann.threads.get(thread_id))["values"] or {}).get("seen", {}).get("identity")

    await eventually(identity, "ann")
    await ann.crons.delete(cron["cron_id"])
    assert "secret of" not in json.dumps([cron, await ann.runs.list(thread_id), await ann.threads.get_history(thread_id)])


async def test_chat_routes_say_that_they_do_not_serve_a_python_graph(ann):
    thread_id = (await ann.threads.create())["thread_id"]
    await ann.runs.wait(thread_id, "whoami", input={})

    page = await ann.http.client.get(f"/api/threads/{thread_id}/messages/page")
    goal = await ann.http.client.put(f"/api/threads/{thread_id}/goal", json={"objective": "Finish"})

    assert [(reply.status_code, "Python graph" in reply.text) for reply in (page, goal)] == [(409, True)] * 2


async def test_built_in_agents_files_follow_the_thread_and_users_are_no_admins(ann, bob):
    thread_id = (await ann.threads.create())["thread_id"]
    await ann.runs.wait(thread_id, AGENT, input=say(script(call("write_file", description="d", path="/mnt/user-data/outputs/a.txt", content="ann's"), {"text": "done"})))
    await ann.http.client.put("/api/user-profile", json={"content": "I am Ann"})

    files = [await user.http.client.get(f"/api/threads/{thread_id}/artifacts/mnt/user-data/outputs/a.txt") for user in (ann, bob)]
    profiles = [(await user.http.get("/api/user-profile"))["content"] for user in (ann, bob)]

    assert (files[0].text, files[1].status_code, profiles) == ("ann's", 404, ["I am Ann", None])
    assert (await ann.http.client.put("/api/mcp/config", json={"mcp_servers": {}})).status_code == 403


async def test_handler_that_fails_lets_nobody_in_and_keeps_its_cause_to_itself(http):
    for name in ("faulty", "unlucky"):
        reply = await http.post("/threads", json={}, headers={"x-user": name})
        assert (reply.status_code, reply.json()["detail"]) == (500, "The auth handler failed; the server's log has the cause")


async def test_custom_routes_can_be_made_to_need_a_login(http):
    assert [(await http.get("/shop/1", headers=headers)).status_code for headers in ({}, {"x-user": "bob"})] == [401, 200]


async def test_anothers_run_cannot_be_steered(ann, bob):
    thread_id = (await ann.threads.create())["thread_id"]
    run = await ann.runs.create(thread_id, AGENT, input=say(script({"wait_ms": 60_000})))

    with refused(404):
        await bob.runs.create(thread_id, AGENT, input=say("mine now"), multitask_strategy="steer")

    await ann.runs.cancel(thread_id, run["run_id"])
