"""The MCP client and extensions_config.json, against servers made with the official package."""

import json
import re
import signal
import sys
from pathlib import Path

import httpx
import psutil
import pytest

import harness
from agent.support import DEFAULT_TOOLS, PNG, eventually, first_request, image_urls, is_error, play, run, task, tool_names, unique
from harness import AGENT, call, say, script

KIT = str(Path(__file__).parent / "mcpkit.py")
STDIO = {"command": sys.executable, "args": [KIT]}
SILENT = {"command": "sleep", "args": ["600"]}
SECRET = "value-of-the-variable"


def web_kit(folder, *launcher):
    port = harness.free_port()
    return harness.Process([*launcher, sys.executable, KIT, str(port)], port, "/revoke", folder)


def remote(url, kind, **more):
    return {"type": kind, "url": f"{url}/{'mcp' if kind == 'http' else 'sse'}", **more}


@pytest.fixture(scope="module")
def kit_url(tmp_path_factory):
    with web_kit(tmp_path_factory.mktemp("kit")) as kit:
        yield kit.url


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    with harness.antler(tmp_path_factory.mktemp("mcp"), model_url, env={"KIT_SECRET": SECRET, "RUST_LOG": "info"}) as server:
        yield server


@pytest.fixture(scope="module")
def server_url(server):
    return server.url


@pytest.fixture(autouse=True)
def file(server):
    path = server.cwd / "extensions_config.json"
    yield path
    path.unlink(missing_ok=True)
    httpx.get(f"{server.url}/api/mcp/status")


async def save(gateway, **servers):
    response = await gateway.put("/api/mcp/config", json={"mcp_servers": servers})
    assert response.status_code == 200, response.text
    return response.json()["mcp_servers"]


async def status_of(gateway, name):
    return (await gateway.get("/api/mcp/status")).json()["mcp_servers"][name]


async def reaches(gateway, name, wanted):
    async def has_status():
        status = await status_of(gateway, name)
        return status["status"] == wanted and status

    return await eventually(has_status, 45)


async def connect(gateway, entry):
    await save(gateway, kit=entry)
    await reaches(gateway, "kit", "connected")


async def whoami(client, thread_id):
    [result] = await play(client, thread_id, call("kit_whoami"))
    assert not is_error(result), result
    return json.loads(result)


async def ended(*processes):
    async def all_ended():
        try:
            return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)
        except psutil.NoSuchProcess:
            return False

    await eventually(all_ended)


