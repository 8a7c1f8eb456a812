"""Chromium, a server on the scripted model, and a console in a fresh browser profile for each test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import harness
from consolekit import Console, server_with

# Only a failing test waits this long.
TIMEOUT_MS = 30_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "The console's tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"], env=harness.INHERITED)


@pytest.fixture(scope="session")
def model_url(tmp_path_factory):
    with harness.scripted_model(tmp_path_factory.mktemp("model")) as model:
        yield model.url


@pytest.fixture(scope="session")
def server(tmp_path_factory, model_url):
    with server_with(tmp_path_factory.mktemp("server"), model_url) as running:
        yield running


@pytest.fixture
def open_console(browser):
    """Opens a console on any server. The test fails if the browser logs an error that it has not declared, or calls another host."""
    consoles = []

    def open_at(url, **options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"} | options)
        context.set_default_timeout(TIMEOUT_MS)
        consoles.append(Console(context, url))
        return consoles[-1]

    yield open_at
    errors = [error for console in consoles for error in console.close()]
    assert errors == []


@pytest.fixture
def console(open_console, server):
    return open_console(server.url)
