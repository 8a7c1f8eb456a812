"""DeerFlow's embedded client, as the wheel installs it."""

import io
import signal
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docx
import pytest
from antler import AntlerError, ApprovalRequired, RunCancelled, RunError
from embedkit import GUARDED, LONG, eventually, uuid_of

from harness import bash, call, script

EXAMPLE = """
from antler import DeerFlowClient
client = DeerFlowClient()
for event in client.stream("Hello!", thread_id="my-thread"):
    if event.type == "messages-tuple":
        print(event.data)
print(client.chat("Analyze this code", thread_id="my-thread"))
"""


def messages(events):
    return [event.data for event in events if event.type == "messages-tuple"]


def test_the_example_runs_with_no_configuration(folder):
    folder.config.unlink()
    done = folder.run("-c", EXAMPLE, program=sys.executable)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("{'type': 'ai', 'content': ") and done.stdout.count("built-in demo") == 2


def test_a_turn_tells_each_of_its_own_messages_once(agent):
    assert agent.chat(script({"text": "earlier"}), thread_id="t") == "earlier"
    step = {"text": "Looking.", "tool_calls": [{"name": "bash", "id": "c", "args": {"command": "echo hi"}}]}
    events = list(agent.stream(script(step, {"text": "It said hi."}), thread_id="t"))

    told = messages(events)
    assert [{key: value for key, value in message.items() if key != "id"} for message in told] == [
        {"type": "ai", "content": "Looking."},
        {"type": "ai", "content": "", "tool_calls": [{"name": "bash", "args": {"command": "echo hi"}, "id": "c"}]},
        {"type": "tool", "content": "hi\n", "name": "bash", "tool_call_id": "c"},
        {"type": "ai", "content": "It said hi."},
    ]
    assert {event.type for event in events} == {"values", "messages-tuple", "end"} and (events[-1].type, events[-1].data) == ("end", {})
    values = [event.data for event in events if event.type == "values"][-1]
    assert values["title"] and values["artifacts"] == [] and len(values["messages"]) == 6 and values["messages"][-1]["id"] == told[-1]["id"]


def test_tokens_come_when_asked_for(agent):
    events = agent.stream(script({"text": "one two"}), tokens=True)
    assert [event.data["content"] for event in events if event.type == "token"] == ["one", " two"]


def test_overrides_hold_for_one_turn(make_client, model):
    agent, first, second = make_client(model_name="seer", plan_mode=True), script(), script()
    agent.chat(first, model_name="thinker", thinking_enabled=False, plan_mode=False, subagent_enabled=True)
    agent.chat(second)
    (first,), (second,) = model.agent_requests(first), model.agent_requests(second)
    tools = [{tool["function"]["name"] for tool in request["tools"]} & {"task", "write_todos"} for request in (first, second)]
    assert (first["model"], first["thinking"], second["model"], tools) == ("scripted-thinker", {"type": "disabled"}, "scripted-seer", [{"task"}, {"write_todos"}])


def test_failures_are_exceptions(agent, make_client, folder):
    with pytest.raises(RunError, match="AuthenticationError"):
        agent.chat(script({"fail": {"status": 401}}))
    with pytest.raises(RunError, match="GraphRecursionError"):
        list(agent.stream(script(bash("true"), bash("false")), recursion_limit=2))
    for wrong, exception in [({"thread_id": "../up"}, ValueError), ({"recursion_limit": 0}, ValueError), ({"recursion_limit": -1}, ValueError), ({"planmode": True}, TypeError)]:
        with pytest.raises(exception):
            agent.chat("hi", **wrong)
    with pytest.raises(FileNotFoundError, match="absent.yaml"):
        make_client("absent.yaml")
    with pytest.raises(ValueError, match="broken.yaml:1: models"):
        make_client(folder.write("broken.yaml", "models: 3"))
    agent.close()
    with pytest.raises(AntlerError, match="closed"):
        agent.chat("hi")


