"""Every route, walked without credentials and with another user's, both keys and session cookies."""

import json
import re
import uuid

import pytest

import harness
from agent.support import skill_file, zipped
from auth.accountkit import SIGN_IN, add_account, signed_in
from auth.authkit import AUTH, server_with
from harness import AGENT, say, script

SERVER_SOURCE = harness.HERE.parents[1] / "crates" / "antler-server" / "src"
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
PUBLIC = {"/", "/ok", "/health", "/openapi.json", "/docs", "/docs/", "/docs/{asset}", "/console", "/console/", "/console/{*path}"}
SIGNING_IN = {f"{SIGN_IN}/{name}" for name in ["setup-status", "methods", "providers", "initialize", "register", "login/local", "logout", "oauth/{provider}", "callback/{provider}"]}
# These take no credentials but the token in their path.
PREVIEWS = {"/console/previews/{token}/", "/console/previews/{token}/{*path}"}
PUBLIC |= SIGNING_IN | PREVIEWS
SECRET = "for-alice-only"
# This one answers for a thread that is yet to be made, and never ends. `test_users.py` listens to it.
ENDLESS = {"/threads/{thread_id}/stream/events"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory, model_url):
    """Without memory, whose jobs would change a thread's usage between two looks at it."""
    with server_with(tmp_path_factory.mktemp("locked"), model_url, AUTH, "  accounts: {}\n", "memory: {enabled: false}\n") as server:
        yield server


@pytest.fixture(scope="module")
def routes(stranger):
    """The documented routes, and those that the source adds by hand, so that no new one is forgotten."""
    documented = stranger.get("/openapi.json").json()["paths"]
    by_hand = {path for file in SERVER_SOURCE.rglob("*.rs") for path in re.findall(r'\.(?:route|undocumented)\(\s*"([^"]+)"', file.read_text())}
    assert len(documented) > 90 and len(by_hand) > 5
    return sorted(by_hand | set(documented))


def filled(template, names):
    return re.sub(r"\{\*?(\w+)\}", lambda found: names.get(found[1], "any"), template)


@pytest.fixture(scope="module")
def account(locked):
    return signed_in(locked, add_account(locked))


@pytest.fixture(scope="module")
def admin_account(locked):
    return signed_in(locked, add_account(locked, "--admin"))


