"""How requests and answers travel: content types, compression, and signs of life."""

import contextlib
import json
import random

import pytest
from langgraph_sdk import get_client

from harness import AGENT, call, say, script
from protokit import hold, turn

PROXIED = {"X-Forwarded-For": "203.0.113.7"}
LONG = "a long answer " * 500
MAX_ENCODERS = 32


def accepting(encodings):
    return PROXIED | {"Accept-Encoding": encodings}


@pytest.mark.parametrize("kind", ["text/plain;charset=UTF-8", "application/x-www-form-urlencoded"])
async def test_json_is_read_whatever_its_content_type(http, kind):
    response = await http.post("/threads", content=json.dumps({"metadata": {"a": True}}), headers={"Content-Type": kind})

    assert response.json()["metadata"] == {"a": True}


async def test_a_body_may_be_a_file_as_windows_saves_it(http):
    response = await http.post("/threads", content='{\r\n"metadata": {"a": "é"}\r\n}\r\n'.encode("utf-8-sig"))

    assert response.json()["metadata"] == {"a": "é"}


@pytest.mark.parametrize("route", ["state", "history?limit=10"])
@pytest.mark.parametrize(
    ("headers", "encoding"),
    [(accepting("gzip, ZSTD;q=0.5"), "zstd"), (accepting("gzip"), "gzip"), (accepting("zstd;q=0, gzip"), "gzip"), (accepting("identity"), None), ({}, None)],
    ids=["zstd", "gzip", "zstd-refused", "not-asked", "local"],
)
async def test_large_json_is_compressed_for_a_remote_client_that_asks(client, http, thread_id, route, headers, encoding):
    await client.threads.update_state(thread_id, {"messages": [LONG]})

    response = await http.get(f"/threads/{thread_id}/{route}", headers=headers)

    assert response.headers.get("content-encoding") == encoding and LONG in response.text
    assert (response.num_bytes_downloaded < len(response.content) / 5) == bool(encoding)


async def test_small_answers_and_waits_are_not_compressed_and_no_stream_gets_gzip(http):
    run = {"assistant_id": AGENT, "input": turn("go", LONG)}
    responses = [
        await http.get("/ok", headers=accepting("zstd, gzip")),
        await http.post("/runs/wait", json=run, headers=accepting("zstd, gzip")),
        await http.post("/runs/stream", json=run, headers=accepting("gzip")),
    ]

    assert [(response.status_code, response.headers.get("content-encoding")) for response in responses] == [(200, None)] * 3


async def test_a_state_that_is_streamed_again_and_again_travels_once(client, http, thread_id):
    content = random.Random(1).randbytes(1_000_000).hex()
    await client.threads.update_state(thread_id, {"messages": [{"role": "user", "content": "hi"}], "title": "t", "artifacts": [content]})
    steps = [call("ls", description="look", path=f"/mnt/user-data/workspace/{number}") for number in range(4)]
    run = {"assistant_id": AGENT, "input": say(script(*steps, {"text": "done"})), "stream_mode": "values"}

    response = await http.post(f"/threads/{thread_id}/runs/stream", json=run, headers=accepting("zstd"))

    assert response.headers["content-encoding"] == "zstd" and response.text.count(content) >= 9
    assert response.num_bytes_downloaded < len(content)


async def test_the_sdk_gets_a_compressed_event_while_the_run_waits(http, model, thread_id):
    sdk = get_client(url=str(http.base_url), headers=accepting("zstd"), api_key=None)
    run = await hold(sdk, model, thread_id, stream_resumable=True)

    async with contextlib.aclosing(sdk.runs.join_stream(thread_id, run["run_id"], last_event_id="-1")) as events:
        assert (await anext(events)).event == "metadata"
        assert (await sdk.runs.get(thread_id, run["run_id"]))["status"] == "running"
    await sdk.runs.cancel(thread_id, run["run_id"])


async def test_past_the_limit_streams_go_uncompressed_until_one_ends(client, http, model, thread_id):
    run = await hold(client, model, thread_id)

    async def join():
        request = http.build_request("GET", f"/threads/{thread_id}/runs/{run['run_id']}/stream", headers=accepting("zstd"))
        return await http.send(request, stream=True)

    streams = [await join() for _ in range(MAX_ENCODERS + 1)]
    assert streams[0].headers["content-encoding"] == "zstd" and "content-encoding" not in streams[-1].headers

    for stream in streams:
        await stream.aclose()
    while "content-encoding" not in (stream := await join()).headers:
        await stream.aclose()
    await stream.aclose()
    await client.runs.cancel(thread_id, run["run_id"])


async def test_a_silent_wait_sends_newlines_to_stay_alive(client, http, model, thread_id):
    run = await hold(client, model, thread_id)

    async with http.stream("GET", f"/threads/{thread_id}/runs/{run['run_id']}/join", headers=PROXIED) as response:
        pieces = response.aiter_raw()
        assert await anext(pieces) == b"\n"
        await client.runs.cancel(thread_id, run["run_id"])
        assert json.loads(b"".join([piece async for piece in pieces]))["messages"]
