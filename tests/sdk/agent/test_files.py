"""A thread's files as users meet them: through the tools, the shell, uploads and downloads."""

import fcntl
import os
import signal
import tempfile
import uuid
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from langgraph_sdk import get_client

import harness
from agent.support import OUTPUTS, UPLOADS, WORKSPACE, eventually, first_request, is_error, ls, new_thread, play, read, replace, together, upload, write, zipped
from harness import AGENT, bash, call, say, script

NOTE = f"{WORKSPACE}/note.txt"
LIMITS = """
uploads: {max_files: 3, max_file_size: 1000, max_total_size: 1500}
sandbox:
  read_file_output_max_chars: 20
  ls_output_max_chars: 100
  environment: {GIVEN: a value}
"""


def artifact(thread_id, path):
    return f"/api/threads/{thread_id}/artifacts{path}"


async def stored_names(gateway, thread_id):
    return [file["filename"] for file in (await gateway.get(f"/api/threads/{thread_id}/uploads/list")).json()["files"]]


@pytest.fixture(scope="module")
def strict(tmp_path_factory, model_url):
    """A server with low limits, and a secret in its environment."""
    home = tmp_path_factory.mktemp("strict")
    config = home / "config.yaml"
    config.write_text(harness.CONFIG.read_text().split("tool_groups:")[0] + LIMITS)
    with harness.antler(home, model_url, config=config, env={"HARMLESS_NAME": "canary"}) as server:
        yield server


@pytest.fixture
async def strict_client(strict):
    async with get_client(url=strict.url, api_key=None) as sdk:
        yield sdk


@pytest.fixture
async def strict_gateway(strict):
    async with httpx.AsyncClient(base_url=strict.url, timeout=30) as raw:
        yield raw


# The shell


async def test_a_script_opens_an_upload_by_its_virtual_path(client, gateway, thread_id):
    await upload(gateway, thread_id, {"données 1.csv": b"1,2\n"})
    source = f"cat '{UPLOADS}/données 1.csv'; echo https://example.com/a/b /mnt/user-data-x\n"
    _, ran, kept = await play(client, thread_id, write(NOTE, source), bash(f"bash {NOTE}"), read(NOTE))
    assert (ran, kept) == ("1,2\nhttps://example.com/a/b /mnt/user-data-x\n", source)


async def test_background_jobs_and_reading_input_do_not_hold_the_turn(client, thread_id):
    started, read_input = await play(client, thread_id, bash("sleep 999 & echo started"), bash("cat"))
    assert started.startswith("started\n[The processes that this command left running were killed.") and read_input == "(no output)"


async def test_a_careless_chmod_can_be_undone(client, thread_id):
    *_, after = await play(client, thread_id, write(NOTE, "kept"), bash("chmod -R 644 /mnt/user-data"), bash("chmod -R u+X /mnt/user-data"), bash("cat note.txt"))
    assert after == "kept"


async def test_a_thread_whose_folders_became_links_can_be_copied(client, thread_id):
    await play(client, thread_id, write(NOTE, "kept"), bash(f"rmdir {OUTPUTS}; ln -s workspace {OUTPUTS}"))
    copy = await client.threads.copy(thread_id)
    assert await play(client, copy["thread_id"], read(f"{OUTPUTS}/note.txt")) == ["kept"]


async def test_any_bytes_can_be_printed(client, thread_id):
    raw, wide = await play(client, thread_id, bash(r"printf 'a\0b\377'"), bash("printf x; yes 🦌 | tr -d '\\n' | head -c 400000"))
    assert raw == "a\0b\ufffd"
    head, note, tail = wide.split("\n")
    assert (head, tail) == ("x" + "🦌" * 9999, "🦌" * 10000) and "320004 bytes" in note


async def test_endless_output_stops_at_the_time_limit(tmp_path, model_url):
    # It has its own server, because on a busy machine any command can reach so short a limit.
    config = tmp_path / "config.yaml"
    config.write_text(harness.CONFIG.read_text().split("tool_groups:")[0] + "sandbox: {bash_command_timeout: 2}")
    with harness.antler(tmp_path, model_url, config) as server:
        async with get_client(url=server.url, api_key=None) as client:
            [result] = await play(client, await new_thread(client), bash("yes"))
    assert is_error(result) and "timed out after 2 seconds" in result and len(result) < 21_000


async def test_the_environment_holds_only_what_is_configured(strict_client):
    [result] = await play(strict_client, await new_thread(strict_client), bash("env"))
    assert "GIVEN=a value" in result and "canary" not in result


async def test_the_shell_cannot_reach_the_servers_api(client, thread_id, server_url):
    [result] = await play(client, thread_id, bash(f": > /dev/tcp/127.0.0.1/{httpx.URL(server_url).port} && echo reached"))
    assert result.endswith("Exit Code: 1")


