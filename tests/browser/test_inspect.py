"""Runs as timelines, and checkpoints."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from consolekit import server_with, wait_for_upload
from harness import bash, call, script

CALL_ROWS = ".timeline :is([data-kind=model], [data-kind=tool])"


def test_a_run_is_a_timeline_with_its_usage_and_raw_events(console):
    page = console.page
    console.visit()
    console.button("Subagents").click()
    task = call("task", description="Look around", prompt=script(bash("true"), {"text": "Nothing."}), subagent_type="bash")
    console.play(bash("sleep 1"), task, {"text": "All done."})
    console.link("Inspect this run").click()
    rows = page.locator(CALL_ROWS).filter(has_not_text="titler")
    expect(rows.locator("strong")).to_have_text(["model", "bash", "model", "task", "model", "bash", "model", "model"])
    expect(page.locator(".timeline [data-nested] strong")).to_have_text(["model", "bash", "model"])
    expect(rows.nth(1)).to_contain_text(re.compile(r"\d\.\d s$"))
    expect(rows.last.locator(".tokens")).to_have_text(re.compile(r"^[\d,]+ in, 3 out$"))

    [run] = console.api.get(f"/threads/{console.thread_id}/runs").json()
    expect(page.locator(".stats dd")).to_have_text(["Done", re.compile(" s$"), f"{run['usage']['total_tokens']:,}", f"{run['usage']['cost']['EUR']:.4f} EUR"])
    expect(page.get_by_role("cell", name="subagent")).to_be_visible()

    page.reload()
    page.locator("summary", has_text=re.compile(r"^\d+ events$")).click()
    page.locator(".events summary").first.click()
    expect(page.locator(".events .collapsible-body")).to_contain_text(run["run_id"])
    console.check_accessibility()
    page.get_by_role("button", name="Show each token").click()
    expect(page.locator(".events summary", has_text="AIMessageChunk: All")).to_be_visible()


def test_the_time_of_a_silent_run_goes_on(console):
    console.visit()
    console.play(wait_for_upload("go"))
    console.link("Runs").click()
    expect(console.page.locator(".timeline [data-kind=tool]")).to_contain_text("Wait for go")
    time = console.page.locator(".stats dd").nth(1)
    expect(time).not_to_have_text(time.inner_text())
    console.release("go")
    expect(console.page.locator(".stats dd").first).to_have_text("Done")


def test_a_run_without_spans_is_drawn_from_its_checkpoints(open_console, tmp_path, model_url):
    with server_with(tmp_path, model_url) as server:
        console = open_console(server.url)
        thread_id = console.thread_with(call("bash", description="Say hello", command="echo hello"), {"text": "Said."})
        # An earlier version left its runs like this.
        with closing(sqlite3.connect(next(tmp_path.rglob("antler.db")), isolation_level=None)) as database:
            database.execute("DELETE FROM span_batches")
        console.visit(f"threads/{thread_id}/runs")
        rows = console.page.locator(".timeline li")
        expect(rows.locator("strong")).to_have_text(["model", "bash", "model"])
        expect(rows.nth(1)).to_contain_text("Say hello")
        expect(rows.last.locator(".tokens")).to_contain_text("2 out")
        expect(console.page.get_by_text("drawn from its checkpoints")).to_be_visible()
        console.page.goto("about:blank")


def test_a_checkpoint_shows_its_state_and_runs_again(console):
    page = console.page
    thread_id = console.thread_with(bash("echo x >> /mnt/user-data/workspace/tally; wc -l < /mnt/user-data/workspace/tally"), {"text": "Counted."})
    console.visit(f"threads/{thread_id}")
    console.link("Checkpoints").click()
    expect(console.button("Run again from here")).to_be_disabled()
    page.get_by_role("navigation", name="Checkpoints").get_by_role("link", name="Step 1 ").click()
    messages = page.locator(".json summary", has_text="messages")
    expect(messages).to_contain_text("2 items")
    messages.click()
    expect(page.locator(".json summary", has_text="human: turn-")).to_be_visible()
    console.check_accessibility()

    console.button("Run again from here").click()
    expect(page.locator(".fork")).to_have_text("2 / 2")
    assert console.state()["messages"][2]["content"].strip() == "2"
    console.link("Checkpoints").click()
    expect(page.get_by_text("Other branch").first).to_be_visible()
