"""A message is sent once, with the files and options that the page shows."""

import re

from playwright.sync_api import expect

from consolekit import ENDLESS, GUARDED_TOOL, OUTPUTS, server_with, together, wait_for_upload
from harness import ModelLog, call, script

START_RUN = re.compile("/runs$")


def attach(console, name, content):
    console.page.locator("#file-picker").set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def runs_of(console):
    return console.api.get(f"/threads/{console.thread_id}/runs").json()


def lose_next_response(console):
    def deliver_and_drop(route):
        route.fetch()
        route.abort()

    console.tolerate("net::ERR_")
    console.page.route(START_RUN, deliver_and_drop, times=1)


def second_click(console, box):
    """The second half of a double click, on whatever has taken the place of the first one's button."""
    console.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    console.page.mouse.down(click_count=2)
    console.page.mouse.up(click_count=2)


def test_sending_again_after_a_lost_response_starts_no_second_run(console):
    lose_next_response(console)
    # Without polling, the page cannot find out that the server has the message.
    console.page.route("**/threads/search", lambda route: route.abort())
    console.visit()
    text = script({"text": "Once."})
    console.field("Message").fill(text)
    console.button("Send").click()
    expect(console.page.locator(".toast")).to_contain_text("cannot be reached")
    console.page.reload()
    expect(console.field("Message")).to_have_value(text)
    console.button("Send").click()
    expect(console.answers).to_have_text("Once.")
    console.wait_until_finished()
    assert len(runs_of(console)) == 1
    assert [message["type"] for message in console.state()["messages"]] == ["human", "ai"]


def test_a_message_whose_response_was_lost_leaves_the_box_once_it_shows(console):
    lose_next_response(console)
    console.visit()
    console.play({"text": "Arrived."})
    expect(console.answers).to_have_text("Arrived.")
    assert len(runs_of(console)) == 1


def test_a_double_click_counts_once(console):
    def change(name):
        return call(GUARDED_TOOL, description="Change", path=f"{OUTPUTS}/{name}", old_str="old", new_str="new")

    console.visit()
    console.field("Message").fill(script(wait_for_upload("go"), together(change("a"), change("b")), {"text": "Changed."}))
    box = console.button("Send").bounding_box()
    console.button("Send").click()
    expect(console.button("Stop")).to_be_visible()
    second_click(console, box)
    console.release("go")

    console.button("Approve").first.click()
    second_click(console, console.button("Undo").bounding_box())
    console.button("Approve").dblclick()
    expect(console.answers).to_have_text("Changed.")
    console.wait_until_finished()
    console.button("Regenerate").dblclick()
    expect(console.button("Approve")).to_have_count(2)
    assert [run["status"] for run in runs_of(console)] == ["success"] * 3
    expect(console.page.locator(".toast")).to_have_count(0)


def test_an_upload_goes_on_while_the_user_is_elsewhere(console):
    held = []
    console.page.route("**/uploads", lambda route: held.append(route))
    console.visit()
    attach(console, "slow.bin", b"slow")
    console.field("Message").fill("Read it")
    with console.page.expect_request("**/uploads"):
        console.button("Send").click()
    console.link("Settings").click()
    expect(console.page.get_by_role("heading", name="Skills")).to_be_visible()
    console.new_chat()
    expect(console.page.get_by_role("progressbar", name="Uploading slow.bin")).to_be_visible()
    expect(console.button("Stop sending")).to_be_visible()
    held[0].continue_()
    expect(console.answers).to_have_text("ok")
    expect(console.field("Message")).to_have_value("")
    assert len(runs_of(console)) == 1


def test_an_attachment_that_is_removed_after_a_failed_send_leaves_the_thread(console):
    console.tolerate("net::ERR_")
    console.visit()
    attach(console, "earlier.txt", b"earlier")
    console.send("First")
    console.wait_until_finished()
    console.page.route(START_RUN, lambda route: route.abort(), times=1)
    attach(console, "earlier.txt", b"earlier")
    attach(console, "private.txt", b"private")
    console.button("Send").click()
    expect(console.page.locator(".toast")).to_contain_text("cannot be reached")
    for name in ["private.txt", "earlier.txt"]:
        console.button(f"Remove {name}").click()
        expect(console.button(f"Remove {name}")).to_have_count(0)
    assert [file["filename"] for file in console.api.get(f"/api/threads/{console.thread_id}/uploads/list").json()["files"]] == ["earlier.txt"]


def test_a_file_over_the_limit_is_refused_before_it_uploads(open_console, tmp_path, model_url):
    with server_with(tmp_path, model_url, "uploads: {max_file_size: 1000000}") as server:
        console = open_console(server.url)
        console.tolerate("net::ERR_")
        console.visit()
        attach(console, "fits.bin", bytes(1_000_000))
        attach(console, "large.bin", bytes(2_500_000))
        expect(console.page.locator(".toast")).to_have_text("Not attached: large.bin (2.5 MB). This server takes files of up to 1.0 MB.")
        expect(console.page.locator(".attachments .clipped")).to_have_text(["fits.bin"])


def test_a_message_during_a_run_steers_it(console):
    console.visit()
    console.play(wait_for_upload("go"))
    expect(console.step("Wait for go")).to_be_visible()
    correction = script(ENDLESS)
    console.field("Message").fill(correction)
    console.button("Steer the run").click()
    waiting = console.page.locator(".waiting-message")
    expect(waiting).to_contain_text(correction)
    console.page.reload()
    expect(waiting).to_contain_text(correction)
    console.check_accessibility()
    console.release("go")
    expect(console.answers).to_contain_text("w1")
    expect(waiting).to_have_count(0)
    expect(console.page.locator(".turn").last).to_contain_text(correction)
    console.button("Stop").click()
    console.wait_until_finished()
    assert len(runs_of(console)) == 1


def test_a_chat_follows_its_custom_agents_settings(console, model_url):
    def asked():
        text = console.play({"text": "Done."})
        expect(console.page.locator(".turn").last).to_contain_text(text)
        console.wait_until_finished()
        [request] = ModelLog(model_url).agent_requests(text)
        return request["model"], request.get("thinking", {}).get("type")

    console.post_json("/api/agents", name="scout", model="seer")
    console.visit()
    console.field("Agent").select_option("scout")
    assert asked() == ("scripted-seer", None)
    old_thread = console.page.url

    console.visit("settings/agents")
    console.button("Edit scout").click()
    console.page.get_by_role("combobox", name="Model").select_option("thinker")
    console.page.get_by_role("combobox", name="Thinking").select_option("Off")
    console.button("Save").click()
    expect(console.page.get_by_role("dialog")).to_have_count(0)
    console.new_chat()
    expect(console.button("Thinking")).to_have_attribute("aria-pressed", "false")
    assert asked() == ("scripted-thinker", "disabled")
    console.button("Thinking").click()
    assert asked() == ("scripted-thinker", "enabled")

    console.page.goto(old_thread)
    expect(console.field("Model")).to_have_value("thinker")
    console.visit()
    expect(console.button("Thinking")).to_have_attribute("aria-pressed", "false")
    console.field("Agent").select_option("Default agent")
    expect(console.field("Model")).to_have_value("plain")
