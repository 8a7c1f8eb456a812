"""Helpers for the authentication tests: a server with API keys, and clients for its users."""

import httpx

import harness
from harness import AGENT, say

KEYS = {"alice": "key-of-alice", "bob": "key-of-bob", "ops": "key-of-ops", "oncall": "key-of-oncall"}
AUTH = """
auth:
  api_keys:
    - {key: $ALICE_KEY, user: alice}
    - {key: $BOB_KEY, user: "Bob/../ü"}
    - {key: $OPS_KEY, user: ops, admin: true}
    - {key: $ONCALL_KEY, user: oncall, admin: true}
"""
MEMORY = "memory: {enabled: true, model_name: seer, debounce_seconds: 1}\n"


def write_config(home, *sections):
    """Writes the suite's configuration, with its last section (`memory`) replaced by `sections`."""
    path = home / "config.yaml"
    path.write_text(harness.CONFIG.read_text().split("\nmemory:")[0] + "\n" + "".join(sections))
    return path


def server_with(home, model_url, *sections):
    keys = {f"{user.upper()}_KEY": key for user, key in KEYS.items()}
    return harness.antler(home, model_url, write_config(home, *sections), keys)


class User(httpx.Client):
    def __init__(self, url, key=None):
        super().__init__(base_url=url, headers={"x-api-key": key} if key else {}, timeout=30)

    def post_json(self, path, **body):
        return self.post(path, json=body).raise_for_status().json()

    def new_thread(self):
        return self.post_json("/threads")["thread_id"]

    def turn(self, thread_id, text, **options):
        return self.post_json(f"/threads/{thread_id}/runs/wait", assistant_id=AGENT, input=say(text), **options)

    def upload(self, thread_id, name, content):
        self.post(f"/api/threads/{thread_id}/uploads", files={"files": (name, content)}).raise_for_status()