@pytest.mark.parametrize("with_bubblewrap", [True, False])
async def test_a_command_dies_with_the_server(tmp_path, model_url, with_bubblewrap):
    with harness.antler(tmp_path, model_url, env={} if with_bubblewrap else {"PATH": str(tmp_path)}) as server:
        if not with_bubblewrap and "confined by Landlock" not in server.log.read_text():
            pytest.skip("this kernel has no Landlock")
        async with get_client(url=server.url, api_key=None) as client:
            thread_id = await new_thread(client)
            await client.runs.create(thread_id, AGENT, input=say(script(bash("exec 9> held; flock 9; touch ready; sleep 99 & sleep 99"))))
        workspace = tmp_path / ".deer-flow/threads" / thread_id / "user-data/workspace"

        async def started():
            return (workspace / "ready").exists()

        async def released():
            with (workspace / "held").open() as held:
                try:
                    return fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
                except BlockingIOError:
                    return False

        await eventually(started)
        assert not await released()
        server.stop(signal.SIGKILL)
        await eventually(released)


# The file tools


async def test_the_label_comes_first_and_is_optional(client, thread_id, model):
    tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in (await first_request(client, model))["tools"]}
    assert list(tools["write_file"]["properties"]) == ["description", "path", "content", "append"]
    assert tools["write_file"]["required"] == ["path", "content"]
    steps = call("write_file", path=NOTE, content="a\n"), write(NOTE, "b\n", append="true"), read(NOTE, start_line="2")
    assert await play(client, thread_id, *steps) == ["OK", "OK", "b\n"]


async def test_a_write_says_what_it_replaced(client, thread_id):
    first, second = await play(client, thread_id, write(NOTE, "part one"), write(NOTE, "part two"))
    assert first == "OK" and second.startswith("OK") and "replaced the 8 bytes" in second


async def test_empty_and_ambiguous_edits_are_refused(client, thread_id):
    _, empty, ambiguous, after = await play(client, thread_id, write(NOTE, "cat cat"), replace(NOTE, "", "x", replace_all=True), replace(NOTE, "cat", "dog"), read(NOTE))
    assert is_error(empty) and is_error(ambiguous) and "2 times" in ambiguous
    assert after == "cat cat"


async def test_parallel_edits_of_one_file_all_land(client, thread_id):
    edits = together(*(replace(NOTE, letter, letter.upper()) for letter in "abcdefghij"))
    assert await play(client, thread_id, write(NOTE, "abcdefghij"), edits, read(NOTE)) == ["OK"] * 11 + ["ABCDEFGHIJ"]


async def test_a_cut_result_says_how_to_go_on(strict_client):
    steps = bash("seq 101 108 > note.txt; touch a b c d e"), read(NOTE), read(NOTE, start_line=6), ls(WORKSPACE)
    _, first, rest, listing = await play(strict_client, await new_thread(strict_client), *steps)
    assert first.startswith("101\n102\n103\n104\n105\n[") and "start_line=6" in first
    assert rest == "106\n107\n108\n"
    assert listing.splitlines()[:-1] == [f"{WORKSPACE}/{name}" for name in "abc"] and "truncated" in listing


