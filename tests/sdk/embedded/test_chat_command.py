"""`antler chat`, in pipes and in a terminal, and the Rust examples."""

import json
import os
import signal
from pathlib import Path

import httpx
import pexpect
import pytest
from embedkit import GUARDED, LONG, uuid_of

import harness
from harness import bash, call, script

EXAMPLES = Path(os.environ.get("CARGO_TARGET_DIR", harness.HERE.parents[1] / "target")).resolve() / "debug/examples"
# The line editor switches bracketed paste on when it begins to read.
READING = "\x1b[?2004h"


def enter(terminal, line):
    terminal.expect_exact(READING)
    terminal.send(f"{line}\r")


def leave(terminal):
    terminal.expect_exact(READING)
    terminal.sendeof()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    return terminal.before


def test_only_the_agents_words_go_to_standard_output(folder):
    report = "/mnt/user-data/outputs/r.md"
    done = folder.run("chat", script(call("write_file", path=report, content="elk"), call("present_files", filepaths=[report]), {"text": "It is written."}))
    assert (done.returncode, done.stdout) == (0, "It is written.\n")
    steps = done.stderr.splitlines()
    assert steps[:2] == [f"→ write_file {report}", "← write_file: OK"] and Path(steps[-1].removeprefix("File: ")).read_text() == "elk"


def test_a_clarifying_question_is_the_answer(folder):
    assert "Which elk?" in folder.run("chat", script(call("ask_clarification", question="Which elk?", clarification_type="missing_info"))).stdout


@pytest.mark.parametrize("saved", [b"a\n\xc3\xa9\n", b"\xef\xbb\xbfa\r\n\xc3\xa9\r\n", "a\r\né".encode("utf-16")])
def test_piped_text_follows_the_question(folder, model, saved):
    assert folder.run("chat", text := script(), stdin=saved).returncode == 0
    assert model.agent_requests(text)[0]["messages"][-1]["content"] == f"{text}\n\na\né"


def test_a_thread_goes_on_with_its_files(folder, model):
    folder.write("my notes.txt", "elk")
    first = folder.run("chat", "--json", "--file", "my notes.txt", stdin=script(bash("cat ../uploads/*")).encode())
    events = [json.loads(line) for line in first.stdout.splitlines()]
    assert [event["data"]["content"] for event in events if event["type"] == "messages-tuple"] == ["", "elk", "done"]
    assert (events[0]["type"], events[-1]) == ("metadata", {"type": "end", "data": {}})

    folder.run("chat", "--thread", events[0]["data"]["thread_id"], "--model", "seer", text := script())
    (request,) = model.agent_requests(text)
    assert request["model"] == "scripted-seer" and len(request["messages"]) == 6 and "my notes.txt" in request["messages"][1]["content"]


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "cause"),
    [
        ([], b" \n", 1, "no question"),
        (["hi"], b"\xff\x00", 1, "--file"),
        (["hi", "--file", "absent.txt"], b"", 1, "absent.txt"),
        (["hi", "--model", "none"], b"", 1, "plain, thinker"),
        (["hi", "--assistant", "none"], b"", 1, "lead_agent"),
        (["hi", "--thread", "a/b"], b"", 1, "cannot name a thread"),
        (['@script [{"fail": {"status": 401}}]'], b"", 1, "AuthenticationError"),
        (["--colour"], b"", 2, "--colour"),
    ],
)
def test_a_failure_has_its_code_and_cause(folder, arguments, stdin, code, cause):
    done = folder.run("chat", *arguments, stdin=stdin)
    assert (done.returncode, done.stdout) == (code, "") and cause in done.stderr


@pytest.mark.parametrize(("stop", "code"), [(lambda chat: chat.send_signal(signal.SIGINT), 130), (lambda chat: chat.stdout.close(), 141)])
def test_ctrl_c_or_a_closed_pipe_cancels_the_run(folder, api, stop, code):
    with folder.start("chat", "--thread", "t", script(LONG)) as chat:
        assert chat.stdout.read(2) == "w0"
        stop(chat)
        assert chat.wait() == code
    assert [run["status"] for run in api.get(f"/threads/{uuid_of('t')}/runs").json()] == ["interrupted"]


def test_a_conversation_outlasts_ctrl_c_and_a_failure(folder, model):
    with folder.terminal("chat", "--thread", "t") as terminal:
        for long, shown in [(LONG, "w0 w1"), (bash("sleep 600"), "→ bash sleep 600")]:
            enter(terminal, script(long))
            terminal.expect_exact(shown)
            terminal.sendintr()
            terminal.expect_exact("Stopped.")
        enter(terminal, script({"fail": {"status": 401}}))
        terminal.expect_exact("AuthenticationError")
        enter(terminal, f"/file '{folder.write('my notes.txt', 'elk')}'")
        enter(terminal, text := script({"text": "clear\x1b[2Jscreen"}))
        terminal.expect_exact("clear\\u{1b}[2Jscreen")
        assert "antler chat --thread t" in leave(terminal)
    sent = model.agent_requests(text)[0]["messages"]
    assert sent[2]["content"].startswith("w0 w1") and "my notes.txt" in sent[-1]["content"]


def test_an_approval_left_by_a_pipe_is_asked_for_in_the_terminal(folder):
    folder.configure(GUARDED)
    done = folder.run("chat", "--thread", "t", script(bash("echo one"), bash("echo two"), bash("echo three")))
    assert done.returncode == 3 and "antler chat --thread t" in done.stderr
    with folder.terminal("chat", "--thread", "t") as terminal:
        terminal.expect_exact('"command": "echo one"')
        for keys, shown in [(["maybe", "y"], "← bash: one"), (["n", "too loud"], "rejected this call.*too loud"), (["e", '\x15{"command": "echo four"}'], "← bash: four")]:
            for line in keys:
                enter(terminal, line)
            terminal.expect(shown)
        leave(terminal)


def test_the_embedded_example_calls_its_tool(folder):
    done = folder.run(script(call("add", numbers=[2, 40]), call("add", numbers="x")), program=EXAMPLES / "embedded")
    assert done.stdout.startswith("[add: 42]\n[add: Error: invalid arguments: numbers") and done.stdout.endswith("done\n")


def test_the_server_example_serves_its_graph_and_middleware(folder, model, monkeypatch):
    monkeypatch.setenv("ANTLER_BIN", str(EXAMPLES / "server"))
    poem = script(call("rhyme"))  # It has no such tool, which the model is told.
    with folder.server() as server:
        for assistant, text in [("poet", poem), ("lead_agent", script(bash("true")))]:
            state = httpx.post(f"{server.url}/runs/wait", json={"assistant_id": assistant, "input": harness.say(text)}, timeout=30).json()
            assert state["messages"][-1]["type"] == "ai"
    assert model.entries(poem)[0]["body"]["messages"][0]["content"] == "Answer in one haiku."
    assert "calls bash" in server.log.read_text() and state["tools_used"] == ["bash"]
