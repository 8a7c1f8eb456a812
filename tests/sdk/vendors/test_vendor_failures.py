"""Failures that a run should outlive, or at least explain."""

import json
from collections import defaultdict

import pytest

from harness import AGENT, say
from vendorkit import LATE_SUMMARIES, Refusal, assert_outlives_its_window, entry, refuse_for, reply, text, upstream


@pytest.mark.timeout(90)
def test_a_rate_limit_that_asks_for_35_seconds_is_waited_out(start, vendor):
    app = start(entry(vendor, "house-model"))
    refuse_for(vendor, 34.5, Refusal("Rate limit reached for tokens per minute.", 429, {"Retry-After": 35}, type="tokens", code="rate_limit_exceeded"))
    assert app.answer(app.thread()) == "done"
    assert len(vendor.calls) == 2


def test_a_408_is_retried(start, vendor):
    app = start(entry(vendor, "house-model"))
    refuse_for(vendor, 0, Refusal("The request timed out.", 408, type="timeout"))
    assert app.answer(app.thread()) == "done"


def test_a_connection_that_drops_in_mid_reply_is_tried_again(start, vendor):
    """The answer is stored once, and no streamed message holds its beginning twice."""
    app = start(entry(vendor, "house-model"))
    answer = "The heron stands in the shallows and waits for the tide to turn."
    vendor.plan(reply(text(answer), cut=True), reply(text(answer)))
    request = {"assistant_id": AGENT, "input": say("Hello"), "stream_mode": ["messages-tuple"]}
    stream = app.http.post(f"/threads/{(thread := app.thread())}/runs/stream", json=request).text
    stored = app.http.get(f"/threads/{thread}/state").json()["values"]["messages"]
    assert [message["content"] for message in stored if message["type"] == "ai"] == [answer], stream[-300:]
    shown = defaultdict(str)
    for event in (json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data:")):
        if isinstance(event, list) and event[0]["type"] in ("ai", "AIMessageChunk"):
            shown[event[0]["id"]] += event[0]["content"]
    assert answer in shown.values() and all(answer.startswith(words) for words in shown.values())


@pytest.mark.parametrize(
    "overflow",
    [
        Refusal("Total tokens of image and text exceed max message tokens.", type="BadRequest", code="InvalidParameter"),
        Refusal("Prompt exceeds max length", code="1261"),
        reply(ending="model_context_window_exceeded"),
    ],
    ids=["doubao", "glm", "glm-finish-reason"],
)
def test_an_overflow_is_known_in_other_vendors_words(start, vendor, overflow):
    """The history is summarized, and the turn is answered."""
    assert_outlives_its_window(start(entry(vendor, "house-model"), summarization=LATE_SUMMARIES), vendor, overflow)


def test_an_overflow_is_mended_when_config_yaml_says_nothing_of_summaries(start, vendor):
    overflow = Refusal("The messages are over this model's maximum context length.", code="context_length_exceeded")
    assert_outlives_its_window(start(entry(vendor, "house-model"), summarization=None), vendor, overflow)


def test_openrouters_nested_error_is_read(start, vendor):
    """A void signature does not end the thread, and any other cause is shown."""
    app = start(entry(vendor, "anthropic/claude-sonnet-5.6"))
    assert app.answer(thread := app.thread()) == "done"

    def objection(call):
        if call.thoughts:
            raise upstream("messages.1.content.0: Invalid `signature` in `thinking` block", "Anthropic")
        if "Goodbye" in call.text:
            raise upstream("Your credit balance is too low.", "Anthropic")

    vendor.objection = objection
    assert app.answer(thread) == "done"
    assert "credit balance is too low" in app.answer(app.thread(), "Goodbye")
