"""A request takes memory in proportion to its response."""

import os
import re

import pytest

from loadkit import MB, chunk, finish, new_thread, peak_mb, post, respond, turn

pytestmark = pytest.mark.timeout(180)


def test_a_small_markdown_text_takes_little_memory(serve, connect):
    """60 KB of Markdown is rendered, or refused, in under 100 MB."""
    server = serve()
    api, before = connect(server), peak_mb(server)
    table = "|a" * 500 + "|\n" + "|-" * 500 + "|\n" + "x\n" * 500 + "\n"
    assert api.post("/console/markdown", json={"texts": [table * 20]}).status_code < 500
    assert peak_mb(server) - before < 100


def test_listing_titles_does_not_hold_every_conversation(serve, connect):
    """The titles of 100 threads of 1 MB each are listed in less memory than those threads take together."""
    server = serve()
    api = connect(server)
    messages = [{"role": "user", "content": os.urandom(25_000).hex()} for _ in range(20)]
    for n in range(100):
        new_thread(api, supersteps=[{"updates": [{"values": {"messages": messages, "title": f"t{n}"}, "as_node": "model"}]}])
    server.stop()
    api, before = connect(server.start()), peak_mb(server)
    found = post(api, "/threads/search", {"limit": 100, "select": ["thread_id"], "extract": {"title": "values.title"}})
    assert len({thread["extracted"]["title"] for thread in found}) == 100
    assert peak_mb(server) - before < 100


def test_a_reply_that_never_ends_is_cut_off(serve, connect, mock):
    """The server hangs up on a reply before it has taken 128 MiB of it, and the run fails."""
    sent = []

    def babble(request, _):
        respond(request, 200, "text/event-stream")
        piece = chunk("a" * MB)
        sent.clear()
        for _ in range(128):
            request.wfile.write(piece)
            sent.append(1)

    api = connect(serve({"title": {"enabled": False}}, model=mock(babble)))
    assert finish(api, new_thread(api), turn("hi")) == "error"
    assert len(sent) < 128


def test_the_refusal_of_a_long_schedule_names_the_limit(serve, connect):
    """A cron pattern that is only too long is refused for its length."""
    api = connect(serve())
    assert api.post("/runs/crons", json=turn("hi", schedule="1," * 490 + "1 1 1 1 *")).is_success
    refusal = api.post("/runs/crons", json=turn("hi", schedule="1," * 500 + "1 1 1 1 *"))
    assert refusal.status_code == 422 and re.search("1,?000", refusal.text), refusal.text


def test_markdown_over_a_limit_is_refused_with_the_limit(serve, connect):
    api = connect(serve())
    repeated_links = "[a] " * 100 + "\n\n[a]: https://a.example/" + "x" * 900
    for texts, limit in [(["a" * MB] * 5, "4 MiB"), ([repeated_links] * 400, "32 MiB")]:
        refusal = api.post("/console/markdown", json={"texts": texts})
        assert refusal.status_code == 413 and limit in refusal.text


def test_listing_run_ids_does_not_hold_every_input(serve, connect):
    """The ids of 150 runs with 1 MB of input each are listed in less memory than those inputs take together."""
    server = serve()
    api = connect(server)
    thread = new_thread(api)
    for _ in range(150):
        post(api, f"/threads/{thread}/runs", turn("x" * MB, after_seconds=3600))
    server.stop()
    api, before = connect(server.start()), peak_mb(server)
    assert len(api.get(f"/threads/{thread}/runs", params={"limit": 150, "select": "run_id"}).json()) == 150
    assert peak_mb(server) - before < 100


def test_a_subscription_with_too_many_filters_is_refused(serve, connect):
    api = connect(serve())
    refusal = api.post(f"/threads/{new_thread(api)}/stream/events", json={"channels": ["values"], "namespaces": [["a"]] * 1000})
    assert refusal.status_code == 422 and "1000" in refusal.text