@pytest.mark.parametrize("kind", ["stdio", "http", "sse"])
async def test_each_transport_keeps_one_session_for_all_runs(client, gateway, thread_id, model, kit_url, kind):
    await connect(gateway, STDIO if kind == "stdio" else remote(kit_url, kind, headers={"X-Caller": "$KIT_SECRET"}))
    [offered] = [tool["function"] for tool in (await first_request(client, model))["tools"] if tool["function"]["name"] == "kit_add"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Adds two numbers", ["a", "b"])
    first = await whoami(client, thread_id)
    assert first["headers"].get("x-caller") == (None if kind == "stdio" else SECRET)

    total, refused, wrong, record = await play(client, thread_id, call("kit_add", a=19, b=23), call("kit_refuse"), call("kit_add", a="x"), call("kit_record"))
    assert (total, json.loads(record)) == ("42", {"deer": "鹿"})
    assert is_error(refused) and "not on Sundays" in refused and is_error(wrong)

    name = unique(kind)
    await play(client, thread_id, call("kit_grow", label=name))

    async def has_grown():
        return f"kit_{name}" in (await status_of(gateway, "kit"))["tools"]

    await eventually(has_grown)
    assert await play(client, thread_id, call(f"kit_{name}")) == [name]
    assert (await whoami(client, thread_id))["session"] == first["session"]


@pytest.mark.parametrize("kind", ["stdio", "http"])
async def test_a_server_that_speaks_only_the_version_of_2026(client, gateway, thread_id, tmp_path, kind):
    with web_kit(tmp_path, "env", "KIT_NO_HANDSHAKE=1") as kit:
        await connect(gateway, STDIO | {"env": {"KIT_NO_HANDSHAKE": "1"}} if kind == "stdio" else remote(kit.url, kind))
        total, refused, _ = await play(client, thread_id, call("kit_add", a=19, b=23), call("kit_refuse"), call("kit_grow", label="later"))
        assert total == "42" and is_error(refused) and "not on Sundays" in refused

        async def has_grown():
            return "kit_later" in (await status_of(gateway, "kit"))["tools"]

        await eventually(has_grown)
        assert await play(client, thread_id, call("kit_later")) == ["later"]


async def test_a_program_gets_a_clean_environment_and_is_restarted_after_a_crash(client, gateway, thread_id):
    await connect(gateway, STDIO | {"env": {"GIVEN": "$KIT_SECRET", "UNSET": "$NOTHING"}})
    before = await whoami(client, thread_id)
    assert before["env"].items() >= {"GIVEN": SECRET, "UNSET": "", "PATH": harness.INHERITED["PATH"]}.items()
    assert not {"KIT_SECRET", "SCRIPTED_MODEL_URL", "DEER_FLOW_HOME"} & before["env"].keys()
    crashed, after = await play(client, thread_id, call("kit_crash"), call("kit_whoami"))
    assert is_error(crashed) and "unknown" in crashed
    assert json.loads(after)["session"] != before["session"]


async def test_remote_servers_are_found_again_after_a_restart(client, gateway, thread_id, model, tmp_path):
    with web_kit(tmp_path) as kit:
        await save(gateway, new=remote(kit.url, "http"), old=remote(kit.url, "sse"))
        for name in ("new", "old"):
            await reaches(gateway, name, "connected")
        kit.stop(signal.SIGKILL)
        assert all(map(is_error, await play(client, thread_id, call("new_add", a=1, b=1), call("old_add", a=1, b=1))))
        for name in ("new", "old"):
            assert "refused" in (await reaches(gateway, name, "failed"))["error"]
        assert tool_names(await first_request(client, model)) == DEFAULT_TOOLS
        kit.start()
        for name in ("new", "old"):
            await reaches(gateway, name, "connected")
        assert await play(client, thread_id, call("new_add", a=1, b=1), call("old_add", a=2, b=2)) == ["2", "4"]


async def test_bad_servers_cost_only_their_own_tools_and_say_why(client, gateway, thread_id, kit_url, server):
    reasons = {
        "not ready after 1s": SILENT | {"session_init_timeout": 1},
        "(exit status: 3); it last wrote: bad key [hidden]": {"command": "sh", "args": ["-c", "echo bad key $KEY >&2; exit 3"], "env": {"KEY": "$KIT_SECRET"}},
        "No such file": {"command": "/no/such/program"},
        "404": {"type": "http", "url": f"{kit_url}/nowhere?key={SECRET}"},
        "401": {"type": "sse", "url": f"{kit_url}/guarded/sse?key={SECRET}"},
        "invalid_client": remote(f"{kit_url}/guarded", "http", oauth={"token_url": f"{kit_url}/token", "client_id": "me", "client_secret": "$KIT_SECRET"}),
    }
    await save(gateway, kit=remote(kit_url, "http"), off=SILENT | {"enabled": False}, **{f"bad{index}": entry for index, entry in enumerate(reasons.values())})
    assert await play(client, thread_id, call("kit_add", a=1, b=2)) == ["3"]
    for index, reason in enumerate(reasons):
        error = (await reaches(gateway, f"bad{index}", "failed"))["error"]
        assert reason in error and SECRET not in error
    assert await status_of(gateway, "off") == {"status": "disabled", "error": None, "tools": {}}
    assert SECRET not in server.log.read_text()


async def test_runs_stop_waiting_for_a_silent_server(client, gateway, thread_id):
    await save(gateway, silent=SILENT | {"session_init_timeout": 600})
    for _ in range(20):  # they would outlast the test's time limit if each of them waited
        await run(client, thread_id, "hello")
    assert (await status_of(gateway, "silent"))["status"] == "connecting"


async def test_a_deadline_and_a_cancel_stop_the_call_on_the_server(client, gateway, thread_id, kit_url):
    async def state_of(name):
        return await play(client, (await client.threads.create())["thread_id"], call("kit_nap_state", label=name))

    async def nap_is(name, state):
        async def has_state():
            return await state_of(name) == [state]

        await eventually(has_state)

    async def nap_that_timed_out():
        """A stalled server can get the cancellation together with the call, and then never starts the nap."""
        [late] = await play(client, thread_id, call("kit_nap", label=(name := unique("late"))))
        assert is_error(late) and "within 2s" in late
        return await state_of(name) in (["asleep"], ["woken"]) and name

    await connect(gateway, remote(kit_url, "sse", tool_call_timeout=2))
    await nap_is(await eventually(nap_that_timed_out), "woken")
    await connect(gateway, remote(kit_url, "http"))
    started = await client.runs.create(thread_id, AGENT, input=say(script(call("kit_nap", label="cancelled"))))
    await nap_is("cancelled", "asleep")
    await client.runs.cancel(thread_id, started["run_id"], wait=True)
    await nap_is("cancelled", "woken")


async def test_awkward_names_get_safe_aliases_that_lead_to_the_right_tool(client, gateway, thread_id, model, kit_url):
    await connect(gateway, remote(kit_url, "http"))
    names = ["a.b", "a_b", "x" * 100, "scraper_add", "bash"]
    await play(client, thread_id, *(call("kit_grow", label=name) for name in names))
    entry = remote(kit_url, "http")
    await save(gateway, web=entry, web_scraper=entry, bare=entry | {"tool_name_prefix": False})
    offered = [tool["function"]["name"] for tool in (await first_request(client, model))["tools"]]
    assert len(set(offered)) == len(offered) and all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in offered)
    for server in ("web", "bare"):
        aliases = {name: alias for alias, name in (await status_of(gateway, server))["tools"].items()}
        assert await play(client, thread_id, *(call(aliases[name]) for name in names)) == names
    assert aliases["add"] == "add" and aliases["bash"] != "bash"


