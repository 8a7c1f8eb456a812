"""`antler import` for users: `--user`, and `--from-folder` for a whole installation of DeerFlow's."""

import json
import uuid
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.types import Overwrite

import harness
from auth.accountkit import Browser, add_account, antler_command, signed_in
from auth.augustkit import HASHES, PASSWORD, Installation
from auth.authkit import AUTH, KEYS, User, server_with
from harness import AGENT, say

OUTPUTS = "/mnt/user-data/outputs"
REMINDER = SystemMessage("<current_date>", id="reminder", additional_kwargs={"dynamic_context_reminder": True})


@pytest.fixture(scope="module")
def locked(tmp_path_factory, model_url):
    sections = [AUTH, "  accounts: {registration: true}\n", "memory: {enabled: true, debounce_seconds: 300}\n"]
    with server_with(tmp_path_factory.mktemp("target"), model_url, *sections) as server:
        yield server


def turn(number):
    return [HumanMessage(f"question {number}", id=f"q{number}"), AIMessage(f"answer {number}", id=f"a{number}")]


def texts(client, thread_id):
    return [message["content"] for message in client.get(f"/threads/{thread_id}/state").json()["values"]["messages"]]


def facts(client):
    return [fact["content"] for fact in client.get("/api/memory").json()["facts"]]


def move_in(server, source):
    source.database.close()
    return antler_command(server, "import", "--from-folder", str(source.folder))


@pytest.fixture(scope="module")
def moved(locked, tmp_path_factory):
    source = Installation(tmp_path_factory.mktemp("august") / ".deer-flow")
    ada, ben = source.user("ada@example.com", HASHES[0], "admin"), source.user("Ben@example.com", HASHES[1])

    report = source.thread(ada, "The report")
    call = [AIMessage("", id="call", tool_calls=[{"name": "ls", "args": {}, "id": "c1"}]), ToolMessage("a.md", id="result", tool_call_id="c1")]
    first = source.checkpoint(report, None, messages=[REMINDER, turn(1)[0], *call, turn(1)[1]])
    source.checkpoint(report, first, messages=[REMINDER, turn(1)[0], *call, turn(1)[1], *turn("abandoned")])
    summarised = [REMINDER, turn(1)[1], *turn(2)]
    source.checkpoint(report, first, messages=summarised, summary_text="Earlier", artifacts=[f"{OUTPUTS}/a.md"], viewed_images={"a.png": {"size": 1}})
    source.write(f"users/{ada}/threads/{report}/user-data/outputs/a.md", "Ada's file")
    source.write(f"users/{ada}/memory.json", json.dumps({"version": "2.0", "user": {"workContext": {"summary": "Draws maps"}}}))
    source.fact(ada, "__default__", "fact_1", "Likes 茶: yes\n---\nsecond line")
    source.fact(ada, "mapper", "fact_2", "Prefers Mercator")
    source.write(f"users/{ada}/agents/mapper/config.yaml", "name: mapper\ndescription: Maps\n")
    source.write(f"users/{ada}/agents/mapper/SOUL.md", "A cartographer")
    source.write(f"users/{ada}/skills/custom/atlas/SKILL.md", "---\nname: atlas\ndescription: Makes an atlas\n---\nBind the maps.\n")
    (source.folder / f"users/{ada}/skills/custom/atlas/key").symlink_to(source.folder / "data/deerflow.db")

    last = source.checkpoint(source.thread(ben, "By name", "bens-chat"), None)
    for writes in [turn(1) + turn(2), [RemoveMessage(id="__remove_all__"), *turn(2)], turn("undone"), Overwrite(turn(2)), turn(3)]:
        last = source.checkpoint("bens-chat", last, writes)
    source.write("threads/bens-chat/user-data/uploads/old.txt", "Ben's file")
    source.insert("agents", ben, "stored", json.dumps({"description": "From the database"}), "A clerk")
    source.fact(ben, "__default__", "fact_1", "Is Ben")

    signed_on = source.thread(source.user("alice@example.com", None, subject="alice"), "Through the provider")
    ownerless = source.thread(None, "From before there were users")
    source.insert("scheduled_tasks", "Daily")
    source.write(f"users/{ben}/integrations/lark/token", "unknown to Antler")

    source.database.close()
    before = source.contents()
    result = move_in(locked, source)
    assert (result.returncode, result.stderr) == (0, "")
    assert source.contents() == before
    return SimpleNamespace(source=source, output=result.stdout, report=report, signed_on=signed_on, ownerless=ownerless, ada=ada, ben=ben)


