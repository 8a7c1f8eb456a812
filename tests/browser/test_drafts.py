"""What the user has typed or attached stays until it is sent or discarded."""

from playwright.sync_api import expect

from consolekit import GUARDED_TOOL, OUTPUTS, write
from harness import call, script


def leave_and_return(console):
    console.new_chat()
    expect(console.page.locator(".welcome")).to_be_visible()
    console.page.go_back()


def test_an_edited_call_stays_when_approving_fails(console):
    console.tolerate("net::ERR_")
    console.visit()
    console.play(write("a", "old"), call(GUARDED_TOOL, description="Change", path=f"{OUTPUTS}/a", old_str="old", new_str="new"), {"text": "Changed."})
    console.button("Edit").click()
    console.field("new_str").fill("mine")
    console.context.set_offline(True)
    console.button("Approve as edited").click()
    expect(console.page.locator(".toast")).to_contain_text("cannot be reached")
    expect(console.field("new_str")).to_have_value("mine")
    expect(console.button("Approve")).to_have_count(0)
    console.context.set_offline(False)
    console.page.reload()
    console.button("Approve as edited").click()
    expect(console.answers).to_have_text("Changed.")
    assert console.api.get(f"/api/threads/{console.thread_id}/artifacts{OUTPUTS}/a").text == "mine"


def test_an_attachment_and_an_edit_wait_in_their_thread(console):
    console.visit(f"threads/{console.thread_with({'text': 'First.'})}")
    console.page.locator("#file-picker").set_input_files({"name": "kept.txt", "mimeType": "text/plain", "buffer": b"kept"})
    console.button("Edit message").click()
    edit = script({"text": "Second."})
    console.field("Your message").fill(edit)
    leave_and_return(console)
    expect(console.field("Your message")).to_have_value(edit)
    console.button("Send as a new branch").click()
    expect(console.answers).to_have_text("Second.")
    console.wait_until_finished()
    console.send("Read it")
    expect(console.page.locator(".user-message .file")).to_have_text("kept.txt")


def test_closing_the_page_asks_first_if_a_file_is_attached(console):
    console.visit()
    console.field("Message").click()
    console.page.locator("#file-picker").set_input_files({"name": "kept.txt", "mimeType": "text/plain", "buffer": b"kept"})
    expect(console.button("Remove kept.txt")).to_be_visible()
    with console.page.expect_event("dialog") as asked:
        console.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()


def test_a_profile_and_a_soul_are_there_on_return(console):
    console.post_json("/api/agents", name="drafted", soul="Saved soul")
    console.visit("settings/memory")
    console.field("About you").fill("I work nights.")
    console.link("Agents").click()
    console.button("Edit drafted").click()
    console.page.get_by_role("textbox", name="Soul").fill("Typed soul")
    console.page.keyboard.press("Escape")
    expect(console.page.get_by_role("dialog")).to_have_count(0)
    console.link("Memory").click()
    console.page.reload()
    expect(console.field("About you")).to_have_value("I work nights.")
    expect(console.page.get_by_text("Unsaved changes")).to_be_visible()
    console.link("Agents").click()
    console.button("Edit drafted").click()
    expect(console.page.get_by_role("textbox", name="Soul")).to_have_value("Typed soul")
    console.button("Discard them").click()
    expect(console.page.get_by_role("textbox", name="Soul")).to_have_value("Saved soul")
