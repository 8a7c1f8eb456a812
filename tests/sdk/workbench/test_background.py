"""Commands that outlive their call: managing them, and each way in which they end."""

import json
import signal
import uuid

import pytest

from harness import bash, call, script
from shellkit import background, id_in, is_free, local_only, manage, sandboxed, start_holding, tool_messages, workspace_of
from workkit import Thread, until


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    with sandboxed(tmp_path_factory.mktemp("background"), model_url) as server:
        yield server


def commands_of(thread):
    return thread.http.get(f"/api/threads/{thread.id}/background-commands").raise_for_status().json()["commands"]


def notices(thread, model):
    """The reminders about ended commands in what the model is sent for one more turn."""
    text = script({"text": "fine"})
    thread.turn(text)
    return [message["content"] for message in model.agent_requests(text)[0]["messages"] if "background commands have ended" in str(message["content"])]


def test_a_server_is_reached_by_its_own_thread_only(server):
    thread = Thread(server.url)
    thread.results(background("echo homepage > index.html; exec python3 -m http.server 8123 --bind 127.0.0.1"))
    fetch = "curl -s localhost:8123/index.html"
    assert thread.results(bash(f"until {fetch}; do sleep 0.1; done")) == ["homepage\n"]
    assert Thread(server.url).results(bash(fetch)) == ["\nExit Code: 7"]


def test_the_model_lists_reads_and_waits(server, model):
    thread = Thread(server.url)
    steps = "until [ -e a ]; do sleep 0.05; done; echo first; until [ -e b ]; do sleep 0.05; done; echo second >&2; exit 3"
    job = id_in(thread.results(background(steps))[0])
    listed, _, first, again, _, end = tool_messages(
        thread, manage("list"), bash("touch a"), manage("read", job, timeout=30), manage("wait", job, timeout=0.1), bash("touch b"), manage("wait", job)
    )
    assert f"{job} is running" in listed["content"] and steps in listed["content"]
    assert first["content"].endswith("\nfirst\n") and again["content"].endswith("(no new output)")
    assert "exited with code 3" in end["content"] and end["content"].endswith(".txt\nsecond\n")
    assert (first["status"], end["status"]) == ("success", "error")
    [listed] = commands_of(thread)
    assert thread.http.get(f"/api/threads/{thread.id}/artifacts{listed['output_path']}").text == "first\nsecond\n"


def test_the_model_stops_a_command_and_needs_no_reminder_of_it(server, model):
    thread = Thread(server.url)
    job = start_holding(thread)
    with (workspace_of(server, thread) / "held").open() as lock:
        assert not is_free(lock)
        assert "was stopped" in thread.results(manage("stop", job))[0]
        assert is_free(lock)
    assert notices(thread, model) == []


def test_a_client_lists_and_stops_commands_and_the_model_is_told_once(server, model):
    thread, other = Thread(server.url), Thread(server.url)
    job = start_holding(thread)
    assert [(one["id"], one["status"], one["exit_code"]) for one in commands_of(thread)] == [(job, "running", None)]
    assert commands_of(other) == []
    assert other.http.post(f"/api/threads/{other.id}/background-commands/{job}/stop").status_code == 404
    assert other.http.get(f"/api/threads/{uuid.uuid4()}/background-commands").status_code == 404
    assert other.results(manage("stop", job))[0].startswith("Error: no background command")

    for _ in range(2):
        assert thread.http.post(f"/api/threads/{thread.id}/background-commands/{job}/stop").json()["status"] == "stopped"
        [notice] = notices(thread, model)
        assert f"{job} was stopped" in notice
    assert "background commands have ended" not in json.dumps(thread.messages())


def test_a_command_ends_with_its_thread(server):
    thread = Thread(server.url)
    start_holding(thread)
    with (workspace_of(server, thread) / "held").open() as lock:
        thread.http.delete(f"/threads/{thread.id}").raise_for_status()
        assert is_free(lock)


def test_a_thread_has_room_for_eight_and_still_runs_ordinary_commands(server):
    thread = Thread(server.url)
    nine = {"tool_calls": [background(f"sleep 9{n}")["tool_calls"][0] for n in range(9)]}
    *started, ordinary = thread.results(nine, bash("echo fine"))
    assert sum("limit of 8 background commands" in result for result in started) == 1 and ordinary == "fine\n"


def test_bad_arguments_are_named(server):
    steps = call("bash"), call("bash", command="true", timeout=-1), manage("wait"), manage("pause"), call("bash", command="echo ok", timeout="1e300", background="false")
    *errors, lenient = tool_messages(Thread(server.url), *steps)
    for message, cause in zip(errors, ["`command`", "`timeout`", "`id`", "pause"], strict=True):
        assert message["status"] == "error" and cause in message["content"]
    assert lenient["content"] == "ok\n"


@local_only
def test_a_call_cannot_ask_for_more_time_than_is_configured(tmp_path, model_url, model):
    with sandboxed(tmp_path, model_url, bash_command_timeout=0.5, bash_background_timeout=2) as server:
        thread = Thread(server.url)
        [result] = tool_messages(thread, call("bash", command="sleep 99", timeout=50))
        assert result["status"] == "error" and "timed out after 0.5 seconds" in result["content"]
        # Retry if the call itself reports the timeout, because the model then gets no reminder.
        until(lambda: "is running" in thread.results(background("sleep 99", timeout=50))[0])
        job = commands_of(thread)[-1]["id"]
        until(lambda: commands_of(thread)[-1]["status"] == "timed_out")
        assert f"{job} timed out after 2 seconds" in notices(thread, model)[0]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_command_ends_with_the_server_and_the_model_is_told_after_the_restart(tmp_path, model_url, model, how):
    with sandboxed(tmp_path, model_url) as server:
        thread = Thread(server.url)
        job = start_holding(thread)
        with (workspace_of(server, thread) / "held").open() as lock:
            server.stop(how)
            until(lambda: is_free(lock))
        server.start()
        assert f"{job} is gone" in notices(thread, model)[0]


@local_only
def test_a_command_that_waits_for_a_slot_runs_after_the_restart(tmp_path, model_url):
    commands = [f"touch began-{n}; until [ -e go ]; do sleep 0.1; done; echo done" for n in range(17)]
    with sandboxed(tmp_path, model_url) as server:
        thread = Thread(server.url)
        workspace = workspace_of(server, thread)
        run = thread.start(script({"tool_calls": [bash(command)["tool_calls"][0] for command in commands]}))
        until(lambda: len(list(workspace.glob("began-*"))) == 16)
        server.child.terminate()
        until(lambda: "shutting down" in server.log.read_text())
        (workspace / "go").touch()
        server.child.wait(30)
        assert len(list(workspace.glob("began-*"))) == 16

        server.start()
        thread.http.get(f"/threads/{thread.id}/runs/{run['run_id']}/join")
        assert [message["content"] for message in thread.messages() if message["type"] == "tool"] == ["done\n"] * 17
