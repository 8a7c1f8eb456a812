"""The main paths, and the isolation of previews, in Firefox."""

import pytest

from agent.documentkit import pdf
from consolekit import ENDLESS, GUARDED_TOOL, OUTPUTS, present, server_with, write
from firefoxkit import END, TAB, firefox, until
from harness import call, script
from previewkit import CONFINED, EXITS, PORT, Stranger, serve, site_steps


@pytest.fixture(scope="module")
def logged_server(tmp_path_factory, model_url):
    with server_with(tmp_path_factory.mktemp("firefox-server"), model_url, env={"RUST_LOG": "warn,activity=info"}) as server:
        yield server


@pytest.fixture(scope="module")
def running_firefox(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def tab(running_firefox, logged_server):
    running_firefox.errors.clear()
    running_firefox.visit(f"{logged_server.url}/console/")
    yield running_firefox
    assert [error for error in running_firefox.errors if "frame-src" not in error] == []


def test_a_chat_with_an_upload_an_approval_and_a_download(tab, tmp_path):
    (tmp_path / "herds.pdf").write_bytes(pdf("Elk"))
    tab.attach(tmp_path / "herds.pdf")
    edit = call(GUARDED_TOOL, description="Correct", path=f"{OUTPUTS}/herds.csv", old_str="400", new_str="412")
    tab.send_message(script(write("herds.csv", "Range,Elk\nNorth,400\n"), edit, present("herds.csv"), {"text": "**Counted**"}))
    tab.click("button", "Approve")
    tab.find(".reply strong", "Counted")
    tab.wait_until_finished()
    tab.click(".presented .file", "herds.csv")
    tab.find(".sheet td", "412")
    tab.click("[aria-label=Download]")
    saved = tab.downloads / "herds.csv"
    until(lambda: saved.exists() and saved.read_text() == "Range,Elk\nNorth,412\n", lambda: "The file was not saved")
    tab.evaluate("history.back()")
    tab.wait_for("!document.querySelector('.file-panel')")
    tab.click(".user-message .file", "herds.pdf")
    tab.wait_for("document.querySelector('.pdf-page img')?.naturalWidth")


def test_a_run_outlasts_a_reload_and_is_stopped_and_inspected(tab):
    tab.send_message(script(ENDLESS))
    tab.find(".reply", "w3")
    tab.visit(tab.evaluate("location.href"))
    tab.find(".reply", "w3")
    tab.click("[aria-label=Stop]")
    tab.wait_for("!document.querySelector('[aria-label=Stop]')")
    tab.click(".tabs a", "Runs")
    tab.find(".timeline li")
    tab.click(".sidebar-foot a", "Settings")
    tab.find("h1", "Settings")


def test_a_page_and_a_server_are_previewed(tab):
    tab.send_message(script(*site_steps(), write("long.html", "<!doctype html>" + "<p>Elk" * 200), serve("site")))
    tab.wait_until_finished()
    tab.click(".presented .file", "index.html")
    tab.frame.find("h1", "412 elk")
    tab.frame.click("a", "About")
    tab.frame.wait_for("document.title === '' && document.images[0].naturalWidth === 40")
    tab.click("[aria-label='All files']")
    tab.click("button", f"Preview port {PORT}")
    tab.frame.find("h1", "412 elk")
    tab.frame.click("a", "About")
    tab.frame.find("h1", "About élan")
    tab.click("[aria-label='All files']")
    tab.find("[data-port]")
    tab.click(".file-tree .file", "long.html")
    tab.frame.find("p", "Elk")
    tab.evaluate("document.querySelector('.file-body').focus()")
    tab.press(TAB)
    tab.wait_for("document.activeElement.matches('iframe')")
    tab.frame.press(END)
    tab.frame.wait_for("scrollY > 0")


def test_a_preview_reaches_neither_the_console_nor_the_api_nor_another_host(tab, logged_server):
    with Stranger() as stranger:
        tab.send_message(script(write("probe.html", stranger.probe()), present("probe.html")))
        tab.wait_until_finished()
        tab.click(".presented .file", "probe.html")
        for index in range(EXITS):
            tab.frame.find("output", "succeeded")
            assert tab.frame.evaluate("document.querySelector('output').textContent") == CONFINED
            tab.evaluate("window.isBlocked = false, onsecuritypolicyviolation = onmessage = () => (isBlocked = true)")
            tab.frame.evaluate(f"document.querySelector('output').remove(), void setTimeout(exits[{index}])")
            tab.wait_for("isBlocked")
            tab.click("[aria-label=Reload]")
        assert stranger.contacts() == []
    log = logged_server.log.read_text()
    assert "/console/previews/" in log and "escaped" not in log
