"""Whose things are, in runs and background work too, and what only an admin may do."""

import json
import signal
import subprocess
import uuid

import pytest
from langgraph_sdk import get_client

from agent.support import side_reply, skill_file, system_prompt, zipped
from auth.authkit import AUTH, KEYS, MEMORY, User, server_with, write_config
from faults.faultkit import events_of, eventually
from harness import AGENT, bash, say, script


def tool_result(values):
    return next(message["content"] for message in reversed(values["messages"]) if message["type"] == "tool")


async def test_the_sdk_sends_its_key_either_way(locked):
    async with get_client(url=locked.url, api_key=KEYS["alice"]) as by_header:
        thread = await by_header.threads.create()
    # An SDK adds the key that it finds in its environment, which is meant for another service.
    async with get_client(url=locked.url, api_key="for-elsewhere", headers={"Authorization": f"bearer {KEYS['alice']}"}) as by_bearer:
        assert await by_bearer.threads.get(thread["thread_id"]) == thread


def test_a_run_sees_its_users_uploads_and_nobody_elses(locked, alice, bob):
    thread_id = alice.new_thread()
    alice.upload(thread_id, "own.txt", "mine")
    bob.upload(thread_id, "planted.txt", "not hers")
    assert tool_result(alice.turn(thread_id, script(bash("ls /mnt/user-data/uploads")))).split() == ["own.txt"]

    folder = locked.cwd / ".deer-flow" / "users" / "alice" / "threads" / thread_id
    assert folder.is_dir()
    alice.delete(f"/threads/{thread_id}").raise_for_status()
    assert not folder.exists()


def test_a_subscriber_hears_nothing_of_another_users_thread(alice, bob):
    thread_id, channels = str(uuid.uuid4()), {"channels": ["values"]}
    alice.post_json("/threads", thread_id=thread_id)
    alice.turn(thread_id, "stored", stream_resumable=True)
    command = {"id": 1, "method": "run.start", "params": {"assistant_id": AGENT}}
    command["params"]["input"] = say(script({"tokens": 20, "gap_ms": 20}, note="of alice"))
    run_id = alice.post_json(f"/threads/{thread_id}/commands", **command)["result"]["run_id"]
    with bob.stream("POST", f"/threads/{thread_id}/stream/events", json=channels) as listening:
        alice.get(f"/threads/{thread_id}/runs/{run_id}/join").raise_for_status()
        alice.delete(f"/threads/{thread_id}").raise_for_status()
        command["params"]["input"] = say("of bob")
        bob.post_json(f"/threads/{thread_id}/commands", **command)
        first = next(events_of(listening))
    assert [message["content"] for message in first.data["params"]["data"]["messages"]] == ["of bob"]


def test_an_idempotency_key_and_a_store_key_are_each_users_own(alice, bob):
    def started(user):
        body = {"assistant_id": AGENT, "input": say("hello"), "on_completion": "keep"}
        return user.post("/runs", json=body, headers={"Idempotency-Key": "same"}).json()["run_id"]

    assert started(alice) == started(alice) != started(bob)
    for number, user in enumerate([alice, bob]):
        user.put("/store/items", json={"namespace": ["same"], "key": "same", "value": {"number": number}}).raise_for_status()
    assert [user.get("/store/items?namespace=same&key=same").json()["value"]["number"] for user in (alice, bob)] == [0, 1]


def test_what_is_learned_in_the_background_reaches_only_its_user(tmp_path, model_url, model):
    fact = "Keeps twelve hives"

    def prompt_of(user):
        probe = script({"text": "hello"})
        user.turn(user.new_thread(), probe)
        return system_prompt(model.agent_requests(probe)[0])

    # On the shared server, an update for one of Bob's earlier turns could get the reply that is meant for Alice's.
    with server_with(tmp_path, model_url, AUTH, MEMORY) as server:
        alice, bob, ops = (User(server.url, KEYS[name]) for name in ["alice", "bob", "ops"])
        with side_reply(model, json.dumps({"newFacts": [{"content": fact, "category": "context", "confidence": 0.9}]}), "seer"):
            alice.turn(alice.new_thread(), "I keep bees")
            eventually(lambda: fact in alice.get("/api/memory").text, "it is remembered")
        assert [fact in prompt_of(user) for user in (alice, bob, ops)] == [True, False, False]
        assert [fact in user.get("/api/memory/status").text for user in (bob, ops)] == [False, False]


def test_a_custom_agent_runs_only_for_its_user(alice, bob):
    alice.post_json("/api/agents", name="scribe", soul="Writes in verse")
    options = {"context": {"agent_name": "scribe"}}
    assert "__error__" not in alice.turn(alice.new_thread(), "hello", **options)
    assert "scribe" in bob.turn(bob.new_thread(), "hello", **options)["__error__"]["message"]


def test_a_cron_runs_as_its_user(alice, ops):
    cron = alice.post_json("/runs/crons", assistant_id=AGENT, schedule="* * * * * *", input=say("tick"), on_run_completed="keep")
    assert cron["user_id"] == "alice"
    eventually(lambda: "tick" in json.dumps(alice.post_json("/threads/search", limit=3)), "it fires")
    alice.delete(f"/runs/crons/{cron['cron_id']}").raise_for_status()
    assert "tick" not in json.dumps(ops.post_json("/threads/search", limit=100))


