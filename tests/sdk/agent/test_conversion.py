"""Uploaded documents get a Markdown copy, and attachments inside a message reach the model."""

import asyncio
import base64
import contextlib
import os
import subprocess
import sys

import httpx
import psutil
import pytest

import harness
from agent.documentkit import SCAN, excel, pdf, powerpoint, word
from agent.support import PNG_BASE64, UPLOADS, eventually, image_urls, of_type, play, read, run, text_of, unique, upload, with_files, write
from harness import script

pytestmark = pytest.mark.beyond

SPRING, AUTUMN = "Elk shed their antlers each spring.", "The bulls bugle through the autumn."


async def contents(gateway, thread_id):
    """{name: bytes} of the thread's uploads."""
    files = (await gateway.get(f"/api/threads/{thread_id}/uploads/list")).json()["files"]
    return {file["filename"]: (await gateway.get(file["artifact_url"])).content for file in files}


async def delete(gateway, thread_id, name):
    (await gateway.delete(f"/api/threads/{thread_id}/uploads/{name}")).raise_for_status()


async def test_each_kind_of_document_becomes_markdown(gateway, thread_id):
    documents = {"a.pdf": pdf(SPRING), "鹿 b.docx": word("麋鹿", SPRING), "c.XLSX": excel(["Kind", "Legs"], ["Elk", 4]), "d.e.pptx": powerpoint("Elk", AUTUMN)}
    expected = {"a.md": SPRING, "鹿 b.md": "# 麋鹿", "c.md": "| Elk | 4 |", "d.e.md": AUTUMN}
    stored = await upload(gateway, thread_id, documents)
    for file, (name, text) in zip(stored, expected.items(), strict=True):
        assert (file["markdown_file"], file["markdown_path"], file["markdown_virtual_path"]) == (name, f"{UPLOADS}/{name}", f"{UPLOADS}/{name}")
        assert text in (await gateway.get(file["markdown_artifact_url"])).text
    assert (await contents(gateway, thread_id)).items() >= documents.items()


async def test_a_scanned_page_costs_only_itself(gateway, thread_id):
    [file] = await upload(gateway, thread_id, {"mixed.pdf": pdf(SPRING, SCAN, AUTUMN)})
    text = (await gateway.get(file["markdown_artifact_url"])).text
    assert text.index(SPRING) < text.index("[Page 2 has no readable text") < text.index(AUTUMN)


async def test_a_failed_conversion_costs_only_the_copy(gateway, thread_id):
    files = {"torn.docx": word("Elk", SPRING)[:500], "empty.xlsx": b"", "scan.pdf": pdf(SCAN), "text.pdf": b"no PDF", "notes.txt": b"plain", "good.pdf": pdf(SPRING)}
    stored = await upload(gateway, thread_id, files)
    assert [file.get("markdown_file", "none") for file in stored] == ["none"] * 5 + ["good.md"]
    kept = await contents(gateway, thread_id)
    assert kept.pop("good.md") and kept == files


async def test_a_copy_never_takes_another_files_name(gateway, thread_id):
    files = {"a.pdf": pdf(SPRING), "a.docx": word("Elk", AUTUMN), "a.md": b"my own notes"}
    first, second, own = await upload(gateway, thread_id, files)
    assert (own["filename"], {first["markdown_file"], second["markdown_file"]}) == ("a.md", {"a_1.md", "a_2.md"})
    kept = await contents(gateway, thread_id)
    assert kept.items() >= files.items() and SPRING.encode() in kept[first["markdown_file"]] and AUTUMN.encode() in kept[second["markdown_file"]]

    [again] = await upload(gateway, thread_id, {"a.pdf": files["a.pdf"]})
    assert again["markdown_file"] == first["markdown_file"] and await contents(gateway, thread_id) == kept


async def test_the_longest_name_twice(gateway, thread_id):
    name = "鹿" * 83 + "ab.pdf"
    stored = [(await upload(gateway, thread_id, {name: pdf(text)}))[0] for text in (SPRING, AUTUMN)]
    assert len({file[key] for file in stored for key in ("filename", "markdown_file")}) == len(await contents(gateway, thread_id)) == 4


