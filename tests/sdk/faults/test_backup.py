"""`antler backup` copies a data folder that is in use, and a server started on the copy carries on."""

import os
import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from faultkit import Api, numbered_words, read_until_message
from harness import script

pytestmark = pytest.mark.sqlite


@pytest.fixture
def api(server, model):
    with Api(server.url, model) as client:
        yield client


@pytest.fixture
def elsewhere(tmp_path_factory):
    return tmp_path_factory.mktemp("à part")


def back_up(server, target, **options):
    return subprocess.run([server.command[0], "backup", target], cwd=server.cwd, env=server.env, capture_output=True, text=True, **options)


def test_a_backup_of_a_busy_server_restores(server, api, thread, elsewhere, model):
    api.shell(thread, "mkdir -p a/b; echo 'echo restored' > 'a/b/my é.sh'; chmod +x a/b/*; ln -s 'a/b/my é.sh' link")
    said, live, text = api.contents(thread), api.new_thread(), script({"tokens": 30, "gap_ms": 100})
    created, done = [], threading.Event()

    def keep_writing():
        while not done.is_set():
            created.append(api.new_thread())

    with ThreadPoolExecutor(1) as pool, api.streaming(live, text) as (run, events):
        writing = pool.submit(keep_writing)
        read_until_message(events, "w2")
        acknowledged, result = list(created), back_up(server, elsewhere / ".deer-flow")
        done.set()
        writing.result()
    assert result.returncode == 0, result.stderr
    assert [path.name for path in (elsewhere / ".deer-flow").glob("antler.db*")] == ["antler.db"]
    server.stop()

    with harness.antler(elsewhere, model.url) as restored, Api(restored.url, model) as copy:
        assert copy.contents(thread) == said
        assert copy.shell(thread, "test -L link && ./link") == "restored"
        assert copy.ok("POST", "/threads/count", {}) >= len(acknowledged) + 2
        assert all(copy.get(f"/threads/{one}").is_success for one in acknowledged)
        assert copy.outcome(live, run) == "success"
        assert copy.contents(live) == [text, numbered_words(30)]


def test_links_are_not_followed_and_pipes_are_left_out(server, elsewhere):
    home, outside = server.cwd / ".deer-flow", server.cwd / "outside"
    outside.mkdir()
    (outside / "secret").write_text("secret")
    (home / "folder").symlink_to(outside)
    (home / "file").symlink_to(outside / "secret")
    os.mkfifo(home / "pipe")

    assert back_up(server, elsewhere / "copy").returncode == 0

    assert [(elsewhere / "copy" / name).readlink() for name in ("folder", "file")] == [outside, outside / "secret"]
    assert not (elsewhere / "copy/pipe").exists()
    assert (elsewhere / "copy").stat().st_mode & 0o777 == 0o700


def test_a_place_that_is_taken_or_unfit_is_refused(server, elsewhere):
    (elsewhere / "file").write_text("mine")
    (elsewhere / "folder").mkdir()
    (elsewhere / "link").symlink_to("nothing")
    taken = [(elsewhere / name, "exists already") for name in ("file", "folder", "link")]

    for target, cause in [*taken, (".deer-flow/copy", "inside the data folder"), (elsewhere / "no/parent", "No such file")]:
        result = back_up(server, target)
        assert result.returncode == 1 and cause in result.stderr, result.stderr
    assert sorted(os.listdir(elsewhere)) == ["file", "folder", "link"] and (elsewhere / "file").read_text() == "mine"


@pytest.mark.parametrize("room, cause", [(40_000, "the database could not be copied"), (1_000_000, "big.bin could not be copied")])
def test_a_backup_that_fails_leaves_nothing(server, elsewhere, room, cause):
    (server.cwd / ".deer-flow/big.bin").write_bytes(bytes(2_000_000))

    result = back_up(server, elsewhere / "copy", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))

    assert result.returncode == 1 and cause in result.stderr, result.stderr
    assert os.listdir(elsewhere) == []


def test_a_folder_without_data_is_not_backed_up(tmp_path, model_url):
    result = back_up(harness.antler(tmp_path, model_url), "copy")

    assert result.returncode == 1 and "there is no database" in result.stderr
    assert os.listdir(tmp_path) == []
