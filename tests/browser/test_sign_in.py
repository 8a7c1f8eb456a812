"""Signing in to the console with a password, and through an OpenID provider."""

import re

from playwright.sync_api import expect

from auth.accountkit import PASSWORD, SIGN_IN, OpenIdProvider
from consolekit import present, server_with, write


def submit(console, button, password):
    console.field("E-mail").fill("admin@example.com")
    console.field("Password").fill(password)
    console.button(button).click()


def test_the_first_admin_is_made_works_and_changes_the_password(open_console, tmp_path, model_url):
    with server_with(tmp_path, model_url, "auth: {accounts: {}}") as server:
        console = open_console(server.url)
        console.tolerate("status of 401|net::ERR_")
        console.visit()
        console.button("Create the first admin").click()
        console.check_accessibility()
        submit(console, "Create", PASSWORD)
        console.page.locator("#file-picker").set_input_files({"name": "given.txt", "mimeType": "text/plain", "buffer": b"given"})
        console.play(write("mine.txt", "for the admin"), present("mine.txt"), {"text": "**Done**"})
        expect(console.answers.locator("strong")).to_have_text("Done")
        console.button("mine.txt").click()
        expect(console.page.locator(".file-body")).to_have_text("for the admin")

        console.visit("settings/account")
        console.button("Change password").click()
        console.field("Current password").fill(PASSWORD)
        console.field("New password").fill("another password")
        console.button("Change").click()
        expect(console.page.get_by_text("Your other browsers are signed out")).to_be_visible()
        console.sign_out()
        submit(console, "Sign in", PASSWORD)
        expect(console.page.get_by_role("alert")).to_contain_text("password is wrong")
        submit(console, "Sign in", "another password")
        expect(console.page.locator(".thread-list li")).to_have_count(1)


def test_single_sign_on_returns_to_the_page_that_was_asked_for(open_console, tmp_path, model_url):
    provider = OpenIdProvider(tmp_path)
    server = server_with(tmp_path, model_url, f"auth: {{jwt: {{issuer: '{provider.url}', client_id: console, display_name: Corp}}}}")
    client = {"client_id": "console", "token_endpoint_auth_method": "none", "redirect_uris": [f"{server.url}{SIGN_IN}/callback/sso"]}
    with provider.serving(client), server:
        console = open_console(server.url)
        console.tolerate(f"status of 401|net::ERR_|{provider.url}")
        # The provider's pages would load a web font.
        console.context.route(re.compile("^https:"), lambda route: route.abort())
        console.visit("settings/account")
        console.button("Continue with Corp").click()
        console.page.locator("[name=login]").fill("erin")
        console.page.locator("[name=password]").fill("any")
        console.button("Sign-in").click()
        console.button("Continue").click()
        expect(console.page.get_by_role("main").get_by_text("erin@corp.example")).to_be_visible()