@pytest.fixture
def host_folder():
    """A folder outside `/tmp`, which for the agent is the thread's own."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


async def test_links_to_the_host_and_pipes_are_refused_everywhere(client, gateway, thread_id, host_folder):
    canary, link, pipe = host_folder / "canary.txt", f"{UPLOADS}/link.txt", f"{UPLOADS}/pipe"
    canary.write_text("secret")
    steps = bash(f"ln -s {canary} {link}; ln -s {host_folder} out; mkfifo {pipe}"), read(link), write(link, "x"), replace(link, "secret", "x"), ls(f"{WORKSPACE}/out"), read(pipe)
    _, *results = await play(client, thread_id, *steps)
    assert all(map(is_error, results)) and str(host_folder) not in "".join(results)
    assert [(await gateway.get(artifact(thread_id, path))).status_code for path in (link, pipe)] == [403, 400]
    assert (await gateway.delete(f"/api/threads/{thread_id}/uploads/link.txt")).status_code == 403
    assert [file["filename"] for file in await upload(gateway, thread_id, {"link.txt": b"x"})] == ["link_1.txt"]
    assert canary.read_text() == "secret"


async def test_a_thread_has_folders_only_from_first_write_to_deletion(strict, strict_client):
    thread_id = await new_thread(strict_client)
    folder = strict.cwd / ".deer-flow/threads" / thread_id
    assert await play(strict_client, thread_id, ls(WORKSPACE)) == ["(empty)"]
    assert not folder.exists()
    await play(strict_client, thread_id, bash("mkdir -p a/b; chmod 500 a"))
    assert folder.exists()
    await strict_client.threads.delete(thread_id)
    assert not folder.exists()


# Uploads and downloads


async def test_an_upload_never_replaces_another(gateway):
    thread_id, long = str(uuid.uuid4()), "鹿" * 84 + ".md"
    for name, content, stored in [("a.md", b"1", "a.md"), ("a.md", b"2", "a_1.md"), ("a.md", b"1", "a.md"), (long, b"1", long), (long, b"2", "鹿" * 83 + "_1.md")]:
        [saved] = await upload(gateway, thread_id, {name: content})
        assert (saved["filename"], saved["path"]) == (stored, f"{UPLOADS}/{stored}")
        assert (await gateway.get(saved["artifact_url"])).content == content
    assert len(await stored_names(gateway, thread_id)) == 4


async def test_the_url_of_an_upload_works_whatever_its_name(gateway, thread_id):
    for saved in await upload(gateway, thread_id, dict.fromkeys(["50% #1?.txt", "é ü.txt", "list", "a%20b"], b"x")):
        assert (await gateway.get(saved["artifact_url"])).content == b"x"
        assert (await gateway.delete(f"/api/threads/{thread_id}/uploads/{quote(saved['filename'])}")).status_code == 200
    assert await stored_names(gateway, thread_id) == []


@pytest.mark.parametrize(
    ("sizes", "setting"),
    [([1001], "max_file_size"), ([1, 20_000_000], "max_file_size"), ([800, 800], "max_total_size"), ([1, 1, 1, 1], "max_files")],
)
async def test_a_refused_upload_changes_nothing(strict, strict_gateway, sizes, setting):
    thread_id = str(uuid.uuid4())
    [original] = await upload(strict_gateway, thread_id, {"0.txt": b"o" * 1000})
    response = await strict_gateway.post(f"/api/threads/{thread_id}/uploads", files=[("files", (f"{i}.txt", b"x" * size)) for i, size in enumerate(sizes)])
    assert response.status_code == 413 and setting in response.json()["detail"]
    assert [path.name for path in (strict.cwd / ".deer-flow/threads" / thread_id).rglob("*") if path.is_file()] == ["0.txt"]
    assert (await strict_gateway.get(original["artifact_url"])).content == b"o" * 1000


async def test_malformed_requests_are_told_why(gateway, thread_id):
    url = f"/api/threads/{thread_id}/uploads"
    cut_off = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.txt"\r\n\r\nhalf'
    responses = [
        await gateway.post("/api/threads/a.b/uploads", files={"files": ("a.txt", b"x" * 5_000_000)}),
        await gateway.get(artifact("a.b", NOTE)),
        await gateway.get(artifact(thread_id, f"{WORKSPACE}/a%00b")),
        await gateway.get(artifact(thread_id, "/mnt/skills/SKILL.md")),
        await gateway.post(url, content=cut_off, headers={"content-type": "multipart/form-data; boundary=b"}),
        await gateway.post(url, json={"files": "x" * 5_000_000}),
        await gateway.post(url, files={"other": ("a.txt", b"x")}),
    ]
    assert [response.status_code for response in responses] == [400] * 5 + [422] * 2
    assert all(response.json()["detail"] for response in responses)
    assert await stored_names(gateway, thread_id) == []


async def test_a_large_file_comes_back_whole_or_in_ranges(gateway, thread_id):
    content = os.urandom(40 << 20)
    [saved] = await upload(gateway, thread_id, {"film.mp4": content})
    assert (await gateway.get(saved["artifact_url"])).content == content
    for wanted, expected in [("5-9", content[5:10]), ("-3", content[-3:]), (f"{len(content) - 2}-", content[-2:])]:
        part = await gateway.get(saved["artifact_url"], headers={"range": f"bytes={wanted}"})
        assert (part.status_code, part.content) == (206, expected)
    assert (await gateway.get(saved["artifact_url"], headers={"range": f"bytes={len(content)}-"})).status_code == 416


@pytest.mark.parametrize("name", ["page.html", "page.HTM", "page.xhtml", "image.svg", "feed.xml", "plain"])
async def test_nothing_that_the_agent_writes_runs_on_our_origin(client, gateway, thread_id, name):
    await play(client, thread_id, write(f"{OUTPUTS}/{name}", "<script>document.title = 'ran'</script>"))
    headers = (await gateway.get(artifact(thread_id, f"{OUTPUTS}/{name}"))).headers
    assert headers["content-security-policy"].split(";")[0] == "sandbox"
    assert headers["x-content-type-options"] == "nosniff"


async def test_a_skill_archive_is_previewed_within_limits(gateway, thread_id):
    archives = {
        "top.skill": zipped({"deep/SKILL.md": "no", "SKILL.md": "yes"}),
        "mac.skill": zipped({"__MACOSX/SKILL.md": "no", "a/SKILL.md": "yes"}),
        "empty.skill": zipped({"a/NOT-SKILL.md": "no"}),
        "broken.skill": b"not a zip",
        "bomb.skill": zipped({"SKILL.md": "x" * (20 << 20)}),
    }
    await upload(gateway, thread_id, archives)
    responses = [await gateway.get(artifact(thread_id, f"{UPLOADS}/{name}/SKILL.md")) for name in archives]
    assert [response.status_code for response in responses] == [200, 200, 404, 400, 413]
    assert {(response.text, response.headers["cache-control"]) for response in responses[:2]} == {("yes", "private, max-age=300")}
