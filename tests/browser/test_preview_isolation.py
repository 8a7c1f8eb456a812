"""A hostile page in a preview, behind nginx and with a signed-in admin, reaches nothing but its own files."""

import pytest
from playwright.sync_api import expect

from auth.accountkit import PASSWORD, SIGN_IN
from consolekit import OUTPUTS, behind_nginx, server_with, write
from harness import bash
from previewkit import CONFINED, EXITS, PORT, Stranger, serve

ADMIN = {"email": "admin@example.com", "password": PASSWORD}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, model_url):
    """It logs the path of each request."""
    server = server_with(tmp_path_factory.mktemp("guarded"), model_url, "auth: {accounts: {}}", env={"RUST_LOG": "warn,activity=info"})
    with behind_nginx(server) as running:
        yield running


@pytest.mark.parametrize("opener", ["probe.html", f"Preview port {PORT}"])
def test_a_preview_reaches_neither_the_console_nor_the_api_nor_another_host(open_console, guarded, opener):
    console = open_console(guarded.url)
    # The browser logs each attempt that it blocks.
    console.tolerate("Content Security Policy|sandbox|Unsafe attempt|net::ERR_|called chrome-error")
    page = console.page
    page.request.post(f"{guarded.url}{SIGN_IN}/initialize", data=ADMIN)
    assert page.request.post(f"{guarded.url}{SIGN_IN}/login/local", form={"username": ADMIN["email"], "password": PASSWORD}).ok
    with Stranger() as stranger:
        console.visit()
        console.play(write("probe.html", stranger.probe()), bash(f"cd {OUTPUTS}; ln -s probe.html index.html"), serve("."))
        console.wait_until_finished()
        console.button("Files").click()
        console.button(opener).click()
        address = page.url
        preview = page.frame_locator("iframe")
        expect(preview.locator("output")).to_have_text(CONFINED)
        expect(page.get_by_text("Previews cannot load from other hosts")).to_contain_text("127.0.0.1")
        preview.locator("body").evaluate("() => callPeer()")
        for index in range(EXITS):
            with page.expect_console_message(lambda message: "Content Security Policy" in message.text and "/escaped" in message.text or "frame-src" in message.text):
                preview.locator("body").evaluate("(_, index) => void setTimeout(exits[index])", index)
            with page.expect_event("framedetached", lambda frame: frame.parent_frame == page.main_frame):
                console.button("Reload").click()
            expect(preview.locator("output")).to_have_text(CONFINED)
        assert (stranger.contacts(), page.url, len(console.context.pages)) == ([], address, 1)

    url = page.locator("iframe").get_attribute("src")
    log = guarded.log.read_text()
    assert "/console/previews/" in log and "escaped" not in log and url.split("/")[3] not in log
    console.tolerate("status of 403")
    assert page.goto(guarded.url + url).status == 403
