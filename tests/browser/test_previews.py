"""Trying what the agent made: pages, servers, tables and PDFs, and the panel that lists them."""

import zipfile

import openpyxl
import pytest
from playwright.sync_api import expect

from agent.documentkit import pdf
from consolekit import OUTPUTS, present, write
from harness import bash, call
from previewkit import PORT, SITE, chart, serve, site_steps, write_all

UPLOADS = "/mnt/user-data/uploads"


def open_upload(console, name, content):
    thread_id = console.post_json("/threads")["thread_id"]
    console.api.post(f"/api/threads/{thread_id}/uploads", files={"files": (name, content)}).raise_for_status()
    console.visit(f"threads/{thread_id}?file={UPLOADS}/{name}")
    return console.page.locator(".file-body")


def cells(body):
    expect(body.get_by_role("table")).to_be_visible()
    return body.locator("tr").evaluate_all("(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))")


def test_a_page_runs_with_its_files_and_its_links_work(console):
    console.visit(f"threads/{console.thread_with(*site_steps())}")
    console.button("index.html").click()
    page = console.page.frame_locator("iframe")
    expect(page.get_by_role("heading")).to_have_text("412 elk")
    expect(page.get_by_role("heading")).to_have_css("color", "rgb(1, 2, 3)")
    page.get_by_role("link", name="Source").click()
    expect(console.link("https://elsewhere.invalid/elk")).to_have_attribute("target", "_blank")
    console.check_accessibility()
    page.get_by_role("link", name="About").click()
    expect(page.get_by_role("heading")).to_have_text("About élan")
    expect(page.get_by_alt_text("Chart")).to_have_js_property("naturalWidth", 40)
    page.get_by_role("link", name="Home").click()
    expect(page.get_by_role("heading")).to_have_text("412 elk")


def test_a_background_server_is_previewed_and_stopped(console):
    wait = bash(f"until curl -s localhost:{PORT} >/dev/null; do sleep 0.05; done")
    failing = call("bash", command="echo no luck; exit 3", background=True)
    console.visit()
    console.play(write_all(SITE), failing, serve("site"), wait, {"text": f"See [the site](http://localhost:{PORT}/about.html)."})
    running = console.button("1 running")
    expect(running).to_be_visible()
    console.link("the site").click()
    page = console.page.frame_locator("iframe")
    console.tolerate("status of 404.*chart.svg")
    expect(page.get_by_role("heading")).to_have_text("About élan")
    running.click()
    console.button(f"Preview port {PORT}").click()
    expect(page.get_by_role("heading")).to_have_text("412 elk")
    console.button("All files").click()
    commands = console.page.locator(".commands li")
    expect(commands.locator(".badge")).to_have_text(["Running", "Exited with 3"])
    console.check_accessibility()
    commands.get_by_role("button", name="Stop").click()
    expect(commands.locator(".badge")).to_have_text(["Stopped", "Exited with 3"])
    expect(running.or_(console.button(f"Preview port {PORT}"))).to_have_count(0)
    commands.last.get_by_role("button", name="Output").click()
    expect(console.page.locator(".file-body")).to_have_text("no luck")


@pytest.mark.parametrize(("name", "text"), [("report.md", "![Chart](chart.svg)"), ("report.html", '<img alt="Chart" src="chart.svg"><input>')])
def test_an_open_report_shows_a_redrawn_chart(console, name, text):
    console.visit(f"threads/{console.thread_with(write_all({name: text, 'chart.svg': chart(40)}), present(name))}")
    console.button(name).click()
    report = console.page.frame_locator("iframe") if name.endswith("html") else console.page.locator(".file-body")
    expect(report.get_by_alt_text("Chart")).to_have_js_property("naturalWidth", 40)
    if name.endswith("html"):
        report.get_by_role("textbox").fill("Typed")
        console.play(write("unrelated.txt", "No part of the report"), {"text": "Unrelated."})
        expect(console.answers.last).to_have_text("Unrelated.")
        console.wait_until_finished()
        expect(report.get_by_role("textbox")).to_have_value("Typed")
    console.play(write("chart.svg", chart(80)))
    expect(report.get_by_alt_text("Chart")).to_have_js_property("naturalWidth", 80)


