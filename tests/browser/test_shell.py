"""Getting in, and getting around: the first screen, the key, the sidebar, the keyboard and a phone."""

import re
import uuid

from playwright.sync_api import expect

import harness
from consolekit import ENDLESS, PHONE, present, server_with, write
from harness import bash, script

DEV_SCRIPT = harness.HERE.parents[1] / "scripts" / "dev.sh"


def test_only_browsers_are_led_to_the_console_and_it_loads_nothing_foreign(console):
    assert console.api.get("/").json() == {"ok": True}
    policy = console.page.goto(console.url).headers["content-security-policy"]
    expect(console.page).to_have_url(f"{console.url}/console/")
    assert policy.startswith("default-src 'none'; script-src 'self';") and "unsafe" not in policy
    expect(console.page.locator(".welcome")).to_be_visible()
    expect(console.page.locator(".demo")).to_have_count(0)


def test_the_address_that_make_dev_prints_leads_through_nginx_to_the_demo(open_console, tmp_path, model_url):
    port = harness.free_port()
    env = {"ANTLER_BIN": harness.antler(tmp_path, model_url).command[0], "PORT": "0", "NGINX_PORT": str(port)}
    with harness.Process([DEV_SCRIPT], port, "/ok", tmp_path, env) as dev:
        console = open_console(dev.url)
        console.tolerate("net::ERR_|status of 502")
        console.page.goto(dev.url)
        expect(console.page.locator(".demo")).to_contain_text("OPENAI_API_KEY")
        console.send("!echo $((6 * 7))")
        expect(console.answers.last).to_contain_text("42")
        assert re.search(r"Console +(\S+)", dev.log.read_text())[1] == dev.url


def test_with_auth_on_it_asks_for_a_key(open_console, tmp_path, model_url):
    with server_with(tmp_path, model_url, "auth: {api_keys: [{key: $READER_KEY, user: reader}]}", env={"READER_KEY": "key-of-reader"}) as server:
        console = open_console(server.url)
        console.tolerate("status of 401|net::ERR_")
        console.visit()
        console.field("API key or token").fill("key-of-nobody")
        console.button("Sign in").click()
        expect(console.page.get_by_role("alert")).to_contain_text("not valid")
        console.check_accessibility()
        console.field("API key or token").fill("key-of-reader")
        console.button("Sign in").click()
        console.page.locator("#file-picker").set_input_files({"name": "given.txt", "mimeType": "text/plain", "buffer": b"given"})
        console.play(write("mine.txt", "for the reader"), present("mine.txt"), {"text": "**Done**"})
        expect(console.answers.locator("strong")).to_have_text("Done")
        console.button("mine.txt").click()
        expect(console.page.locator(".file-body")).to_have_text("for the reader")
        console.button("Sign out").click()
        expect(console.field("API key or token")).to_be_visible()


def test_threads_are_searched_renamed_and_deleted(console):
    mark = uuid.uuid4().hex[:8]
    old = console.thread_with({"text": "About elk."}, title=f"Elk {mark}")
    console.thread_with({"text": "About moose."}, title=f"Moose {mark}")
    for _ in range(50):
        console.post_json("/threads")
    console.visit()
    rows = console.page.locator(".thread-list li")
    expect(rows).to_have_count(50)
    console.field("Search threads").fill(mark)
    expect(rows).to_have_text([f"Moose {mark}", f"Elk {mark}"])
    console.field("Search threads").fill(f"{mark} ELK")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(console.answers).to_have_text("About elk.")
    assert console.thread_id == old

    rows.hover()
    console.button(f"Rename Elk {mark}").click()
    console.field("Title").fill(f"Elk and wapiti {mark}")
    console.field("Title").press("Enter")
    expect(console.page).to_have_title(f"Elk and wapiti {mark} · Antler")
    assert console.state()["title"] == f"Elk and wapiti {mark}"

    rows.hover()
    console.button(f"Delete Elk and wapiti {mark}").click()
    console.button("Delete").click()
    expect(rows).to_have_count(0)
    assert console.api.get(f"/threads/{old}").status_code == 404
    console.tolerate("status of 404")
    console.page.go_back()
    expect(console.page.get_by_text("There is no such thread.")).to_be_visible()


def test_the_keyboard_is_enough(console):
    keyboard = console.page.keyboard
    console.visit()
    expect(console.field("Message")).to_be_focused()
    keyboard.type("Line one")
    keyboard.press("Shift+Enter")
    keyboard.insert_text(script(bash("echo reached"), ENDLESS))
    keyboard.press("Enter")
    expect(console.answers).to_contain_text("w1")
    assert console.state()["messages"][0]["content"].startswith("Line one\nturn-")

    def press_on(target, key):
        for _ in range(20):
            keyboard.press(key)
            if target.evaluate("(it) => it === document.activeElement"):
                return keyboard.press("Enter")
        raise AssertionError(f"{key} does not reach {target}")

    press_on(console.button("Stop"), "Tab")
    console.wait_until_finished()
    press_on(console.step("bash").locator("summary"), "Shift+Tab")
    expect(console.step("bash").locator("pre").last).to_have_text("reached")


def test_the_chosen_theme_outlasts_a_reload(console):
    console.visit()
    console.button("Switch between light and dark").click()
    console.page.reload()
    expect(console.page.locator("html")).to_have_css("color-scheme", "dark")


def test_on_a_phone_the_sidebar_is_a_drawer_and_everything_fits(open_console, server):
    console = open_console(server.url, **PHONE)
    wide = f"{'x' * 200}\n\n|{' column |' * 12}\n|{'---|' * 12}\n\n```\n{'y' * 200}\n```"
    console.thread_with(write("note.txt", "A note"), present("note.txt"), {"text": wide}, title="Wide things")
    console.visit()
    expect(console.button("Threads")).to_be_visible()
    expect(console.link("Settings")).to_be_hidden()
    console.button("Threads").tap()
    console.link("Wide things").tap()
    expect(console.link("Settings")).to_be_hidden()
    expect(console.answers.get_by_role("table")).to_be_visible()
    console.check_accessibility()
    console.button("note.txt").tap()
    expect(console.page.locator(".file-body")).to_have_text("A note")
    console.button("Close files").tap()
    console.link("Runs").tap()
    # On a slow machine, the queue and the setup take long enough to get rows too.
    expect(console.page.locator(".timeline li:not([data-kind=queue], [data-kind=setup])")).to_have_count(5)
    console.check_accessibility()
