"""Skills, MCP servers, memory, custom agents and crons."""

import json
import re
import sys

import pytest
from playwright.sync_api import expect

import harness
from agent.support import skill_file, zipped
from consolekit import server_with

MEMORY = {"user": {"workContext": {"summary": "Counts elk for a living."}}, "facts": [{"id": "1", "content": "Prefers metric units", "category": "preference", "confidence": 0.9}]}


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    home = tmp_path_factory.mktemp("furnished")
    servers = {"kit": {"command": sys.executable, "args": [str(harness.HERE / "agent" / "mcpkit.py")]}, "absent": {"command": "/no/such/program"}}
    files = {
        "extensions_config.json": json.dumps({"mcpServers": servers}),
        "skills/custom/tracking/SKILL.md": "---\nname: tracking\ndescription: Reads hoofprints\n---\nLook down.",
        "skills/custom/torn/SKILL.md": "No header.",
        ".deer-flow/memory.json": json.dumps(MEMORY),
    }
    for path, text in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    with server_with(home, model_url) as running:
        yield running


def row(console, text):
    return console.page.locator(".rows > li", has_text=text)


def test_skills_are_listed_and_switched(console):
    console.visit()
    console.link("Settings").click()
    expect(row(console, "torn")).to_contain_text("Broken")
    switch = row(console, "Reads hoofprints").get_by_role("switch")
    switch.click()
    expect(switch).not_to_be_checked()
    assert console.api.get("/api/skills/tracking").json()["enabled"] is False
    console.check_accessibility()


def test_mcp_servers_show_their_status(console):
    console.visit("settings/mcp")
    expect(row(console, "absent")).to_contain_text("failed")
    expect(row(console, "absent")).to_contain_text("No such file")
    expect(row(console, "kit").locator(".badge")).to_have_text("connected")
    row(console, "kit").locator("summary").click()
    expect(row(console, "kit")).to_contain_text("kit_add")
    console.check_accessibility()
    row(console, "absent").get_by_role("switch").click()
    expect(row(console, "absent").locator(".badge")).to_have_text("disabled")


def test_memory_is_shown_and_the_profile_saved(console):
    console.visit("settings/memory")
    expect(row(console, "Work")).to_contain_text("Counts elk for a living.")
    expect(row(console, "Prefers metric units")).to_contain_text("90% sure")
    console.field("About you").fill("I work nights.\nBe brief.")
    console.button("Save").click()
    expect(console.page.locator(".toast")).to_have_text("Saved")
    assert console.api.get("/api/user-profile").json()["content"] == "I work nights.\nBe brief."


def test_a_custom_agent_is_made_changed_and_deleted(console):
    console.tolerate("status of 422")
    console.visit("settings/agents")
    console.button("New agent").click()
    console.field("Name").fill("no spaces")
    console.field("Soul").fill("You keep the books.")
    console.page.get_by_role("combobox", name="Model").select_option("thinker")
    console.button("Save").click()
    expect(console.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("name")
    console.check_accessibility()
    console.field("Name").fill("clerk")
    console.button("Save").click()
    console.button("Edit clerk").click()
    console.field("Description").fill("Keeps the books")
    console.button("Save").click()
    expect(row(console, "clerk")).to_contain_text("Keeps the books")
    agent = console.api.get("/api/agents/clerk").json()
    assert (agent["soul"], agent["model"]) == ("You keep the books.", "thinker")
    console.button("Delete clerk").click()
    console.button("Delete").click()
    expect(console.page.get_by_text("There are no custom agents.")).to_be_visible()


def test_a_cron_is_made_paused_and_deleted(console):
    console.visit("settings/crons")
    console.button("New cron").click()
    expect(console.field("Task")).to_be_focused()
    console.field("Task").fill("Count the herd")
    console.field("Schedule").fill("0 0 29 2 *")
    console.button("Save").click()
    expect(row(console, "Count the herd")).to_contain_text("next on Feb 29")
    row(console, "Count the herd").get_by_role("switch").click()
    expect(row(console, "Count the herd")).to_contain_text("paused")
    [cron] = console.post_json("/runs/crons/search")
    assert (cron["schedule"], cron["enabled"], cron["on_run_completed"]) == ("0 0 29 2 *", False, "keep")
    console.button("Delete Count the herd").click()
    console.button("Delete").click()
    expect(console.page.get_by_text("There are no crons.")).to_be_visible()


def test_a_cron_shows_its_last_run_and_is_edited(open_console, server):
    console = open_console(server.url, timezone_id="America/Los_Angeles")
    task = harness.script({"text": "Twelve elk."})
    request = {"assistant_id": harness.AGENT, "input": harness.say(task) | {"title": "Count"}, "timezone": "Asia/Tokyo", "on_run_completed": "keep"}
    cron_id = console.post_json("/runs/crons", schedule="0 9 29 2 *", **request)["cron_id"]
    console.visit("settings/crons")
    expect(row(console, task)).to_contain_text(re.compile(r"next on Feb 29, \d+, 9:00:00\sAM.*no result yet"))

    def edit(label, text):
        console.page.locator(".rows").get_by_role("button", name="Edit").click()
        console.page.get_by_role("textbox", name=label).fill(text)
        console.button("Save").click()
        # A closed dialog loses its role at once, but its element and the "Unsaved changes" badge stay until the redraw.
        expect(console.page.locator("dialog")).to_have_count(0)

    edit("Schedule", "* * * * * *")
    expect(row(console, task)).to_contain_text("Last run")
    edit("Schedule", "0 9 29 2 *")
    edit("Task", "Count again")
    expect(row(console, "Count again").locator(".badge")).to_have_text("Done")
    assert console.api.get(f"/runs/crons/{cron_id}").json()["payload"]["input"] == harness.say("Count again") | {"title": "Count"}
    console.page.get_by_role("link", name="Last run").click()
    expect(console.answers).to_have_text("Twelve elk.")
    console.api.delete(f"/runs/crons/{cron_id}").raise_for_status()


def test_a_skill_is_installed_edited_and_deleted(console):
    page = console.page
    console.visit("settings/skills")
    page.get_by_role("button", name="Install").click()
    page.get_by_label("Skill file").set_input_files({"name": "a.skill", "mimeType": "application/zip", "buffer": zipped({"SKILL.md": skill_file("origami")})})
    page.get_by_role("dialog").get_by_role("button", name="Install").click()
    page.get_by_role("button", name="Edit origami").click()
    page.get_by_label("SKILL.md").fill(skill_file("origami", "Folds boats"))
    page.get_by_role("button", name="Save").click()
    row(console, "Folds boats").get_by_role("button", name="Delete origami").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(row(console, "origami")).to_have_count(0)


def test_a_fact_is_added_edited_and_deleted(console):
    page, dialog = console.page, console.page.get_by_role("dialog")
    console.visit("settings/memory")
    for opener, text in [(page.get_by_role("button", name="Add a fact"), "Keeps bees"), (row(console, "Keeps bees").get_by_label("Edit fact"), "Keeps wasps")]:
        opener.click()
        dialog.get_by_role("textbox").fill(text)
        dialog.get_by_role("button", name="Save").click()
    row(console, "Keeps wasps").get_by_label("Delete fact").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(row(console, "Keeps")).to_have_count(0)
    assert [fact["content"] for fact in console.api.get("/api/memory").json()["facts"]] == ["Prefers metric units"]
