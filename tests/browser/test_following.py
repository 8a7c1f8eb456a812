"""Picking up an answer that is under way, with no word lost or doubled."""

import signal

from playwright.sync_api import expect

from consolekit import ENDLESS, Relay, behind_nginx, server_with, wait_for_upload
from harness import AGENT, say, script


def words_shown(page):
    """How many words of the endless reply show. They must be all of those so far, each once."""
    answer = page.locator(".reply > antler-markdown").last
    expect(answer).to_contain_text("w0")
    words = answer.inner_text().split()
    assert words == [f"w{number}" for number in range(len(words))]
    return len(words)


def watch_it_grow(page, beyond=0):
    goal = max(beyond, words_shown(page)) + 10
    expect(page.locator(".reply > antler-markdown").last).to_contain_text(f"w{goal}")
    return words_shown(page)


def test_a_reload_and_a_second_tab_pick_the_answer_up(console):
    console.visit()
    console.play({"text": "Before."} | wait_for_upload("go"), ENDLESS)
    console.release("go")
    seen = watch_it_grow(console.page)
    console.page.reload()
    seen = watch_it_grow(console.page, seen)

    second = console.context.new_page()
    second.goto(console.page.url)
    watch_it_grow(second, seen)
    second.get_by_role("button", name="Stop").click()
    console.wait_until_finished()
    for page in [console.page, second]:
        expect(page.locator(".reply > antler-markdown")).to_have_text(["Before.", console.state()["messages"][-1]["content"]])
        expect(page.locator(".step")).to_have_count(1)


def test_a_dropped_connection_picks_the_answer_up(open_console, server):
    with Relay(server.url) as line:
        console = open_console(line.url)
        console.tolerate("net::ERR_")
        console.visit()
        console.play(ENDLESS)
        seen = watch_it_grow(console.page)
        line.cut()
        expect(console.page.get_by_role("alert")).to_contain_text("cannot be reached")
        line.restore()
        watch_it_grow(console.page, seen)
        expect(console.page.get_by_role("alert")).to_have_count(0)
        console.button("Stop").click()
        console.wait_until_finished()


def test_a_remote_browser_gets_each_word_of_a_compressed_stream_through_nginx(open_console, tmp_path, model_url):
    with behind_nginx(server_with(tmp_path, model_url)) as proxy:
        console = open_console(proxy.url, extra_http_headers={"X-Forwarded-For": "192.0.2.1"})
        console.tolerate("net::ERR_|status of 502")
        encodings = set()
        console.page.on("response", lambda it: "text/event-stream" in it.headers.get("content-type", "") and encodings.add(it.headers.get("content-encoding")))
        console.visit()

        # At this pace, a stream that is not flushed would fill no block of zstd's before the test's timeout.
        console.play(ENDLESS | {"gap_ms": 500})

        expect(console.answers.last).to_contain_text("w2")
        assert encodings == {"zstd"}
        console.button("Stop").click()


def test_after_a_crash_the_reply_that_starts_again_replaces_the_first(open_console, tmp_path, model_url):
    with server_with(tmp_path, model_url) as server:
        console = open_console(server.url)
        console.tolerate("net::ERR_")
        console.visit()
        console.play(ENDLESS)
        watch_it_grow(console.page)
        server.stop(signal.SIGKILL)
        expect(console.page.get_by_role("alert")).to_contain_text("cannot be reached")
        seen = words_shown(console.page)
        server.start()
        watch_it_grow(console.page, seen)
        expect(console.answers).to_have_count(1)
        console.button("Stop").click()
        console.wait_until_finished()


def test_another_clients_run_shows_in_an_open_thread(console):
    thread_id = console.thread_with({"text": "First."})
    console.visit(f"threads/{thread_id}")
    expect(console.answers).to_have_text("First.")
    console.post_json(f"/threads/{thread_id}/runs", assistant_id=AGENT, input=say(script(wait_for_upload("go"), {"text": "Second."})))
    expect(console.step("Wait for go")).to_be_visible()
    status = console.page.locator(".thread-list [aria-current]").get_by_role("img", name="Running")
    expect(status).to_be_visible()
    console.release("go")
    expect(console.answers).to_have_text(["First.", "Second."])
    expect(status).to_have_count(0)


def test_a_long_thread_opens_at_its_end_and_is_left_alone_while_a_reply_grows(console):
    messages = [{"role": role, "content": f"**{role}** {number}"} for number in range(250) for role in ["user", "assistant"]]
    thread_id = console.post_json("/threads", supersteps=[{"updates": [{"values": {"messages": messages}, "as_node": "__end__"}]}])["thread_id"]
    console.visit(f"threads/{thread_id}")
    expect(console.answers.last).to_have_text("assistant 249")
    expect(console.answers.last).to_be_in_viewport()

    console.play(ENDLESS)
    expect(console.answers).to_have_count(251)
    console.page.evaluate("""() => {
        window.changes = 0;
        const observer = new MutationObserver((records) => (window.changes += records.length));
        for (const turn of document.querySelectorAll(".turn:not(:last-of-type)")) observer.observe(turn, { subtree: true, childList: true, attributes: true, characterData: true });
    }""")
    watch_it_grow(console.page, 60)
    assert console.page.evaluate("window.changes") == 0
    expect(console.page.locator(".working")).to_be_in_viewport()

    console.page.locator(".transcript").hover()
    console.page.mouse.wheel(0, -3000)
    expect(console.button("Go to the end")).to_be_visible()
    watch_it_grow(console.page, words_shown(console.page) + 30)
    expect(console.page.locator(".working")).not_to_be_in_viewport()
    console.button("Go to the end").click()
    expect(console.page.locator(".working")).to_be_in_viewport()
    console.button("Stop").click()
    expect(console.page.locator(".reply").last).to_contain_text("Stopped")