def test_each_user_signs_in_with_their_password_and_finds_their_own(locked, moved):
    assert Browser(locked.url).sign_in("ada@example.com", PASSWORD[:-1]).status_code == 401
    ada, ben = signed_in(locked, "ada@example.com", PASSWORD), signed_in(locked, "ben@example.com", PASSWORD)
    assert [(me["id"], me["system_role"]) for me in (ada.me().json(), ben.me().json())] == [(moved.ada, "admin"), (moved.ben, "user")]

    [thread] = ada.post_json("/threads/search")
    assert (thread["thread_id"], thread["created_at"], thread["metadata"]["pinned"]) == (moved.report, "2026-08-01T09:30:00.250000+00:00", True)
    assert (thread["values"]["title"], thread["values"]["artifacts"]) == ("The report", [f"{OUTPUTS}/a.md"])
    assert texts(ada, moved.report) == ["question 1", "", "a.md", "answer 1", "question 2", "answer 2"]
    assert ada.get(f"/api/threads/{moved.report}/artifacts{OUTPUTS}/a.md").text == "Ada's file"
    assert facts(ada) == ["Likes 茶: yes\n---\nsecond line"]
    assert ada.get("/api/memory").json()["user"]["workContext"]["summary"] == "Draws maps"

    named = str(uuid.uuid5(uuid.NAMESPACE_URL, "bens-chat"))
    assert [thread["thread_id"] for thread in ben.post_json("/threads/search")] == [named]
    assert texts(ben, named) == [f"{kind} {number}" for number in (1, 2, 3) for kind in ("question", "answer")]
    assert ben.get(f"/api/threads/{named}/artifacts/mnt/user-data/uploads/old.txt").text == "Ben's file"
    assert facts(ben) == ["Is Ben"]
    assert [(agent["name"], agent["description"]) for agent in ben.get("/api/agents").json()["agents"]] == [("stored", "From the database")]


def test_the_agent_works_with_what_was_moved(locked, moved, model):
    ada, text = signed_in(locked, "ada@example.com", PASSWORD), harness.script({"text": "Still here"})
    assert ada.turn(moved.report, text, context={"agent_name": "mapper"})["messages"][-1]["content"] == "Still here"
    request = json.dumps(model.agent_requests(text)[0]["messages"])
    assert all(known in request for known in ["A cartographer", "Prefers Mercator", "Draws maps", "question 1"])
    assert "Makes an atlas" in (locked.cwd / f".deer-flow/users/{moved.ada}/skills/custom/atlas/SKILL.md").read_text()


def test_users_without_a_password_keep_their_data(moved, alice, ops):
    assert alice.get(f"/threads/{moved.signed_on}").json()["values"]["title"] == "Through the provider"
    assert ops.get(f"/threads/{moved.ownerless}").status_code == 200


def test_it_ends_with_what_it_left(moved):
    left = moved.output.split("Left behind, or changed:\n")[1]
    assert all(text in left for text in ["Scheduled tasks: 1", f"{moved.ben}/integrations", "atlas/key", "alice@example.com uses single sign-on"])


def test_a_repeat_adds_what_is_new_and_overwrites_nothing(locked, moved):
    ben = signed_in(locked, "ben@example.com", PASSWORD)
    ben.put("/api/agents/stored", json={"soul": "Edited here"}).raise_for_status()
    moved.source.fact(moved.ben, "__default__", "fact_2", "Came later")
    again = move_in(locked, moved.source)
    assert again.returncode == 0 and "Accounts: 0 copied, 2 here already" in again.stdout
    assert [line for line in again.stdout.splitlines() if " copied" in line and ": 0 copied" not in line] == ["  Memory facts: 1 copied, 1 here already"]
    assert (facts(ben), ben.get("/api/agents/stored").json()["soul"]) == (["Is Ben", "Came later"], "Edited here")


def test_what_cannot_be_moved_is_named_and_the_rest_is_moved(locked, tmp_path):
    source = Installation(tmp_path)
    # With registration on, the account that has this address here may be a stranger's.
    taken = add_account(locked)
    source.thread(source.user(taken, HASHES[0]), "Private")
    user = source.user("cleo@example.com", HASHES[0])
    source.insert("checkpoints", source.thread(user, "Broken", "broken"), "", "1", None, "pickle", b"")
    source.thread(user, "Whole")
    source.write(f"users/{user}/agents/__default__/facts/00/bad.md", "no front matter")

    result = move_in(locked, source)
    assert result.returncode == 1 and all(cause in result.stderr for cause in [taken, "`pickle`", "bad.md"])
    assert signed_in(locked, taken).post_json("/threads/search") == []
    assert [thread["values"]["title"] for thread in signed_in(locked, "cleo@example.com", PASSWORD).post_json("/threads/search")] == ["Whole"]


def test_a_wrong_folder_is_refused(locked, moved, tmp_path):
    (tmp_path / "bare/users").mkdir(parents=True)
    for folder, cause in [(tmp_path, "not a DeerFlow data folder"), (tmp_path / "bare", "--from-database"), (locked.cwd, "part of the source")]:
        result = antler_command(locked, "import", "--from-folder", str(folder))
        assert result.returncode == 1 and cause in result.stderr


@pytest.mark.parametrize("kind", ["key", "account"])
def test_a_servers_objects_go_to_the_named_user(locked, ops, tmp_path, model_url, kind):
    name = "alice" if kind == "key" else add_account(locked)
    user = User(locked.url, KEYS[name]) if kind == "key" else signed_in(locked, name)
    with harness.antler(tmp_path, model_url) as source, User(source.url) as there:
        thread_id = there.new_thread()
        there.post_json(f"/threads/{thread_id}/runs/wait", assistant_id=AGENT, input=say("hello"))
        there.put("/store/items", json={"namespace": ["notes"], "key": kind, "value": {}}).raise_for_status()
        mistyped = antler_command(locked, "import", "--from", source.url, "--user", "nobody@example.com")
        assert mistyped.returncode == 1 and "no account" in mistyped.stderr
        antler_command(locked, "import", "--from", source.url, "--user", name).check_returncode()
    assert [client.get(f"/threads/{thread_id}").status_code for client in (user, ops)] == [200, 404]
    assert [item["key"] for item in user.post_json("/store/items/search", namespace_prefix=[])["items"]] == [kind]
