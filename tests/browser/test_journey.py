"""One long piece of work, begun through the SDK and finished in the console, with a stop and a restart between."""

import csv

import httpx
import openpyxl
from langgraph_sdk import get_sync_client
from playwright.sync_api import expect

from consolekit import OUTPUTS, present, server_with, wait_for_upload
from harness import AGENT, bash, call, say, script

QUERY = 'python3 "$SKILLS_DIR/public/data-analysis/scripts/query.py" ../uploads/herds.xlsx'
TOTALS = f"{QUERY} --sql 'SELECT range AS Range, SUM(elk) AS Elk FROM herds GROUP BY 1 ORDER BY 1' --out {OUTPUTS}/totals.csv"


def plan(*statuses):
    return call("write_todos", todos=[{"content": step, "status": status} for step, status in zip(["Look", "Add up"], statuses, strict=True)])


def test_a_spreadsheet_becomes_a_result_across_a_stop_and_a_restart(open_console, tmp_path, model_url):
    book, path = openpyxl.Workbook(), tmp_path / "herds.xlsx"
    for row in [("Range", "Elk"), ("North", 412), ("Süd", 30), ("North", 8)]:
        book.active.append(row)
    book.save(path)
    delegated = call("task", description="Add up the herds", subagent_type="general-purpose", prompt=script(wait_for_upload("go"), bash(TOTALS), {"text": "Added."}))
    work = script(plan("in_progress", "pending"), bash(QUERY), plan("completed", "in_progress"), delegated, plan("completed", "completed"), present("totals.csv"), {"text": "Done."})

    with server_with(tmp_path, model_url) as server, get_sync_client(url=server.url, api_key=None) as sdk:
        thread_id = sdk.threads.create()["thread_id"]
        httpx.post(f"{server.url}/api/threads/{thread_id}/uploads", files={"files": (path.name, path.read_bytes())}).raise_for_status()
        for part in sdk.runs.stream(thread_id, AGENT, input=say(work), context={"is_plan_mode": True, "subagent_enabled": True}, stream_mode="custom"):
            if part.data.get("type") == "task_running":
                break
        [run] = sdk.runs.list(thread_id)
        sdk.runs.cancel(thread_id, run["run_id"], wait=True)
        server.stop()
        server.start()

        console = open_console(server.url)
        console.visit(f"threads/{thread_id}")
        expect(console.page.locator(".todos")).to_contain_text("1 of 2 done")
        console.release("go")
        console.button("Continue").click()
        expect(console.answers).to_have_text("Done.")
        expect(console.page.locator(".todos")).to_contain_text("2 of 2 done")
        console.button("totals.csv").click()
        with console.page.expect_download() as downloading:
            console.button("Download").click()

        with downloading.value.path().open(encoding="utf-8-sig", newline="") as totals:
            assert list(csv.reader(totals)) == [["Range", "Elk"], ["North", "420"], ["Süd", "30"]]
        results = [message for message in sdk.threads.get_state(thread_id)["values"]["messages"] if message["type"] == "tool"]
        assert [(result["name"], result["status"]) for result in results] == [
            (name, "success") for name in ["write_todos", "bash", "write_todos", "task", "write_todos", "present_files"]
        ]
        assert "412" in results[1]["content"]
