"""Writes a small installation in the format of DeerFlow's August 2026 version, with LangGraph's own serialiser."""

import json
import sqlite3
import uuid

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

TIME = "2026-08-01 09:30:00.250000"
# bcrypt at its lowest cost, of "a pässword of old": as DeerFlow's second format digests it, and as its first does not.
PASSWORD = "a pässword of old"
HASHES = ["$dfv2$$2b$04$CoV4.GUBBLxztvD4hRwkWu35RSlD0BQo/74DBHF7X32C3p4Lo7YUC", "$2b$04$JInFu3z.Mm98OLgPCB8ZDeVwCZxIOfDLGONVbea6ZCgdWvS7ZSGk6"]
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE users (id, email, password_hash, system_role, created_at, oauth_id, needs_setup BOOLEAN);
CREATE TABLE threads_meta (thread_id, user_id, display_name, metadata_json, created_at, updated_at);
CREATE TABLE checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint);
CREATE TABLE writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel, type, value);
CREATE TABLE agents (user_id, name, config, soul);
CREATE TABLE scheduled_tasks (title);
"""


class Installation:
    def __init__(self, folder):
        self.folder = folder
        (folder / "data").mkdir(parents=True)
        self.database = sqlite3.connect(folder / "data/deerflow.db", isolation_level=None)
        self.database.executescript(SCHEMA)
        self.checkpoints = 0

    def insert(self, table, *cells):
        self.database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(cells))})", cells)

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def user(self, email, password_hash, role="user", subject=None):
        user_id = str(uuid.uuid4())
        self.insert("users", user_id, email, password_hash, role, TIME, subject, False)
        return user_id

    def thread(self, user_id, title, thread_id=None):
        thread_id = thread_id or str(uuid.uuid4())
        self.insert("threads_meta", thread_id, user_id, title, json.dumps({"pinned": True}), TIME, TIME)
        return thread_id

    def checkpoint(self, thread_id, parent, writes=None, **values):
        """`writes` are the messages since `parent`, which is all that `checkpoint_channel_mode: delta` stores."""
        self.checkpoints += 1
        checkpoint_id, serialise = f"{self.checkpoints:08}", JsonPlusSerializer().dumps_typed
        self.insert("checkpoints", thread_id, "", checkpoint_id, parent, *serialise({"channel_values": values}))
        if writes:
            self.insert("writes", thread_id, "", parent, "task", 0, "messages", *serialise(writes))
        return checkpoint_id

    def fact(self, user_id, agent, fact_id, content):
        header = f"id: {fact_id}\ncategory: context\nconfidence: 0.9\ncreatedAt: '2026-08-01T09:30:00Z'\nsource:\n  type: manual\n  threadId: null"
        self.write(f"users/{user_id}/agents/{agent}/facts/00/{fact_id}.md", f"---\n{header}\n---\n\n# A title\n\n{content}\n")

    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
