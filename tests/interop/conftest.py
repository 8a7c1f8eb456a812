"""Starts Antler in front of servers that this project did not write."""

import json
import os
from contextlib import ExitStack

import pytest
from langgraph_sdk import get_sync_client

import harness


def pytest_configure():
    os.environ["ANTLER_BIN"] = os.path.abspath(os.environ.get("ANTLER_BIN", "target/debug/antler"))


@pytest.fixture
def connect(tmp_path):
    """Starts Antler with these models and `bash` as its one configured tool, and returns the official SDK's client."""

    def start(*models):
        config = {"models": models, "tools": [{"name": "bash", "group": "bash", "use": "deerflow.sandbox.tools:bash_tool"}]}
        config |= {section: {"enabled": False} for section in ("title", "memory", "summarization")}
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        server = stack.enter_context(harness.antler(tmp_path, "http://unused.invalid", config=tmp_path / "config.yaml"))
        return stack.enter_context(get_sync_client(url=server.url, api_key=None, timeout=280))

    with ExitStack() as stack:
        yield start