async def test_a_copy_goes_with_its_document_unless_it_became_the_users_own(client, gateway, thread_id):
    await upload(gateway, thread_id, {f"{stem}.pdf": pdf(SPRING) for stem in ("plain", "edited", "replaced")})
    assert await play(client, thread_id, write(f"{UPLOADS}/edited.md", "a remark", append=True)) == ["OK"]
    await delete(gateway, thread_id, "replaced.md")
    await upload(gateway, thread_id, {"replaced.md": b"my own notes"})
    for stem in ("plain", "edited", "replaced"):
        await delete(gateway, thread_id, f"{stem}.pdf")
    assert set(await contents(gateway, thread_id)) == {"edited.md", "replaced.md"}


async def test_the_agent_is_told_of_the_copy_and_reads_it(client, gateway, model, thread_id):
    await upload(gateway, thread_id, {"a.md": b"my own notes"})
    files = {"a.pdf": pdf(SPRING)}
    await upload(gateway, thread_id, files)
    text = script(read(f"{UPLOADS}/a_1.md"))
    state = await run(client, thread_id, with_files(text, files))
    told = text_of(model.agent_requests(text)[0]["messages"][-1])
    assert f"Path: {UPLOADS}/a.pdf\n  Its text, as Markdown: {UPLOADS}/a_1.md\n" in told
    assert "- a.md (" in told and "- a_1.md (" not in told
    assert SPRING in text_of(of_type(state, "tool")[0])


@pytest.mark.parametrize(("setting", "warns"), [("auto_convert_documents: false", False), ("conversion_timeout: 0.000001", True)])
async def test_conversion_can_be_turned_off_and_has_a_deadline(tmp_path, model_url, setting, warns):
    config = tmp_path / "config.yaml"
    config.write_text(f"uploads: {{{setting}}}")
    files = {"a.pdf": pdf(*[SPRING] * 500)}
    with harness.antler(tmp_path, model_url, config=config) as server:
        async with httpx.AsyncClient(base_url=server.url, timeout=30) as gateway:
            [file] = await upload(gateway, "thread", files)
            assert "markdown_file" not in file and await contents(gateway, "thread") == files
        assert ("did not end within" in server.log.read_text()) == warns

        async def no_child_runs():
            return not psutil.Process(server.child.pid).children()

        await eventually(no_child_runs)


async def test_the_child_has_its_memory_for_the_document(tmp_path, model_url):
    async def samples_of_a_conversion():
        """There are none if this process was stalled for as long as the child ran."""
        used = []
        uploading = asyncio.ensure_future(upload(gateway, unique("thread"), {"a.pdf": pdf(*[SPRING] * 500)}))
        while not uploading.done():
            with contextlib.suppress(psutil.NoSuchProcess):
                used += [child.memory_info().data for child in psutil.Process(server.child.pid).children() if "convert" in child.cmdline()]
            await asyncio.wait([uploading], timeout=0.005)
        assert "markdown_file" in uploading.result()[0]
        return used

    with harness.antler(tmp_path, model_url) as server:
        async with httpx.AsyncClient(base_url=server.url, timeout=120) as gateway:
            assert max(await eventually(samples_of_a_conversion)) < 256 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows another process's limits")
async def test_the_child_limits_itself_before_it_reads():
    with psutil.Popen([os.environ["ANTLER_BIN"], "convert"], env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:

        async def it_can_open_nothing():
            return child.rlimit(psutil.RLIMIT_NOFILE) == (0, 0)

        await eventually(it_can_open_nothing)
        assert child.rlimit(psutil.RLIMIT_DATA) == (1 << 30, 1 << 30)
        assert SPRING.encode() in child.communicate(b"\n" + pdf(SPRING))[0]


async def test_image_and_file_blocks_reach_a_vision_model(client, model, thread_id):
    document, text = base64.b64encode(pdf(SPRING)).decode(), script({"text": "seen"})
    blocks = [
        {"type": "text", "text": text},
        {"type": "image", "mimeType": "image/png", "data": PNG_BASE64},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG_BASE64}"}},
        {"type": "file", "mimeType": "application/pdf", "data": document, "metadata": {"filename": "a.pdf"}},
    ]
    state = await run(client, thread_id, {"type": "human", "content": blocks}, model_name="seer")
    [request] = model.agent_requests(text)
    assert image_urls(request) == [f"data:image/png;base64,{PNG_BASE64}"] * 2
    assert {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{document}"}} in request["messages"][-1]["content"]
    assert state["messages"][0]["content"] == blocks