def test_an_approval_pauses_the_turn_until_it_is_given(folder, make_client):
    folder.configure(GUARDED)
    agent = make_client()
    with pytest.raises(ApprovalRequired):
        agent.chat(script(bash("echo never")), thread_id="t")
    (question,) = [event.data for event in agent.stream(script(bash("echo allowed")), thread_id="t") if event.type == "interrupt"]
    assert question["action_requests"][0]["args"]["command"] == "echo allowed"
    assert [message["content"] for message in messages(agent.resume("t", [{"type": "approve"}]))] == ["allowed\n", "done"]


def test_settings_are_the_gateways(agent, api):
    agent.update_skill("research", enabled=False)
    assert agent.update_mcp_config({"off": {"command": "true", "enabled": False}}) == api.get("/api/mcp/config").json()
    for route, answer in {
        "models": agent.list_models(),
        "models/seer": agent.get_model("seer"),
        "skills": agent.list_skills(),
        "skills/research": agent.get_skill("research"),
        "mcp/config": agent.get_mcp_config(),
        "memory": agent.get_memory(),
        "memory/config": agent.get_memory_config(),
        "memory/status": agent.get_memory_status(),
    }.items():
        assert answer == api.get(f"/api/{route}").json(), route
    assert agent.reload_memory() == agent.get_memory()
    assert "research" not in [skill["name"] for skill in agent.list_skills(enabled_only=True)["skills"]]
    assert (agent.get_model("none"), agent.get_skill("none")) == (None, None)
    with pytest.raises(ValueError, match="none"):
        agent.update_skill("none", enabled=True)


def test_an_edited_configuration_and_a_new_skill_reach_the_next_turn(agent, folder, model):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as skill:
        skill.writestr("knots/SKILL.md", "---\nname: knots\ndescription: Ties a bowline\n---\nThe rabbit goes round the tree.")
    assert agent.install_skill(folder.write("knots.skill", archive.getvalue()))["skill_name"] == "knots"
    with pytest.raises(ValueError, match="already"):
        agent.install_skill("knots.skill")
    with pytest.raises(FileNotFoundError):
        agent.install_skill("absent.skill")
    folder.config.write_text(folder.config.read_text().replace("scripted-plain", "edited"))
    agent.reset_agent()
    agent.chat(text := script())
    (request,) = model.agent_requests(text)
    assert request["model"] == "edited" and "Ties a bowline" in request["messages"][0]["content"]


def test_files_go_in_and_come_out(agent, folder, api):
    document = docx.Document()
    document.add_paragraph("Elk shed their antlers.")
    document.save(folder.path / "elk.docx")
    stored = agent.upload_files("t", [folder.write("notes.txt", "mine"), "elk.docx"])["files"]
    assert b"Elk shed their antlers." in agent.get_artifact("t", stored[1]["markdown_virtual_path"])[0]
    assert agent.list_uploads("t") == api.get(f"/api/threads/{uuid_of('t')}/uploads/list").json()

    agent.chat(script(call("write_file", path="/mnt/user-data/outputs/a.html", content="é")), thread_id="t")
    assert agent.get_artifact("t", "mnt/user-data/outputs/a.html") == ("é".encode(), "text/html")
    assert agent.delete_upload("t", "elk.docx")["success"]
    assert [file["filename"] for file in agent.list_uploads("t")["files"]] == ["notes.txt"]