@pytest.mark.parametrize(
    ("allow", "deny"),
    [("allowed_tools", "denied_tools"), ("allowedTools", "disabledTools"), ("enabled_tools", "disabled_tools"), ("includeTools", "excludeTools")],
)
async def test_an_entry_allows_and_denies_tools_by_name(client, gateway, thread_id, model, kit_url, server, allow, deny):
    await connect(gateway, remote(kit_url, "http") | {allow: ["add", "nap*", "refuse"], deny: ["nap", "refuse", f"misspelt_{deny}"]})
    assert tool_names(await first_request(client, model)) - DEFAULT_TOOLS == {"kit_add", "kit_nap_state"}
    total, denied = await play(client, thread_id, call("kit_add", a=1, b=2), call("kit_refuse"))
    assert total == "3" and is_error(denied) and "Sundays" not in denied
    assert f"`misspelt_{deny}`" in server.log.read_text()


async def test_a_tool_filter_applies_to_tools_that_appear_later(client, gateway, thread_id):
    await connect(gateway, STDIO | {"denied_tools": ["delete_*"]})
    await play(client, thread_id, call("kit_grow", label="delete_all"), call("kit_grow", label="list_all"))

    async def grown():
        tools = (await status_of(gateway, "kit"))["tools"]
        return "kit_list_all" in tools and tools

    assert "kit_delete_all" not in await eventually(grown)


async def test_a_tool_filter_is_kept_by_a_save_until_it_is_cleared(gateway, file):
    entry, filters = SILENT | {"enabled": False}, {"allowed_tools": [], "excludeTools": ["delete_*"]}
    file.write_text(json.dumps({"mcpServers": {"one": entry | filters}}))
    shown = (await gateway.get("/api/mcp/config")).json()["mcp_servers"]["one"]
    for sent in (shown, entry):
        assert (await save(gateway, one=sent))["one"].items() >= filters.items()
    await save(gateway, one=shown | {"allowed_tools": None})
    assert json.loads(file.read_text())["mcpServers"]["one"].items() >= (filters | {"allowed_tools": None}).items()
    for wrong in ("add", ["[a"]):
        response = await gateway.put("/api/mcp/config", json={"mcp_servers": {"one": entry | {"denied_tools": wrong}}})
        assert response.status_code == 422 and "denied_tools:" in response.json()["detail"]