def test_csv_is_a_table_however_it_was_saved(console):
    rows = [["Range", "Note", "Share"], ["Nörd", 'a "b",\nc; <i>', "1,5"], ["", "2*3*4", ""]]
    text = 'Range|Note|Share\nNörd|"a ""b"",\nc; <i>"|"1,5"\n|2*3*4|'
    for name, content in [
        ("plain.csv", text.replace("|", ",").encode()),
        ("excel.csv", (text.replace("|", ";").replace('"1,5"', "1,5").replace("Share\n", "Share\r\n") + "\r\n\r\n").encode("utf-8-sig")),
        ("declared.csv", f"sep=|\r\n{text}\n".encode()),
        ("unicode.tsv", text.replace("|", "\t").encode("utf-16")),
    ]:
        assert cells(open_upload(console, name, content)) == rows, name
    console.check_accessibility()
    body = open_upload(console, "long.csv", "n\n" + "1\n" * 1001)
    assert len(cells(body)) == 1001
    expect(body).to_contain_text("first 1,000 rows")


def test_a_workbook_is_a_table_for_each_sheet(console, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Range", "Elk"])
    odd = book.create_sheet("Odd")
    rows = [["a|b", "2*3*4"], ["two\nlines", "<b>_x_</b>\\"]]
    for row in rows:
        odd.append(row)
    book.save(tmp_path / "book.xlsx")
    body = open_upload(console, "book.xlsx", (tmp_path / "book.xlsx").read_bytes())
    assert cells(body) == [["Range", "Elk"]]
    console.button("Odd").click()
    expect(body.locator("tr")).to_have_count(2)
    assert cells(body) == rows


def test_a_pdf_is_pages_that_are_drawn_as_they_come_into_view(console):
    body = open_upload(console, "herds.pdf", pdf(*(f"Herd {number}" for number in range(1, 9))))
    expect(body.get_by_alt_text("Page 1")).not_to_have_js_property("naturalWidth", 0)
    expect(body.get_by_alt_text("Page 8")).to_have_count(0)
    body.get_by_text("8 of 8").scroll_into_view_if_needed()
    expect(body.get_by_alt_text("Page 8")).to_be_visible()
    console.button("Text").click()
    expect(body).to_contain_text("Herd 8")


def test_the_panel_lists_all_files_deletes_uploads_and_downloads_a_folder(console):
    thread_id = console.thread_with(bash(f"echo draft > notes.txt; mkdir -p {OUTPUTS}/data/raw; echo 1 > {OUTPUTS}/data/raw/a.csv"))
    console.api.post(f"/api/threads/{thread_id}/uploads", files=[("files", ("a #1.pdf", pdf("Elk"))), ("files", ("b.txt", "b"))]).raise_for_status()
    console.visit(f"threads/{thread_id}")
    console.button("Files").click()
    files = console.page.locator(".file-tree .file")
    expect(files).to_have_text(["a #1.pdf", "b.txt", "notes.txt"])
    console.button("data").click()
    console.button("raw").click()
    expect(files.first).to_have_text("a.csv")
    console.check_accessibility()
    with console.page.expect_download() as saved:
        console.button("Download data").click()
    assert (saved.value.suggested_filename, zipfile.ZipFile(saved.value.path()).namelist()) == ("data.zip", ["data/raw/a.csv"])
    console.button("Delete a #1.pdf").click()
    console.button("Delete").click()
    expect(files).to_have_text(["a.csv", "b.txt", "notes.txt"])
    expect(console.button("b.txt")).to_be_focused()
    assert console.api.get(f"/api/threads/{thread_id}/uploads/list").json()["count"] == 1


def test_a_download_shows_that_it_is_under_way_and_can_be_cancelled(console):
    console.tolerate("net::ERR_ABORTED")
    expect(open_upload(console, "large.bin", bytes(3_000_000))).to_contain_text("no preview")
    network = console.context.new_cdp_session(console.page)
    network.send("Network.enable")
    conditions = {"offline": False, "latency": 0, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", conditions | {"downloadThroughput": 50_000})
    downloads = console.page.locator(".downloads")
    console.button("Download").dblclick()
    expect(downloads.locator(".toast")).to_contain_text(["kB of 3.0 MB"])
    expect(downloads.locator(".toast")).to_have_count(1)
    console.button("Cancel downloading large.bin").click()
    expect(console.page.locator(".toast")).to_have_count(0)
    network.send("Network.emulateNetworkConditions", conditions | {"downloadThroughput": -1})
    with console.page.expect_download() as saved:
        console.button("Download").click()
    assert saved.value.path().stat().st_size == 3_000_000
    expect(downloads).to_be_empty()