def test_a_refused_file_raises_and_stores_nothing(folder, make_client):
    folder.configure("uploads: {max_file_size: 10}")
    agent, fine = make_client(), folder.write("fine.txt", "fine")
    for exception, refused in [
        (FileNotFoundError, lambda: agent.upload_files("t", [fine, "absent.txt"])),
        (ValueError, lambda: agent.upload_files("t", [fine, folder.path])),
        (ValueError, lambda: agent.upload_files("t", [fine, folder.write("large.txt", "x" * 11)])),
        (FileNotFoundError, lambda: agent.delete_upload("t", "absent.txt")),
        (FileNotFoundError, lambda: agent.get_artifact("t", "/mnt/user-data/outputs/absent.txt")),
        (PermissionError, lambda: agent.delete_upload("t", "../../../../../config.yaml")),
        (PermissionError, lambda: agent.get_artifact("t", "/mnt/user-data/../../../../config.yaml")),
        (ValueError, lambda: agent.get_artifact("t", str(folder.config))),
    ]:
        with pytest.raises(exception):
            refused()
    assert agent.list_uploads("t")["count"] == 0


def test_other_threads_run_while_a_turn_waits(agent, model):
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(agent.chat, text := script(LONG))
        eventually(lambda: model.entries(text))
        assert agent.chat("meanwhile") == "ok" and not turn.done()
        agent.close()
        assert isinstance(turn.exception(), RunCancelled)


@pytest.mark.parametrize("waiting", ["client.chat(text, thread_id='t')", "list(client.stream(text, thread_id='t'))"])
def test_ctrl_c_cancels_the_run(folder, api, model, waiting):
    # The second turn has its own script, because a cancel before the first token stores no reply, and the model would play LONG again.
    text, again = script(LONG), script({"text": "done"})
    code = f"import antler\nclient, text = antler.DeerFlowClient(), {text!r}\ntry: {waiting}\nexcept KeyboardInterrupt: print(client.chat({again!r}, thread_id='t'))"
    with folder.start_python(code) as python:
        eventually(lambda: model.entries(text))
        python.send_signal(signal.SIGINT)
        assert python.communicate() == ("done\n", "")
    assert [run["status"] for run in api.get(f"/threads/{uuid_of('t')}/runs").json()] == ["success", "interrupted"]


@pytest.mark.parametrize("leaving", ["for event in client.stream(text, thread_id='t'): break", "events = client.stream(text, thread_id='t'); next(events)"])
def test_a_turn_that_is_left_is_cancelled(folder, api, leaving):
    done = folder.run("-c", f"import antler\nclient, text = antler.DeerFlowClient(), {script(LONG)!r}\n{leaving}", program=sys.executable)
    assert (done.returncode, done.stderr) == (0, "")
    assert [run["status"] for run in api.get(f"/threads/{uuid_of('t')}/runs").json()] == ["interrupted"]


def test_a_forked_child_is_told_to_make_its_own_client(folder):
    code = """
import antler, os
client = antler.DeerFlowClient()
if os.fork():
    os.wait()
    print(client.chat("parent"))
else:
    try: client.chat("child")
    except antler.AntlerError as error: print(error)
"""
    done = folder.run("-c", code, program=sys.executable)
    assert done.returncode == 0 and "fork" in done.stdout and done.stdout.endswith("ok\n")


def test_the_wheel_installs_the_command(folder):
    command = Path(sys.executable).with_name("antler")
    assert folder.run("chat", "hi", program=command).stdout == "ok\n"
    assert folder.run("frobnicate", program=command).returncode == 2
    with folder.start("chat", script(LONG), program=command) as chat:
        assert chat.stdout.read(2) == "w0"
        chat.send_signal(signal.SIGINT)
        assert (chat.communicate()[1], chat.returncode) == ("Stopped.\n", 130)


def test_steering_reaches_a_running_turn_and_no_idle_thread(make_client):
    steered = threading.Event()

    def hold():
        return steered.wait(50)

    agent = make_client(tools=[hold])
    assert not agent.steer("t", "too early")
    correction = script({"text": "understood"})
    events = agent.stream(script({"tokens": 5, "gap_ms": 100} | call("hold")), thread_id="t", tokens=True)
    next(event for event in events if event.type == "token")
    assert agent.steer("t", correction)
    steered.set()
    assert messages(events)[-1]["content"] == "understood"