async def test_an_image_becomes_a_file_that_the_model_can_view(client, gateway, thread_id, model, kit_url):
    await connect(gateway, remote(kit_url, "http"))
    [result] = await play(client, thread_id, call("kit_picture", hex_digits=PNG.hex()))
    path = result.split()[-1]
    assert result.startswith("Here it is\n") and path.endswith(".png")
    assert (await gateway.get(f"/api/threads/{thread_id}/artifacts{path}")).content == PNG
    text = script(call("view_image", image_path=path))
    await run(client, thread_id, text, model_name="seer")
    assert len(image_urls(model.agent_requests(text)[-1])) == 1


async def test_a_subagent_gets_the_tools(client, gateway, thread_id, model, kit_url):
    await connect(gateway, remote(kit_url, "http"))
    prompt = script(call("kit_add", a=4000, b=321))
    await play(client, thread_id, task(prompt), subagent_enabled=True)
    assert "4321" in [request["messages"][-1]["content"] for request in model.agent_requests(prompt)]


@pytest.mark.parametrize("kind", ["http", "sse"])
@pytest.mark.parametrize("grant", ["client_credentials", "refresh_token"])
async def test_oauth_tokens_are_reused_and_renewed_within_the_session(client, gateway, thread_id, kit_url, kind, grant):
    issued = httpx.post(f"{kit_url}/token", data={"grant_type": "client_credentials", "client_secret": "open-sesame"}).json()
    httpx.get(f"{kit_url}/revoke")
    proof = {"client_secret": "open-sesame"} if grant == "client_credentials" else {"refresh_token": issued["refresh_token"]}
    form = {"grant_type": grant, "client_id": "me", "scope": "read write"} | proof
    oauth = form | {"token_url": f"{kit_url}/token", "extra_token_params": {"tenant": "a&b"}}
    await connect(gateway, remote(f"{kit_url}/guarded", kind, oauth=oauth, headers={"X-Caller": "tester"}))
    before = await whoami(client, thread_id)
    assert httpx.get(f"{kit_url}/revoke").json() == [form | {"tenant": "a&b", "x-caller": None}]
    after = await whoami(client, thread_id)
    assert after["session"] == before["session"] and after["headers"]["authorization"] != before["headers"]["authorization"]

    async def session_is_deleted():
        return httpx.post(f"{kit_url}/mcp", headers={"mcp-session-id": after["session"][1]}).status_code == 404

    # Deleting the session takes a token. If that happened during the next test, it would ask the issuer for one more.
    if kind == "http":
        assert not await session_is_deleted()
        await save(gateway)
        await eventually(session_is_deleted)


async def test_an_oauth_token_is_renewed_before_it_expires(client, gateway, thread_id, kit_url):
    oauth = {"token_url": f"{kit_url}/token", "client_id": "me", "client_secret": "open-sesame", "extra_token_params": {"lifetime": "1"}}
    await connect(gateway, remote(f"{kit_url}/guarded", "http", oauth=oauth))
    first = (await whoami(client, thread_id))["headers"]["authorization"]

    async def is_renewed():
        return (await whoami(client, thread_id))["headers"]["authorization"] != first

    await eventually(is_renewed)


@pytest.mark.parametrize("ending", ["removed", "stopped", "killed"])
async def test_programs_do_not_outlive_their_use(tmp_path, model_url, ending):
    # A process group can be ended only by a server that is still alive.
    stubborn = SILENT if ending == "killed" else {"command": "sh", "args": ["-c", "trap '' TERM; sleep 600 & wait"]}
    (tmp_path / "extensions_config.json").write_text(json.dumps({"mcpServers": {"stubborn": stubborn}}))
    with harness.antler(tmp_path, model_url) as server:

        async def started():
            children = psutil.Process(server.child.pid).children(recursive=True)
            return any(child.name() == "sleep" for child in children) and children

        children = await eventually(started)
        if ending == "removed":
            (tmp_path / "extensions_config.json").write_text("{}")
        else:
            server.stop(signal.SIGTERM if ending == "stopped" else signal.SIGKILL)
        await ended(*children)


