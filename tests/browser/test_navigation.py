"""The user keeps their place: the focus, the scroll position, and what Back and a reload show."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from consolekit import PHONE, present, write
from harness import bash, script

LONG = "\n\n".join(f"Paragraph {number}" for number in range(80))


def titled_thread(console, title):
    return console.post_json("/threads", supersteps=[{"updates": [{"values": {"title": title}}]}])["thread_id"]


def scroll_top(element):
    return element.evaluate("(it) => Math.round(it.scrollTop)")


def test_tab_reaches_a_page_and_the_keyboard_scrolls_it(console):
    console.visit(f"threads/{console.thread_with(write('long.html', f'<!doctype html><pre>{LONG}</pre>'), present('long.html'))}")
    console.button("long.html").click()
    page = console.page.frame_locator("iframe")
    expect(page.locator("pre")).to_be_visible()
    console.page.locator(".file-body").focus()
    console.page.keyboard.press("Tab")
    expect(page.locator("body")).to_be_focused()
    console.page.keyboard.press("End")
    expect(page.locator("html")).not_to_have_js_property("scrollTop", 0)


def test_renaming_and_deleting_a_thread_keep_the_focus_and_the_scroll_position(console):
    mark = uuid.uuid4().hex[:8]
    for number in range(40):
        titled_thread(console, f"{mark} {number}")
    console.visit()
    threads = console.page.locator(".thread-list")
    console.link(f"{mark} 10").focus()
    position = scroll_top(threads)
    assert position > 0
    console.button(f"Rename {mark} 10").press("Enter")
    console.field("Title").fill(f"{mark} ten")
    console.field("Title").press("Enter")
    expect(console.button(f"Rename {mark} ten")).to_be_focused()
    expect(console.button(f"Rename {mark} ten")).to_be_in_viewport()
    assert scroll_top(threads) == position
    console.button(f"Delete {mark} 12").press("Enter")
    console.button("Delete").press("Enter")
    expect(console.link(f"{mark} 11")).to_be_focused()
    assert scroll_top(threads) == position


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_closing_a_preview_keeps_the_focus_and_the_scroll_position(open_console, server, device):
    console = open_console(server.url, **device)
    steps = [bash("for n in $(seq 60); do echo $n > $n.txt; done"), write("note.txt", "A note"), present("note.txt"), {"text": LONG}]
    console.visit(f"threads/{console.thread_with(*steps)}")
    expect(console.page.get_by_text("Paragraph 79", exact=True)).to_be_in_viewport()
    transcript, body = console.page.locator(".transcript"), console.page.locator(".file-body")
    opener = transcript.get_by_role("button", name="note.txt")
    opener.focus()
    expect(transcript).to_have_attribute("data-scrolled-up", "")
    position = scroll_top(transcript)
    opener.press("Enter")
    expect(body).to_have_text("A note")

    console.button("All files").click()
    # Each folder loads by itself, and one that comes late moves the rows under it.
    expect(console.button("50.txt")).to_be_attached()
    expect(body.locator(".loading")).to_have_count(0)
    console.button("50.txt").focus()
    list_position = scroll_top(body)
    console.button("50.txt").press("Enter")
    expect(body).to_have_text("50")
    console.button("All files").click()
    expect(console.button("50.txt")).to_be_focused()
    assert scroll_top(body) == list_position > 0

    console.page.keyboard.press("Escape")
    expect(opener).to_be_focused()
    assert scroll_top(transcript) == position


def test_back_closes_a_dialog_or_a_preview_and_a_reload_keeps_the_file(console):
    page = console.page
    thread_id = console.thread_with(write("a #1.txt", "A note"), present("a #1.txt"))
    console.visit("settings")
    page.locator(f"[href$='{thread_id}']").click()
    console.button("a #1.txt").click()
    console.link("Runs").click()
    page.reload()
    body, dialog = page.locator(".file-body"), page.get_by_role("dialog")
    expect(body).to_have_text("A note")
    page.go_back()

    console.button("Export thread").click()
    expect(dialog).to_be_visible()
    page.go_back()
    expect(dialog).to_have_count(0)
    expect(body).to_have_text("A note")

    # A dialog that was cancelled costs no press of Back.
    console.button("Export thread").click()
    console.button("Cancel").click()
    expect(page.locator("dialog")).to_have_count(0)
    page.go_back()
    expect(body).to_have_count(0)
    expect(page).to_have_url(f"{console.url}/console/threads/{thread_id}")
    page.go_back()
    expect(page).to_have_url(f"{console.url}/console/settings")


def test_a_reload_stays_on_an_older_branch(console):
    page = console.page
    thread_id = console.thread_with({"text": "First answer."})
    console.visit(f"threads/{thread_id}?branch=none-such")
    expect(page).not_to_have_url(re.compile("branch"))
    console.button("Edit message").click()
    console.field("Your message").fill(script({"text": "Other answer."}))
    console.field("Your message").press("Enter")
    expect(console.answers).to_have_text("Other answer.")
    console.wait_until_finished()
    console.button("Previous version").click()
    expect(console.answers).to_have_text("First answer.")
    console.link("Runs").click()
    page.reload()
    console.link("Chat").click()
    expect(console.answers).to_have_text("First answer.")
    console.button("Next version").click()
    expect(page).not_to_have_url(re.compile("branch"))


def test_search_ignores_accents(console):
    # Hexadecimal digits could spell "cafe".
    mark = uuid.uuid4().int % 10**10
    titles = [f"{mark} {title}" for title in ["Café in Łódź", "Cafe\N{COMBINING ACUTE ACCENT} Tromsø", "İSTANBUL Straße"]]
    for title in titles:
        titled_thread(console, title)
    console.visit()
    for query, found in [("cafe", [1, 0]), ("lodz", [0]), ("CAFÈ tromso", [1]), ("istanbul strasse", [2])]:
        console.field("Search threads").fill(f"{mark} {query}")
        expect(console.page.locator(".thread-list li")).to_have_text([titles[index] for index in found])
