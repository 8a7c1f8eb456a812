"""Files that the user gives, and files that the agent presents."""

import re

import openpyxl
from playwright.sync_api import expect

from consolekit import OUTPUTS, present, server_with, together, write
from harness import bash, script

GIVE_FILE = """(target, [type, name, text]) => {
    const data = new DataTransfer();
    data.items.add(new File([text], name));
    const init = { bubbles: true, cancelable: true };
    target.dispatchEvent(type === "drop" ? new DragEvent(type, { ...init, dataTransfer: data }) : new ClipboardEvent(type, { ...init, clipboardData: data }));
}"""
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"><rect width="40" height="30" fill="green"/></svg>'


def test_dropped_and_pasted_files_reach_the_agent(console):
    odd_name = "<b>naïve & #1?.txt"
    console.visit()
    console.page.locator(".transcript").evaluate(GIVE_FILE, ["drop", odd_name, "dropped "])
    console.field("Message").evaluate(GIVE_FILE, ["paste", "pasted.txt", "pasted"])
    console.field("Message").evaluate(GIVE_FILE, ["paste", "unwanted.txt", "unwanted"])
    console.button("Remove unwanted.txt").click()
    expect(console.page.locator(".attachments .clipped")).to_have_text([odd_name, "pasted.txt"])
    console.play(bash("cd /mnt/user-data/uploads; cat ./*naïve* pasted.txt; ls | wc -l"))
    console.wait_until_finished()
    assert console.state()["messages"][2]["content"].strip() == "dropped pasted2"
    assert len(console.state()["uploaded_files"]) == 2
    console.page.locator(".user-message .file").first.click()
    expect(console.page.locator(".file-body")).to_have_text("dropped")


def test_an_uploaded_workbook_is_listed_without_its_copy(console, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "herds.xlsx"
    for row in [("Range", "Elk"), ("North", 412)]:
        book.active.append(row)
    book.save(path)
    console.visit()
    console.page.locator("#file-picker").set_input_files(path)
    console.send("Read this")
    console.button("Files").click()
    panel = console.page.get_by_role("complementary", name="Files")
    expect(panel.locator(".file")).to_have_text(["herds.xlsx"])
    panel.locator(".file").click()
    expect(panel.get_by_role("cell")).to_have_text(["North", "412"])
    with console.page.expect_download() as downloading:
        console.button("Download").click()
    assert downloading.value.path().read_bytes() == path.read_bytes()


def test_an_upload_shows_its_progress_and_can_be_stopped(console):
    console.visit()
    network = console.context.new_cdp_session(console.page)
    network.send("Network.enable")
    conditions = {"offline": False, "latency": 0, "downloadThroughput": -1}
    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": 30_000})
    with console.page.expect_file_chooser() as choosing:
        console.button("Attach files").click()
    choosing.value.set_files({"name": "large.bin", "mimeType": "application/octet-stream", "buffer": bytes(3_000_000)})
    console.button("Send").click()
    expect(console.page.get_by_role("progressbar", name="Uploading large.bin")).to_have_attribute("value", re.compile(r"^0\.\d+"))
    console.button("Stop sending").click()
    expect(console.button("Remove large.bin")).to_be_visible()
    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": -1})
    console.button("Send").click()
    expect(console.answers).to_have_text("ok")
    assert [file["size"] for file in console.state()["uploaded_files"]] == [3_000_000]


def test_a_refused_upload_says_why_and_keeps_the_draft(open_console, tmp_path, model_url):
    with server_with(tmp_path, model_url, "uploads: {max_file_size: 5}") as server:
        console = open_console(server.url)
        console.tolerate("status of 413|net::ERR_")
        # A page that does not know the limit leaves the check to the server.
        console.page.route("**/uploads/limits", lambda route: route.abort())
        console.visit()
        console.field("Message").fill("Read this")
        console.field("Message").evaluate(GIVE_FILE, ["paste", "long.txt", "too long"])
        console.button("Send").click()
        expect(console.page.locator(".toast")).to_contain_text("uploads.max_file_size")
        console.page.reload()
        expect(console.field("Message")).to_have_value("Read this")


def test_artifacts_are_previewed_and_downloaded(console):
    files = {"report.md": "# Report\n\n![The chart](chart.svg)", "chart.svg": SVG, "count.py": "import os\n# ``` not a fence\n"}
    odd = bash(rf"cd {OUTPUTS}; printf '\0\1' > data.bin; printf '\xff\xfeh\0\xe9\0' > wide.txt; printf 'caf\xe9 noir' > old.csv; touch none.txt")
    console.visit()
    console.send(script(together(odd, *(write(*file) for file in files.items())), present(*files, "data.bin", "wide.txt", "old.csv", "none.txt")))
    panel = console.page.get_by_role("complementary", name="Files")

    console.button("report.md").click()
    expect(panel.get_by_role("heading", name="Report", exact=True)).to_be_visible()
    expect(panel.get_by_alt_text("The chart")).to_have_js_property("naturalWidth", 40)
    console.wait_until_finished()
    console.check_accessibility()
    console.button("Source").click()
    expect(panel.locator("code")).to_contain_text("# Report")
    with console.page.expect_download() as downloading:
        console.button("Download").click()
    assert (downloading.value.suggested_filename, downloading.value.path().read_text()) == ("report.md", files["report.md"])

    def preview(name):
        console.button("All files").click()
        panel.get_by_role("button", name=name).click()
        return panel.locator(".file-body")

    expect(preview("chart.svg").get_by_role("img")).to_have_js_property("naturalWidth", 40)
    expect(preview("count.py").locator(".keyword, .comment")).to_have_text(["import", "# ``` not a fence"])
    expect(preview("data.bin")).to_contain_text("no preview")
    expect(preview("wide.txt")).to_have_text("hé")
    expect(preview("old.csv")).to_have_text("caf\N{REPLACEMENT CHARACTER} noir")
    expect(preview("none.txt")).to_have_text("This file is empty.")
    console.page.keyboard.press("Escape")
    expect(panel).to_have_count(0)
    expect(console.button("report.md")).to_be_focused()


def test_a_thread_is_exported(console):
    thread_id = console.api.post("/threads", json={"supersteps": [{"updates": [{"values": {"title": "Elk", "messages": "Count them"}}]}]}).json()["thread_id"]
    console.visit(f"threads/{thread_id}")
    console.page.get_by_role("button", name="Export thread").click()
    with console.page.expect_download() as saved:
        console.page.get_by_role("dialog").get_by_role("button", name="Export").click()
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("Elk.md", "# Elk\n\n## User\n\nCount them\n")