@pytest.fixture(scope="module")
def invalid_credentials(locked):
    browser = signed_in(locked, add_account(locked))
    ended = {"cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items()), "x-csrf-token": browser.cookies["csrf_token"]}
    browser.post(f"{SIGN_IN}/logout").raise_for_status()
    return {"none": {}, "wrong": {"x-api-key": "key-of-nobody"}, "bearer": {"Authorization": "Bearer key-of-alic"}, "empty": {"x-api-key": ""}, "signed-out": ended}


def test_a_session_cookie_alone_changes_nothing(stranger, account, routes):
    cookie = {"cookie": f"access_token={account.cookies['access_token']}"}
    for template in set(routes) - PUBLIC:
        for method in set(METHODS) - {"GET"}:
            response = stranger.request(method, filled(template, {}), headers=cookie)
            assert response.status_code == 403 and "CSRF" in response.text, (method, template)


@pytest.mark.parametrize("kind", ["none", "wrong", "bearer", "empty", "signed-out"])
def test_without_valid_credentials_only_health_static_files_and_sign_in_answer(stranger, routes, invalid_credentials, kind):
    headers = invalid_credentials[kind]
    for template in [*routes, "/no/such/route"]:
        for prefix in [""] if template in PUBLIC else ["", "/api/langgraph", "/api"]:
            for method in METHODS:
                response = stranger.request(method, prefix + filled(template, {}), headers=headers)
                assert (response.status_code == 401) == (template not in PUBLIC), (method, prefix, template)
                assert template in PUBLIC or (response.headers["www-authenticate"] == "Bearer" and response.json()["detail"])


@pytest.fixture(scope="module", params=["key", "session"])
def owner(request, locked, alice):
    return alice if request.param == "key" else signed_in(locked, add_account(locked))


@pytest.fixture(scope="module")
def belongings(owner):
    """One of each kind of thing, by the name that routes give it. All hold the secret."""
    marked = {"metadata": {"note": SECRET}}
    thread_id = owner.post_json("/threads", **marked)["thread_id"]
    owner.upload(thread_id, "diary.txt", SECRET)
    owner.turn(thread_id, script({"text": SECRET}), stream_resumable=True)
    assert owner.put("/store/items", json={"namespace": ["notes"], "key": "diary", "value": {"text": SECRET}}).is_success
    assert owner.put("/api/user-profile", json={"content": SECRET}).is_success
    assert owner.put(f"/api/threads/{thread_id}/goal", json={"objective": SECRET}).is_success
    owner.upload(thread_id, "a.skill", zipped({"SKILL.md": skill_file("confidant", SECRET)}))
    assert owner.post("/api/skills/install", json={"thread_id": thread_id, "path": "/mnt/user-data/uploads/a.skill"}).is_success
    schedule = {"schedule_type": "cron", "schedule_spec": {"cron": "0 0 29 2 *"}, "timezone": "UTC"}
    return {
        "task_id": owner.post_json("/api/scheduled-tasks", title=SECRET, prompt=SECRET, context_mode="reuse_thread", thread_id=thread_id, **schedule)["id"],
        "fact_id": owner.post_json("/api/memory/facts", content=SECRET)["facts"][0]["id"],
        "message_id": owner.get(f"/threads/{thread_id}").json()["values"]["messages"][-1]["id"],
        "thread_id": thread_id,
        "checkpoint_id": owner.get(f"/threads/{thread_id}/state").json()["checkpoint_id"],
        "run_id": owner.post_json(f"/threads/{thread_id}/runs", assistant_id=AGENT, input=say(SECRET), after_seconds=3600)["run_id"],
        "assistant_id": owner.post_json("/assistants", graph_id=AGENT, name=SECRET, **marked)["assistant_id"],
        "cron_id": owner.post_json(f"/threads/{thread_id}/runs/crons", assistant_id=AGENT, schedule="0 0 29 2 *", input=say(SECRET), **marked)["cron_id"],
        "name": owner.post_json("/api/agents", name="confidant", description=SECRET, soul=SECRET)["name"],
        "filename": "diary.txt",
        "path": "mnt/user-data/uploads/diary.txt",
    }


def body_for(template, names):
    """Well formed for the route, so that what is tested is not the parsing."""
    message = {"role": "user", "messageId": "m", "parts": [{"kind": "text", "text": "hello"}]}
    special = {
        "/runs/cancel": {"thread_id": names["thread_id"], "run_ids": [names["run_id"]]},
        "/threads/prune": {"thread_ids": [names["thread_id"]]},
        "/threads/{thread_id}/commands": {"id": 1, "method": "input.respond", "params": {"interrupt_id": "0" * 32, "response": "yes"}},
        "/threads/{thread_id}/state": {"values": {"title": "taken"}},
        "/threads/{thread_id}/state/checkpoint": {"checkpoint": {"checkpoint_id": names["checkpoint_id"]}},
        "/api/threads/{thread_id}/branches": {"message_id": names["message_id"]},
        "/api/threads/{thread_id}/runs/regenerate/prepare": {"message_id": names["message_id"]},
        "/api/threads/{thread_id}/runs/edit-regenerate/prepare": {"human_message_id": names["message_id"], "replacement_text": "taken"},
        "/api/threads/{thread_id}/artifacts/{path}": {"content": "taken", "expected_sha256": "0" * 64},
        "/api/threads/{thread_id}/previews": {"path": f"/{names['path']}"},
        "/api/skills/{name}": {"enabled": False},
        "/api/skills/custom/{name}": {"content": skill_file(names["name"])},
        "/assistants/{assistant_id}/latest": {"version": 1},
        "/a2a/{assistant_id}": {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}},
    }
    if template in special:
        return special[template]
    if re.fullmatch(r"(/threads/\{thread_id\})?/runs(/wait|/stream|/crons)?", template):
        assistant = AGENT if "thread_id" in template else names["assistant_id"]
        return {"assistant_id": assistant, "input": say("hello")} | ({"schedule": "0 0 29 2 *"} if template.endswith("crons") else {})
    return {}


