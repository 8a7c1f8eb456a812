"""Helpers for the tests of accounts and single sign-on."""

import json
import subprocess
import uuid

import harness
from auth.authkit import User

SIGN_IN = "/api/v1/auth"
PASSWORD = "correct horse"


class Browser(User):
    """A client that keeps cookies, and repeats the CSRF token in a header as the web apps do."""

    def __init__(self, url):
        super().__init__(url)
        self.event_hooks["request"].append(self.add_csrf_token)

    def add_csrf_token(self, request):
        if token := self.cookies.get("csrf_token"):
            request.headers.setdefault("x-csrf-token", token)

    def sign_in(self, email, password=PASSWORD, headers=None, **form):
        return self.post(f"{SIGN_IN}/login/local", data={"username": email, "password": password} | form, headers=headers)

    def me(self):
        return self.get(f"{SIGN_IN}/me")


def antler_command(server, *arguments, stdin=None):
    """Runs `antler` where `server` runs."""
    return subprocess.run([server.command[0], *arguments], cwd=server.cwd, env=server.env, input=stdin, capture_output=True, text=True, timeout=50)


def add_account(server, *flags, email=None):
    email = email or f"user-{uuid.uuid4().hex[:8]}@example.com"
    added = antler_command(server, "users", "add", email, "--password-stdin", *flags, stdin=f"{PASSWORD}\n")
    assert added.returncode == 0, added.stderr
    return email


def signed_in(server, email, password=PASSWORD):
    browser = Browser(server.url)
    browser.sign_in(email, password).raise_for_status()
    return browser


class OpenIdProvider(harness.Process):
    """The npm package oidc-provider. It has an address before it starts, so that a server can be configured with it."""

    def __init__(self, folder):
        self.port = harness.free_port()
        super().__init__([], self.port, "/.well-known/openid-configuration", folder)

    def serving(self, *clients):
        self.command = ["node", harness.HERE / "js" / "openid-provider.mjs", str(self.port), json.dumps(clients)]
        return self
