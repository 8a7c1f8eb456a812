"""An answer shows as it was written, also when it is stopped or breaks off."""

import json

from playwright.sync_api import expect

from consolekit import ENDLESS, PHONE, present, write
from harness import bash

FORMULAS = r"""Inline \(a_1\) and $b^2$, for $5 or $9.

\[
\begin{aligned} x &= \frac{1}{2} \\ y &= 1+2+3+4+5+6+7+8+9+10+11+12+13+14+15+16+17+18+19+20 \end{aligned}
\]

\(\nonsense{c_1}\)"""


def test_line_breaks_and_stars_are_kept_and_terminal_codes_dropped(console):
    console.visit()
    console.play(bash(r"printf '\033[1;31mred\033[0m \033]8;;x\007link'"), write("a.md", "wrapped\nline"), present("a.md"), {"text": "One\n2*3*4 \x1b[32mgreen"})
    console.wait_until_finished()
    expect(console.answers).to_contain_text("green")
    assert console.answers.inner_text() == "One\n2*3*4 green"
    console.step("bash").locator("summary").click()
    expect(console.step("bash").locator("pre").last).to_have_text("red link")

    console.page.locator(".presented button").first.click()
    paragraph = console.page.locator("antler-markdown[data-folder] p")
    assert paragraph.inner_text() == "wrapped line"


def test_formulas_are_drawn_and_one_that_is_invalid_keeps_its_source(open_console, server):
    console = open_console(server.url, **PHONE)
    console.visit(f"threads/{console.thread_with({'text': FORMULAS})}")
    answer = console.answers
    expect(answer.locator("math")).to_have_count(3)
    expect(answer.locator("msub > *")).to_have_text(["a", "1"])
    expect(answer).to_contain_text("for $5 or $9.")
    expect(answer.locator("code")).to_have_text(r"\(\nonsense{c_1}\)")
    numerator, denominator = (part.bounding_box() for part in answer.locator("mfrac > *").all())
    assert numerator["y"] < denominator["y"]
    expect(answer.locator("mtd").first).to_have_css("justify-items", "end")
    console.check_accessibility()


def test_only_the_last_block_of_a_growing_answer_is_rendered_again(console):
    blocks = [f"Paragraph {number} 🦌 has *five* words" for number in range(30)]
    text = "\n\n".join([*blocks, "1. a\n\n2. b", "```\nx y\n\nz\n```", "The end"])
    posted = []
    console.page.on("request", lambda request: request.url.endswith("/markdown") and posted.append("".join(request.post_data_json["texts"])))
    console.visit()
    console.play({"text": text, "gap_ms": 20})
    expect(console.answers).to_contain_text("The end")
    console.wait_until_finished()
    assert "The end" in posted[-1] and "Paragraph 0 " not in posted[-1]

    streamed = console.answers.inner_html()
    console.page.reload()
    expect(console.answers).to_contain_text("The end")
    assert console.answers.inner_html() == streamed


def test_a_link_defined_at_the_end_of_a_growing_answer_works(console):
    console.visit()
    console.play({"text": "See [the guide][1].\n\n" + "More words here.\n\n" * 8 + "[1]: https://guide.example/", "gap_ms": 20})
    expect(console.link("the guide")).to_have_attribute("href", "https://guide.example/")


def test_an_answer_that_broke_off_stays_with_its_cause_but_is_no_message(console):
    console.visit()
    console.play(bash("true"), {"text": "Half of an answer", "cut_after": 3, "gap_ms": 5})
    broken = console.page.locator(".broken-reply")
    expect(broken.locator("antler-markdown")).to_have_text("Half of")
    expect(broken).to_contain_text("Broke off")
    [run] = console.api.get(f"/threads/{console.thread_id}/runs").json()
    cause = run["error"]["message"]
    expect(console.page.get_by_role("alert")).to_contain_text(cause)

    console.play({"text": "A whole answer."})
    console.wait_until_finished()
    for _ in ["as it was streamed", "as it was saved"]:
        expect(console.answers).to_have_text("A whole answer.")
        expect(console.page.locator(".turn").first.locator(".step + .broken-reply antler-markdown")).to_have_text("Half of")
        expect(broken).to_contain_text(cause)
        console.page.reload()
    expect(broken).to_be_visible()
    console.check_accessibility()
    assert [message["content"] for message in console.state()["messages"] if message["type"] == "ai"] == ["", "A whole answer."]


def test_a_stopped_answer_can_be_continued(console):
    console.visit()
    console.play(ENDLESS, {"text": "The rest."})
    expect(console.answers).to_contain_text("w0 w1 w2")
    console.button("Stop").click()
    console.button("Continue").click()
    expect(console.answers).to_contain_text(["w0 w1 w2", "The rest."])
    expect(console.page.locator(".bubble")).to_have_count(1)


def test_a_failed_thread_is_still_failed_after_a_rename(console):
    console.visit()
    console.play({"fail": {"status": 400}})
    entry = console.page.locator(".thread-list li:has([aria-current])")
    expect(entry.get_by_role("img", name="Failed")).to_be_visible()
    entry.hover()
    entry.get_by_role("button", name="Rename").click()
    expect(console.field("Title")).to_be_focused()
    console.page.keyboard.press("Control+a")
    console.page.keyboard.type("Renamed\n")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("Renamed")
    console.page.reload()
    expect(entry.get_by_role("img", name="Failed")).to_be_visible()
    expect(console.button("Retry")).to_be_visible()


def test_a_malformed_event_is_reported_and_the_stream_goes_on(console):
    thread_id = console.thread_with({"text": "Saved."})
    chunk = json.dumps([{"id": "m", "type": "AIMessageChunk", "content": "After it"}])
    body = f"event: messages\ndata: {{broken\nid: 1\n\nevent: tools\ndata: null\nid: 2\n\nevent: messages\ndata: {chunk}\nid: 3\n\n"
    console.page.route("**/stream", lambda route: route.fulfill(content_type="text/event-stream", body=body))
    console.visit(f"threads/{thread_id}/runs")
    expect(console.page.locator(".toast")).to_contain_text("A malformed “messages” event")
    expect(console.page.locator("summary", has_text="2 events")).to_be_visible()

    console.page.route("**/stream?*", lambda route: route.fulfill(content_type="text/event-stream", body=body))
    console.visit(f"threads/{thread_id}")
    expect(console.page.locator(".toast")).to_contain_text("A malformed “tools” event")
    expect(console.answers).to_have_text("Saved.")