async def test_saving_what_was_shown_loses_and_reveals_nothing(gateway, file):
    oauth = {"token_url": "https://login.example.com/token", "client_id": "me", "client_secret": "hush-1", "own": 1}
    entry = {"enabled": False, "transport": "sse", "url": "https://example.com/sse?key=hush-2", "headers": {"A": "hush-3", "B": "$KIT_SECRET"}, "oauth": oauth, "own": "hush-4"}
    written = {"note": "mine", "mcpServers": {"one": entry}, "skills": {"research": {"enabled": False, "why": "slow"}}}
    file.write_bytes(b"\xef\xbb\xbf" + json.dumps(written, indent=2).replace("\n", "\r\n").encode())
    file.chmod(0o640)
    response = await gateway.get("/api/mcp/config")
    shown = response.json()["mcp_servers"]["one"]
    assert "hush" not in response.text and SECRET not in response.text
    assert (shown["type"], shown["headers"], shown["oauth"]["token_field"]) == ("sse", {"A": "***", "B": "$KIT_SECRET"}, "access_token")

    assert await save(gateway, one=shown | {"description": "New"}) == {"one": shown | {"description": "New"}}
    stored = json.loads(file.read_text())
    assert (stored["note"], stored["skills"], file.stat().st_mode & 0o777) == ("mine", written["skills"], 0o640)
    kept = stored["mcpServers"]["one"]
    assert [kept[key] for key in ("type", "url", "headers", "own")] == ["sse", entry["url"], entry["headers"], "hush-4"]
    assert kept["oauth"].items() >= oauth.items()


async def test_a_bad_change_is_refused_by_name_and_saves_nothing(gateway, file):
    for entry, key in [({}, "command"), (SILENT | {"args": "x"}, "args"), ({"type": "pigeon"}, "type"), (SILENT | {"env": {"KEY": "***"}}, "env.KEY"), (None, "one")]:
        response = await gateway.put("/api/mcp/config", json={"mcp_servers": {"one": entry}})
        assert response.status_code == 422 and f"{key}:" in response.json()["detail"]
    assert (await gateway.put("/api/mcp/config", json={})).status_code == 422
    assert not file.exists()


async def test_a_broken_edit_keeps_the_last_good_version_and_is_not_overwritten(client, gateway, thread_id, file, kit_url):
    file.write_text(json.dumps({"mcpServers": {"kit": remote(kit_url, "http"), "incomplete": {"type": "http", "url": "$NOTHING"}}}))
    before = await whoami(client, thread_id)
    assert "mcpServers.incomplete.url" in (await reaches(gateway, "incomplete", "failed"))["error"]
    for text, reason in [('{\n"mcpServers": {,}}', "extensions_config.json:2"), ('{"skills": []}', "skills"), ("", "empty")]:
        file.write_text(text)
        assert (await whoami(client, thread_id))["session"] == before["session"]
        assert reason in (await gateway.get("/api/mcp/status")).json()["config_error"]
        assert (await gateway.put("/api/mcp/config", json={"mcp_servers": {}})).status_code == 409
        assert file.read_text() == text
    file.write_text("{}")
    assert (await gateway.get("/api/mcp/status")).json() == {"mcp_servers": {}, "config_error": None}


async def test_there_are_no_chat_channels(gateway):
    for path in ("/api/channels", "/api/channels/"):
        assert (await gateway.get(path)).json() == {"service_running": False, "channels": {}}
    assert (await gateway.post("/api/channels/slack/restart")).status_code == 503


async def test_a_bare_address_of_the_older_transport_is_enough(client, gateway, thread_id, kit_url):
    await connect(gateway, {"url": f"{kit_url}/sse"})
    assert await play(client, thread_id, call("kit_add", a=1, b=2)) == ["3"]


async def test_an_oauth_secret_can_go_in_a_basic_header(gateway, kit_url):
    httpx.get(f"{kit_url}/revoke")
    oauth = {"token_url": f"{kit_url}/token", "client_id": "me:too", "client_secret": "open-sesame", "token_endpoint_auth_method": "client_secret_basic"}
    await connect(gateway, remote(f"{kit_url}/guarded", "http", oauth=oauth))
    assert httpx.get(f"{kit_url}/revoke").json() == [{"grant_type": "client_credentials", "basic": "me%3Atoo:open-sesame", "x-caller": None}]
