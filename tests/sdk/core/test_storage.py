"""What a thread costs on disk, and what is left when it is gone."""

import base64
import random
import sqlite3
import uuid
from contextlib import closing

import httpx
import pytest
from langgraph_sdk import get_sync_client

import harness
from harness import AGENT, bash, call, say, script

WEB_APP = {"stream_mode": ["values", "messages-tuple", "updates", "custom", "events"], "stream_resumable": True}


@pytest.fixture
def server(tmp_path, model_url):
    with harness.antler(tmp_path, model_url) as process:
        yield process


@pytest.fixture
def client(server):
    with get_sync_client(url=server.url, api_key=None) as sdk:
        yield sdk


def query(server, sql):
    with closing(sqlite3.connect(server.cwd / ".deer-flow/antler.db")) as database:
        return database.execute(sql).fetchall()


def web_turn(client, thread_id, text, **options):
    """A turn with the options that DeerFlow's web app sends."""
    run = client.runs.create(thread_id, AGENT, input=say(text), **WEB_APP, **options)
    return client.runs.join(thread_id, run["run_id"])


def disk(server):
    [(size,)] = query(server, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    return size


@pytest.mark.sqlite
def test_a_web_apps_thread_grows_with_what_is_said_not_with_its_square(server, client):
    thread_id, noise, sizes = client.threads.create()["thread_id"], random.Random(1), [disk(server)]
    for _ in range(2):
        for _ in range(25):
            web_turn(client, thread_id, script({"text": "noted"}, note=noise.randbytes(2000).hex()))
        sizes.append(disk(server))

    first_half, second_half = sizes[1] - sizes[0], sizes[2] - sizes[1]
    assert second_half < 1.2 * first_half
    assert second_half < 25 * 24_000


@pytest.mark.sqlite
def test_a_viewed_image_is_stored_once(server, client):
    thread_id = client.threads.create()["thread_id"]
    image = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(1_000_000)
    httpx.post(f"{server.url}/api/threads/{thread_id}/uploads", files={"files": ("big.png", image)}).raise_for_status()
    look = call("view_image", image_path="/mnt/user-data/uploads/big.png")
    steps = [call("ls", path=f"/mnt/user-data/workspace/{n}") for n in range(5)]
    before = disk(server)

    values = web_turn(client, thread_id, script(look, *steps, look), context={"model_name": "seer"})

    assert base64.b64decode(values["viewed_images"]["/mnt/user-data/uploads/big.png"]["base64"]) == image
    assert disk(server) - before < 1.6 * len(image)


@pytest.mark.sqlite
def test_deleting_a_thread_removes_its_rows_and_files_and_returns_the_space(server, client):
    before = disk(server)
    thread_id = client.threads.create()["thread_id"]
    web_turn(client, thread_id, script(bash("echo hi > a.txt"), note="x" * 500_000))
    folder = server.cwd / ".deer-flow/threads" / thread_id
    assert folder.exists() and disk(server) > before + 500_000

    client.threads.delete(thread_id)

    assert not folder.exists()
    assert [query(server, f"SELECT count(*) FROM {table}") for table in ("threads", "runs", "checkpoints", "event_batches", "step_journal")] == [[(0,)]] * 5
    assert disk(server) == before


def test_deleting_a_thread_that_was_never_made_removes_its_uploads(server):
    thread_id = str(uuid.uuid4())
    httpx.post(f"{server.url}/api/threads/{thread_id}/uploads", files={"files": ("a.txt", b"a")}).raise_for_status()

    assert httpx.delete(f"{server.url}/threads/{thread_id}").status_code == 404
    assert list((server.cwd / ".deer-flow/threads").iterdir()) == []


def test_only_the_servers_user_can_enter_a_new_data_folder(server):
    assert (server.cwd / ".deer-flow").stat().st_mode & 0o077 == 0


def test_a_stateless_run_leaves_no_files(server, client):
    client.runs.wait(None, AGENT, input=say(script(bash("echo hi > a.txt"))))

    assert list((server.cwd / ".deer-flow/threads").iterdir()) == []


def test_a_copy_has_the_files_too_and_a_pruned_thread_can_still_be_forked(client):
    source = client.threads.create()["thread_id"]
    client.runs.wait(source, AGENT, input=say(script(bash("echo kept > a.txt"))))
    copy = client.threads.copy(source)["thread_id"]
    client.threads.delete(source)
    client.threads.prune([copy], strategy="keep_latest")
    [only] = client.threads.get_history(copy)
    client.runs.wait(copy, AGENT, input=say(script({"text": "abandoned"})))

    values = client.runs.wait(copy, AGENT, input=say(script(bash("cat a.txt"))), checkpoint=only["checkpoint"])

    assert [message["content"] for message in values["messages"] if message["type"] == "tool"] == ["(no output)", "kept\n"]
    assert "abandoned" not in [message["content"] for message in values["messages"]]
