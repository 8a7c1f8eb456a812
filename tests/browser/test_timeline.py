"""The timeline explains all of a run's time, and says how each call and the run itself ended."""

import re
import signal
import socket

import pytest
from playwright.sync_api import expect

import harness
from consolekit import GUARDED_TOOL, OUTPUTS, server_with, together, wait_for_upload
from harness import AGENT, bash, call, say, script

CONFIG = """
models:
  - &patient {name: patient, model: scripted, use: "langchain_openai:ChatOpenAI", base_url: $SCRIPTED_MODEL_URL, api_key: test-key}
  - {<<: *patient, name: silent, base_url: $SILENT_URL}
title: {model_name: silent}
summarization: {enabled: true, trigger: {type: messages, value: 12}, keep: {type: messages, value: 2}}
memory: {enabled: false}
"""
DELEGATION = call("task", description="Count the herd", prompt=script(bash("true"), {"text": "Seven elk."}), subagent_type="bash")


@pytest.fixture(scope="module")
def retrying_server(tmp_path_factory, model_url):
    """Its first model is retried, and the provider of its titles never answers."""
    home = tmp_path_factory.mktemp("retrying")
    (home / "config.yaml").write_text(CONFIG)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"SILENT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}/v1"}
        with harness.antler(home, model_url, home / "config.yaml", env) as server:
            yield server


def row(console, label):
    return console.page.locator(".timeline li").filter(has=console.page.locator("strong", has_text=re.compile(f"^{label}$")))


def status(console):
    return console.page.locator(".stats dd").first


def start(console, run_input, thread_id=None, **options):
    """Starts a run as another client would, without stored events, and opens its timeline."""
    thread_id = thread_id or console.post_json("/threads")["thread_id"]
    run = console.post_json(f"/threads/{thread_id}/runs", assistant_id=AGENT, input=run_input, **options)
    console.visit(f"threads/{thread_id}/runs/{run['run_id']}")
    return run


def test_a_provider_that_fails_and_then_hangs_has_a_growing_row_with_its_retry(open_console, retrying_server):
    console = open_console(retrying_server.url)
    run = start(console, say(script({"fail": {"status": 503, "times": 1}, "wait_ms": 60_000})))
    expect(row(console, "retry")).to_contain_text("scripted failure")
    expect(row(console, "model").get_by_role("img", name="In progress")).to_be_visible()
    time = row(console, "model").locator(".meta").last
    expect(time).not_to_have_text(time.inner_text())
    console.check_accessibility()

    start(console, say(script({"text": "Next."})) | {"title": "Titled"}, run["thread_id"], multitask_strategy="enqueue")
    expect(row(console, "queue").get_by_role("img", name="In progress")).to_be_visible()
    console.api.post(f"/threads/{run['thread_id']}/runs/{run['run_id']}/cancel").raise_for_status()
    expect(status(console)).to_have_text("Done")
    expect(row(console, "(queue|model)").locator("strong")).to_have_text(["queue", "model"])


def test_a_summary_and_a_slow_title_have_their_own_rows(open_console, retrying_server):
    console = open_console(retrying_server.url)
    start(console, {"messages": [{"role": role, "content": "Earlier"} for _ in range(6) for role in ["user", "assistant"]] + say("Now")["messages"]})
    expect(status(console)).to_have_text("Done")
    expect(row(console, "(summary|model|title)").locator("strong")).to_have_text(["summary", "model", "title"])
    expect(row(console, "title")).to_contain_text("Stopped")
    expect(row(console, "title").locator(".meta").last).to_have_text(re.compile(r"^\d+\.\d s$"))


def test_a_crons_run_has_a_timeline(console):
    thread_id = console.post_json("/threads")["thread_id"]
    cron = console.post_json(f"/threads/{thread_id}/runs/crons", assistant_id=AGENT, schedule="* * * * * *", input=say(script(wait_for_upload("go"))))
    console.visit(f"threads/{thread_id}")
    expect(console.step("Wait for go")).to_be_visible()
    console.api.delete(f"/runs/crons/{cron['cron_id']}").raise_for_status()
    first = console.api.get(f"/threads/{thread_id}/runs", params={"limit": 1000}).json()[-1]
    console.visit(f"threads/{thread_id}/runs/{first['run_id']}")
    expect(row(console, "bash")).to_contain_text("Wait for go")
    console.release("go")
    expect(status(console)).to_have_text("Done")


def test_approval_a_rejection_and_an_exit_code_each_say_so(console):
    console.visit()
    console.play(together(bash("exit 3"), call(GUARDED_TOOL, path=f"{OUTPUTS}/a", old_str="a", new_str="b")), {"text": "Left alone."})
    expect(console.button("Reject")).to_be_visible()
    console.link("Runs").click()
    runs = console.page.get_by_role("navigation", name="Runs").locator(".badge")
    for place in [status(console), runs, console.page.locator(".timeline li").last]:
        expect(place).to_have_text("Waiting for approval")

    console.post_json(f"/threads/{console.thread_id}/runs/wait", assistant_id=AGENT, command={"resume": {"decisions": [{"type": "reject"}]}})
    expect(runs).to_have_text(["Done", "Asked for approval"])
    expect(row(console, "bash").locator(".badge")).to_have_text("Exit code 3")
    expect(row(console, GUARDED_TOOL).locator(".badge")).to_have_text("Rejected")
    console.link("Chat").click()
    expect(console.page.locator(".step .badge")).to_have_text(["Exit code 3", "Rejected"])


def test_a_run_that_its_budget_stopped_says_so(console):
    start(console, say(script(bash("true"))), context={"token_budget": {"max_tokens": 1}})
    expect(status(console)).to_have_text("Out of budget")


def test_a_subagents_work_stays_after_a_restart(open_console, tmp_path, model_url):
    with server_with(tmp_path, model_url) as server:
        console = open_console(server.url)
        console.tolerate("net::ERR_")
        console.visit()
        console.button("Subagents").click()
        console.play(DELEGATION, wait_for_upload("never"), {"text": "Back again."})
        expect(console.step("Wait for never")).to_be_visible()
        console.link("Runs").click()
        expect(row(console, "bash").last).to_contain_text("Wait for never")
        server.stop(signal.SIGKILL)
        server.start()
        expect(row(console, "restart")).to_contain_text("After a crash")
        expect(status(console)).to_have_text("Done")
        expect(console.page.locator(".timeline [data-nested] strong")).to_have_text(["model", "bash", "model"])
        expect(row(console, "bash").nth(1)).to_contain_text("Cut off")
        expect(row(console, "bash").nth(2)).to_contain_text("Not run again")
        console.link("Chat").click()
        expect(console.step("Wait for never")).to_contain_text("Outcome unknown")
        console.step("Count the herd").locator("> summary").click()
        expect(console.page.locator(".subagent antler-markdown")).to_have_text("Seven elk.")


def test_a_subagents_calls_show_in_the_chat_without_stored_events(console):
    thread_id = console.post_json("/threads")["thread_id"]
    console.post_json(f"/threads/{thread_id}/runs/wait", assistant_id=AGENT, input=say(script(DELEGATION)), context={"subagent_enabled": True})
    console.visit(f"threads/{thread_id}")
    console.step("Count the herd").locator("> summary").click()
    expect(console.step("Count the herd").locator(".timeline strong")).to_have_text(["model", "bash", "model"])
