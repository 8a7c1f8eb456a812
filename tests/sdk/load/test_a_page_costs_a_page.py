"""Searches and streams cost CPU, memory and disk in proportion to what they hold."""

import base64
import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from harness import call, script
from loadkit import SUBAGENTS, finish, new_thread, peak_mb, post, subagent, turn

pytestmark = pytest.mark.timeout(180)


def events(text):
    """The name, data and id of each event of a resumable stream."""
    frames = [dict(line.split(": ", 1) for line in frame.splitlines()) for frame in text.split("\n\n") if frame.startswith("event")]
    return [(frame["event"], json.loads(frame["data"]), frame["id"]) for frame in frames]


def test_a_fast_reply_in_the_messages_mode_takes_little_memory(serve, connect):
    """A run's events take a bounded amount of memory, however fast the provider sends a 47 KB reply."""
    server = serve()
    api, before = connect(server), peak_mb(server)
    assert finish(api, new_thread(api), turn(script({"tokens": 8000}), stream_mode=["messages"])) == "success"
    assert peak_mb(server) - before < 100


def test_a_page_of_the_store_costs_the_same_however_many_items_follow(serve, connect):
    """The newest of 4,000 items is found with little more CPU time than the newest of 40."""
    server = serve()
    api, process = connect(server), psutil.Process(server.child.pid)
    items = [{"namespace": [name], "key": str(n), "value": {"n": n}} for name, count in (("few", 40), ("many", 4000)) for n in range(count)]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda item: api.put("/store/items", json=item).is_success, items))

    def cpu_seconds(name):
        before = sum(process.cpu_times()[:2])
        for _ in range(60):
            assert len(post(api, "/store/items/search", {"namespace_prefix": [name], "limit": 1})["items"]) == 1
        return sum(process.cpu_times()[:2]) - before

    few, many = cpu_seconds("few"), cpu_seconds("many")
    assert many < 4 * few + 0.1


@pytest.mark.sqlite
def test_a_subagents_stored_stream_grows_with_its_steps(serve, connect):
    """Forty steps of a subagent, with `values` stored, take under twenty times the size of their results."""
    server = serve()
    api = connect(server)
    thread, text = new_thread(api), b"\n".join(base64.b64encode(os.urandom(3000)) for _ in range(40))
    assert api.post(f"/api/threads/{thread}/uploads", files={"files": ("a.txt", text)}).is_success
    steps = [call("read_file", description="test", path="/mnt/user-data/uploads/a.txt", start_line=n, end_line=n) for n in range(1, 41)]
    options = {"context": SUBAGENTS | {"stream_subagents": True}, "stream_mode": ["values"], "stream_resumable": True}
    assert finish(api, thread, turn(script(subagent(*steps)), **options)) == "success"
    with closing(sqlite3.connect(server.cwd / ".deer-flow/antler.db")) as database:
        [(stored,)] = database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    assert stored < 20 * len(text)


def test_partial_replies_and_subagent_states_replay_as_they_were_streamed(serve, connect):
    api = connect(serve())
    thread = new_thread(api)
    steps = [call("ls", description="é", path=f"/mnt/user-data/{n}") | {"reasoning": "so it goes", "text": "déjà vu", "wait_ms": 20} for n in range(12)]
    options = {"context": SUBAGENTS | {"stream_subagents": True}, "stream_mode": ["values", "messages"], "stream_resumable": True}
    live = events(api.post(f"/threads/{thread}/runs/stream", json=turn(script(subagent(*steps)), **options)).text)
    assert sum(name.startswith("values|") for name, _, _ in live) > 24
    assert any(name.startswith("messages/partial|") and data[0]["content"].strip() == "déjà" for name, data, _ in live)

    for seen in (0, len(live) // 2, len(live) * 4 // 5):
        replay = api.get(f"/threads/{thread}/runs/{live[0][1]['run_id']}/stream", headers={"Last-Event-ID": live[seen][2]})
        assert events(replay.text) == live[seen + 1 :]


def test_a_search_by_values_pages_past_threads_that_only_once_matched(serve, connect):
    api = connect(serve())

    def titled(*titles):
        return new_thread(api, supersteps=[{"updates": [{"values": {"title": title}, "as_node": "model"}]} for title in titles])

    wanted = 'tides "é"'
    matching = [titled("draft", wanted) for _ in range(3)]
    for _ in range(10):
        titled(wanted, "renamed")
        titled("other")

    found = post(api, "/threads/search", {"values": {"title": wanted}, "sort_by": "created_at", "sort_order": "desc", "offset": 1, "limit": 1})
    assert [thread["thread_id"] for thread in found] == [matching[1]]
    assert post(api, "/threads/count", {"values": {"title": wanted}}) == 3