def answer(user, method, template, names):
    """The status and the text, with the names taken out."""
    query = {"assistant_id": names["assistant_id"], "name": names["name"], "namespace": "notes", "key": "diary"}
    response = user.request(method, filled(template, names), params=query, json=None if method == "GET" else body_for(template, names))
    text = response.text
    for key, name in names.items():
        text = text.replace(name, key)
    return response.status_code, text


def readable(user, routes, names):
    """What the routes that only read, and that end, show."""
    templates = [route for route in routes if not route.endswith(("/stream", "/join", "/metrics")) and route not in PUBLIC and "memory" not in route]
    reads = [("GET", route) for route in templates] + [("POST", route) for route in templates if route.endswith(("/search", "/count", "/history", "/versions", "/namespaces"))]
    return {read: answer(user, *read, names) for read in reads}


@pytest.mark.parametrize("other", ["bob", "ops", "account", "admin_account"])
def test_to_anyone_else_a_users_things_are_as_missing_ones(request, owner, routes, belongings, other):
    other = request.getfixturevalue(other)
    missing = belongings | {key: str(uuid.uuid4()) for key in belongings if key.endswith("_id")} | {"name": "nobody"}
    before = readable(owner, routes, belongings)
    assert sum(SECRET in text for _, text in before.values()) >= 25

    for template in set(routes) - PUBLIC - ENDLESS - {"/metrics", "/threads", "/api/memory", "/api/memory/reload", "/api/memory/export", "/api/memory/status"}:
        for method in METHODS:
            assert answer(other, method, template, belongings) == answer(other, method, template, missing), (method, template)
    assert other.post("/runs/cancel", json={"status": "all"}).is_success
    assert other.request("DELETE", "/store/items", json={"namespace": ["notes"], "key": "diary"}).is_success

    assert SECRET not in json.dumps(list(readable(other, routes, belongings).values()))
    assert readable(owner, routes, belongings) == before


def test_a_preview_answers_to_its_token_and_to_nothing_else(stranger, owner, bob, routes, belongings):
    preview = owner.post(f"/api/threads/{belongings['thread_id']}/previews", json={"path": f"/{belongings['path']}"}).json()
    assert stranger.get(preview["url"]).text == SECRET
    assert PREVIEWS <= set(routes)
    for template in PREVIEWS:
        for method in METHODS:
            assert owner.request(method, filled(template, belongings)).status_code == 404, (method, template)
    for headers in [{"x-api-key": preview["token"]}, {"cookie": f"access_token={preview['token']}"}]:
        assert stranger.get(f"/threads/{belongings['thread_id']}", headers=headers).status_code == 401
    assert bob.post_json(f"/api/threads/{bob.new_thread()}/previews", port=80, token=preview["token"])["token"] != preview["token"]


@pytest.mark.parametrize("other", ["bob", "ops", "account"])
def test_nobody_else_lists_or_archives_a_users_folder(request, owner, belongings, other):
    for route in ["folders", "archives"]:
        url = f"/api/threads/{belongings['thread_id']}/{route}/mnt/user-data/uploads"
        assert b"diary.txt" in owner.get(url).content
        assert b"diary.txt" not in request.getfixturevalue(other).get(url).content


def test_an_id_that_is_taken_gives_no_way_in(bob, belongings):
    thread_id, assistant_id = belongings["thread_id"], belongings["assistant_id"]
    assert bob.post("/threads", json={"thread_id": thread_id, "if_exists": "do_nothing"}).status_code == 409
    assert bob.post("/api/threads", json={"thread_id": thread_id}).status_code == 409
    assert bob.put(f"/api/threads/{thread_id}/goal", json={"objective": "taken"}).status_code == 409
    assert bob.post("/assistants", json={"assistant_id": assistant_id, "graph_id": AGENT, "if_exists": "do_nothing"}).status_code == 409
    assert bob.post(f"/threads/{thread_id}/runs", json={"assistant_id": AGENT, "input": say("hello"), "if_not_exists": "create"}).status_code == 404
