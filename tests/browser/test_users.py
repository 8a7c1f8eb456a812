"""What an admin and an ordinary user see in the settings."""

import json

import pytest
from playwright.sync_api import expect

from auth.accountkit import PASSWORD, add_account
from consolekit import server_with

AUTH = """auth:
  accounts: {}
  quotas: {max_tokens_per_day: 500000, max_disk_bytes: 2000000, users: {ann@example.com: {max_live_runs: 2}}}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    home = tmp_path_factory.mktemp("users")
    (home / "skills/custom/tracking").mkdir(parents=True)
    (home / "skills/custom/tracking/SKILL.md").write_text("---\nname: tracking\ndescription: Reads hoofprints\n---\nLook down.")
    with server_with(home, model_url, AUTH) as running:
        add_account(running, "--admin", email="boss@example.com")
        yield running


def sign_in(console, email, password=PASSWORD):
    console.tolerate("status of 401|net::ERR_")
    console.field("E-mail").fill(email)
    console.field("Password").fill(password)
    console.button("Sign in").click()
    expect(console.page.locator(".signed-in")).to_contain_text(f"Signed in as {email}")


def tabs(console):
    return console.page.get_by_role("navigation", name="Settings").get_by_role("link")


def test_an_admin_adds_a_user_who_sees_only_their_own_settings(open_console, server):
    admin, user = open_console(server.url), open_console(server.url)
    admin.visit("settings/users")
    sign_in(admin, "boss@example.com")
    admin.button("Add a user").click()
    admin.field("E-mail").fill("ann@example.com")
    admin.button("Add").click()
    password = admin.page.locator(".issued-password pre").inner_text()
    quotas = admin.page.get_by_role("region", name="Quotas")
    expect(quotas.get_by_role("row").last.get_by_role("cell")).to_have_text(["ann@example.com", "2", "500,000", "No limit", "2.0 MB"])
    admin.check_accessibility()

    user.visit()
    sign_in(user, "ann@example.com", password)
    user.play({"text": "Counted."})
    user.wait_until_finished()
    user.link("Settings").click()
    expect(tabs(user)).to_have_text(["Skills", "Memory", "Agents", "Crons", "Usage", "Account"])
    expect(user.page.get_by_role("switch", name="tracking")).to_be_disabled()
    expect(user.button("Edit tracking")).to_have_count(0)
    user.link("Usage").click()
    expect(user.page.get_by_role("region", name="By model")).to_contain_text("EUR")
    assert float(user.page.get_by_role("progressbar", name="Tokens today").get_attribute("value")) > 0
    user.check_accessibility()

    admin.link("Usage").click()
    expect(admin.page.get_by_role("region", name="By user")).to_contain_text("ann@example.com")
    admin.link("Users").click()
    admin.page.get_by_role("switch", name="ann@example.com may sign in").click()
    expect(user.field("Password")).to_be_visible()


def test_an_admin_adds_and_deletes_an_mcp_server(console):
    console.visit("settings/mcp")
    sign_in(console, "boss@example.com")
    console.button("Add a server").click()
    console.field("Name").fill("notes")
    console.page.get_by_role("textbox", name="Entry").fill(json.dumps({"command": "/no/such/program"}))
    console.button("Save").click()
    expect(console.page.locator(".rows")).to_contain_text("No such file")
    console.button("Delete notes").click()
    console.button("Delete").click()
    expect(console.page.get_by_text("There are no servers.")).to_be_visible()


def test_a_poll_during_a_change_of_password_does_not_sign_out(console, server):
    held = []
    console.page.route("**/change-password", lambda route: held.append(route))
    console.visit("settings/account")
    sign_in(console, add_account(server))
    console.button("Change password").click()
    console.field("Current password").fill(PASSWORD)
    console.field("New password").fill("another password")
    with console.page.expect_request("**/change-password") as sent:
        console.button("Change").click()
    # The server gets the request from elsewhere, so that the browser has the new cookies only after a poll has failed.
    headers = {name: value for name, value in sent.value.all_headers().items() if name in ("cookie", "x-csrf-token")}
    with console.page.expect_response(lambda response: response.status == 401):
        changed = console.api.post(sent.value.url, json=sent.value.post_data_json, headers=headers)
    console.context.add_cookies([{"name": name, "value": value, "url": server.url} for name, value in changed.cookies.items()])
    held[0].fulfill(json=changed.json())
    expect(console.page.get_by_text("Your other browsers are signed out")).to_be_visible()


def test_signing_out_forgets_the_users_choices(console):
    console.visit()
    sign_in(console, "boss@example.com")
    console.field("Model").select_option("Thinker")
    console.page.reload()
    expect(console.field("Model")).to_have_value("thinker")
    console.sign_out()
    sign_in(console, "boss@example.com")
    expect(console.field("Model")).to_have_value("plain")


def test_a_draft_outlasts_a_session_only_for_its_user(console, server):
    console.visit()
    sign_in(console, "boss@example.com")
    console.field("Message").fill("Half a thought")
    for email, draft in [("boss@example.com", "Half a thought"), (add_account(server), "")]:
        console.context.clear_cookies()
        sign_in(console, email)
        expect(console.field("Message")).to_have_value(draft)
