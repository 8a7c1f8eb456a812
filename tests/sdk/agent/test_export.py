"""Exporting a thread."""

import io
import json
import random
import zipfile

from agent.support import OUTPUTS, play, run, upload, with_files
from harness import bash, script


async def test_markdown_has_what_was_said_and_no_tool_result(client, gateway, thread_id):
    text = script(bash("echo tool-output-$((6*7))"), {"text": "It is **done**."}, note="Count")
    state = await run(client, thread_id, with_files(text, {"a.csv": b"1"}))

    response = await gateway.get(f"/api/threads/{thread_id}/export")

    assert response.text == f"# {state['title']}\n\n## User\n\n{text}\n\n*Attached:* `a.csv`\n\n## Assistant\n\n*Used:* `bash`\n\nIt is **done**.\n"
    assert response.headers["content-disposition"] == f'attachment; filename="thread-{thread_id}.md"'


async def test_the_archive_has_every_file_and_names_what_it_leaves_out(client, gateway, thread_id):
    noise = random.Random(1).randbytes(2_500_000)
    await upload(gateway, thread_id, {"鹿 1.bin": noise})
    await play(client, thread_id, bash("cd ..; mkdir workspace/build; echo hi > workspace/build/run.log; touch outputs/empty; mkfifo outputs/pipe; ln -s /etc/hostname outputs/link"))

    response = await gateway.get(f"/api/threads/{thread_id}/export", params={"format": "zip"})

    archive = zipfile.ZipFile(io.BytesIO(response.content))
    files = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(files.pop("thread.json"))["values"] == (await client.threads.get(thread_id))["values"]
    assert files.pop("conversation.md") == (await gateway.get(f"/api/threads/{thread_id}/export")).content
    assert [line.split()[0] for line in files.pop("left-out.txt").decode().splitlines()] == [f"{OUTPUTS}/link", f"{OUTPUTS}/pipe"]
    assert files == {"files/uploads/鹿 1.bin": noise, "files/workspace/build/run.log": b"hi\n", "files/outputs/empty": b""}


async def test_a_folder_named_like_the_threads_own_keeps_its_place_in_the_archive(client, gateway, thread_id):
    await play(client, thread_id, bash("cd ..; mkdir -p mnt/user-data/outputs; echo new > outputs/a; echo old > mnt/user-data/outputs/a"))

    response = await gateway.get(f"/api/threads/{thread_id}/export", params={"format": "zip"})

    archive = zipfile.ZipFile(io.BytesIO(response.content))
    assert [archive.read(name) for name in ("files/outputs/a", "files/mnt/user-data/outputs/a")] == [b"new\n", b"old\n"]