def test_a_thread_expires_with_its_files(locked, alice):
    thread_id = str(uuid.uuid4())
    alice.upload(thread_id, "brief.txt", "soon gone")
    alice.post_json("/threads", thread_id=thread_id, ttl={"ttl": 0.001, "strategy": "delete"})
    eventually(lambda: alice.get(f"/api/threads/{thread_id}/uploads/list").json()["files"] == [], "it is swept")
    assert alice.get(f"/threads/{thread_id}").status_code == 404


def test_only_an_admin_changes_mcp_servers_and_shared_skills(alice, ops):
    for user, status in [(alice, 403), (ops, 200)]:
        thread_id = user.new_thread()
        user.upload(thread_id, "origami.skill", zipped({"SKILL.md": skill_file("origami")}))
        changes = [
            user.post("/api/skills/install", json={"thread_id": thread_id, "path": "/mnt/user-data/uploads/origami.skill", "personal": False}),
            user.put("/api/skills/research", json={"enabled": False}),
            user.put("/api/mcp/config", json={"mcp_servers": {"idle": {"enabled": False, "command": "true"}}}),
        ]
        assert [change.status_code for change in changes] == [status] * 3
        assert ("idle" in alice.get("/api/mcp/config").text) == ("origami" in alice.get("/api/skills").text) == (status == 200)


def test_with_keys_any_host_and_origin_may_call_but_only_allowed_pages_read(alice, stranger):
    foreign = alice.get("/info", headers={"Host": "agent.example", "Origin": "https://elsewhere.example"})
    assert foreign.status_code == 200 and "access-control-allow-origin" not in foreign.headers
    page = {"Origin": "http://localhost:3000"}
    preflight = stranger.options("/threads", headers=page | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"})
    assert preflight.is_success and preflight.headers["access-control-allow-headers"] == "x-api-key"
    assert stranger.post("/threads", headers=page).headers["access-control-allow-origin"] == page["Origin"]


def test_keys_stay_out_of_the_log_and_the_data(locked, alice):
    assert KEYS["alice"] not in tool_result(alice.turn(alice.new_thread(), script(bash("env"))))
    stored = [file.read_bytes() for file in locked.cwd.rglob("*") if file.is_file()]
    assert not any(key.encode() in content for key in KEYS.values() for content in stored)


def test_what_was_stored_without_auth_is_the_admins_and_edits_cannot_unlock(tmp_path, model_url):
    with server_with(tmp_path, model_url) as server:
        anyone, alice, ops, oncall = (User(server.url, KEYS.get(name)) for name in ["anyone", "alice", "ops", "oncall"])
        thread_id = anyone.new_thread()
        anyone.upload(thread_id, "old.txt", "old")
        anyone.post_json("/api/agents", name="elder")
        paths = [f"/threads/{thread_id}", f"/api/threads/{thread_id}/artifacts/mnt/user-data/uploads/old.txt", "/api/agents/elder"]

        write_config(tmp_path, AUTH)
        eventually(lambda: anyone.get("/info").status_code == 401, "the keys are needed")
        assert [[user.get(path).status_code for path in paths] for user in (ops, oncall, alice)] == [[200] * 3, [200] * 3, [404] * 3]

        write_config(tmp_path, AUTH.replace("    - {key: $ALICE_KEY, user: alice}\n", ""))
        eventually(lambda: alice.get("/info").status_code == 401, "her key is withdrawn")
        write_config(tmp_path)
        eventually(lambda: "authentication stays on" in server.log.read_text(), "the edit is seen")
        assert [user.get("/info").status_code for user in (anyone, ops)] == [401, 200]


def test_a_run_that_resumes_after_a_crash_is_still_its_users(tmp_path, model_url):
    with server_with(tmp_path, model_url, AUTH) as server:
        alice = User(server.url, KEYS["alice"])
        thread_id = alice.new_thread()
        alice.upload(thread_id, "own.txt", "mine")
        text = script(bash("cat /mnt/user-data/uploads/own.txt"))
        run = alice.post_json(f"/threads/{thread_id}/runs", assistant_id=AGENT, input=say(text), after_seconds=1)
        server.stop(signal.SIGKILL)
        server.start()
        assert tool_result(alice.get(f"/threads/{thread_id}/runs/{run['run_id']}/join").json()) == "mine"


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        ("auth:\n", "needs `api_keys`, `jwt` or `accounts`"),
        ("auth: {api_keys: [{key: $UNSET_KEY, user: a}]}", "UNSET_KEY is not set"),
        ("auth: {api_keys: [{key: ' ', user: a}]}", "auth.api_keys[0].key"),
        ("auth: {api_keys: [{key: k, user: a}, {key: k, user: b}]}", "the same key"),
        ("auth: {jwt: {issuer: i}}", "auth.jwt.audience"),
    ],
)
def test_a_lock_that_is_half_written_stops_the_start(tmp_path, model_url, section, complaint):
    server = server_with(tmp_path, model_url, section)
    ended = subprocess.run(server.command, cwd=tmp_path, env=server.env, capture_output=True, text=True, timeout=30)
    assert ended.returncode == 1 and complaint in ended.stderr
