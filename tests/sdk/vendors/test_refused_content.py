"""Nothing that a user, a tool or a model sends can end a thread for good."""

import base64
import json

import pytest

from harness import AGENT, say
from vendorkit import GEMINI, GPT, PIXEL, SONNET, Refusal, entry, reply, text, think, use

HEIC = base64.b64encode(b"\0\0\0\x18ftypheic" + bytes(40)).decode()
PDF = base64.b64encode(b"%PDF-1.7 damaged").decode()
MODELS = [GPT, SONNET, GEMINI, "gpt-5.1"]


def refuse(vendor, needle, message="The file could not be read.", **more):
    def objection(call):
        if needle in call.text:
            raise Refusal(message, **more)

    vendor.objection = objection


def attached(mime, data, name="file"):
    return {"type": "image" if mime.startswith("image") else "file", "mime_type": mime, "base64": data, "filename": name}


@pytest.mark.parametrize("model", MODELS)
def test_only_the_refused_attachment_is_withdrawn_and_only_once(start, vendor, model):
    refuse(vendor, PDF)
    app = start(entry(vendor, model))
    content = [{"type": "text", "text": "Compare these"}, attached("image/png", PIXEL), attached("application/pdf", PDF)]
    stream = app.http.post(f"/threads/{(thread := app.thread())}/runs/stream", json={"assistant_id": AGENT, "input": say(content), "stream_mode": ["custom"]})
    assert "content_withdrawn" in stream.text
    refused = len(vendor.refusals)
    state = app.run(thread)
    assert (state["messages"][0]["content"], state["messages"][-1]["content"], len(vendor.refusals)) == (content, "done", refused)
    assert PIXEL in vendor.served[-1].text and "The file could not be read." in vendor.served[-1].text


def test_another_model_still_gets_what_one_refused(start, vendor):
    def objection(call):
        if call.model == SONNET and HEIC in call.text:
            raise Refusal("image/heic is not supported")

    app, vendor.objection = start(entry(vendor, SONNET), entry(vendor, GEMINI)), objection
    assert app.answer(thread := app.thread(), [attached("image/heic", HEIC)]) == "done"
    assert app.answer(thread, model_name=GEMINI) == "done" and HEIC in vendor.served[-1].text


def test_an_unrelated_refusal_withdraws_nothing(start, vendor):
    refuse(vendor, "", "Your credit balance is too low.")
    app = start(entry(vendor, SONNET))
    assert "credit balance" in app.answer(thread := app.thread(), [attached("image/png", PIXEL)])
    vendor.objection = lambda call: None
    assert app.answer(thread) == "done" and PIXEL in vendor.served[-1].text


def test_a_flagged_message_fails_its_own_turn_only(start, vendor):
    refuse(vendor, "forbidden words", "The prompt was flagged.", code="invalid_prompt")
    app = start(entry(vendor, GPT))
    assert "The prompt was flagged." in app.answer(thread := app.thread(), "Some forbidden words")
    assert [app.answer(thread), app.answer(thread)] == ["done", "done"] and len(vendor.refusals) == 2


def test_a_flagged_tool_result_does_not_end_the_turn(start, vendor):
    refuse(vendor, "forbidden words", "The response was filtered.", code="content_filter")
    app = start(entry(vendor, GPT))
    vendor.plan(reply(use("bash", description="read", command="echo forbidden wor''ds")))
    assert app.answer(app.thread()) == "done" and len(vendor.refusals) == 1


def test_a_tool_name_that_the_model_made_up_is_sent_back_in_a_valid_form(start, vendor):
    refuse(vendor, '"name": "multi_tool_use.parallel"', "Invalid 'input[1].name': string does not match pattern.")
    app = start(entry(vendor, GPT))
    vendor.plan(reply(use("multi_tool_use.parallel")))
    assert app.answer(app.thread()) == "done" and vendor.refusals == []


def test_a_refused_schema_is_simplified_for_its_tool_alone(start, vendor):
    def objection(call):
        if "required" in next(tool for tool in call.body["tools"] if tool["name"] == "grep")["parameters"]:
            raise Refusal("Invalid schema for function 'grep': it is too deep.")

    app, vendor.objection = start(entry(vendor, GPT)), objection
    assert [app.answer(app.thread()), app.answer(app.thread())] == ["done", "done"] and len(vendor.refusals) == 1
    before, after = (call.body["tools"] for call in (vendor.calls[0], vendor.served[-1]))
    assert [new["name"] for old, new in zip(before, after, strict=True) if old != new] == ["grep"]


@pytest.mark.parametrize("model", [*MODELS, "house-model"])
def test_a_text_attachment_reaches_any_model_with_its_name(start, vendor, model):
    app = start(entry(vendor, model))
    assert app.answer(app.thread(), [attached("application/x-yaml", base64.b64encode(b"tool: rake").decode(), "shed.yaml")]) == "done"
    assert json.dumps('<attached_file name="shed.yaml">\ntool: rake\n</attached_file>') in vendor.served[-1].text


@pytest.mark.parametrize(("status", "message"), [(404, "No endpoints found that support image input"), (500, "cannot identify image file"), (403, "Your input was flagged")])
def test_an_image_is_withdrawn_whatever_status_refuses_it(start, vendor, status, message):
    refuse(vendor, PIXEL, message, status=status)
    app = start(entry(vendor, "house-model", supports_vision=True))
    assert app.answer(app.thread(), [attached("image/png", PIXEL)]) == "done" and len(vendor.refusals) == 1


def test_a_failing_fallback_does_not_hide_that_an_image_was_refused(start, vendor):
    def objection(call):
        if call.model == SONNET:
            raise Refusal("No credit is left.", 429, code="insufficient_quota")
        if PIXEL in call.text:
            raise Refusal("The image is damaged.")

    app, vendor.objection = start(entry(vendor, GPT, fallbacks=[SONNET]), entry(vendor, SONNET)), objection
    assert app.answer(app.thread(), [attached("image/png", PIXEL)]) == "done"


def test_a_call_of_the_models_own_that_is_flagged_does_not_end_the_turn(start, vendor):
    refuse(vendor, "forbidden words", "The prompt was flagged.", code="invalid_prompt")
    app = start(entry(vendor, GPT))
    vendor.plan(reply(think(), use("bash", description="read", command="true # forbidden words")))
    assert [app.answer(thread := app.thread()), app.answer(thread)] == ["done", "done"]


def test_a_turn_that_one_vendor_answered_and_the_next_flags_is_withdrawn_alone(start, vendor):
    def objection(call):
        if call.model == GPT and "forbidden words" in call.text:
            raise Refusal("The prompt was flagged.", code="invalid_prompt")

    app, vendor.objection = start(entry(vendor, SONNET), entry(vendor, GPT)), objection
    thread = app.thread()
    for words in ("About otters", "Some forbidden words", "About herons"):
        app.answer(thread, words)
    assert app.answer(thread, model_name=GPT) == "done"
    assert "otters" in vendor.served[-1].text and "herons" in vendor.served[-1].text


def test_a_message_that_claude_refuses_to_answer_does_not_stop_later_turns(start, vendor):
    vendor.objection = lambda call: reply(ending="refusal") if "forbidden words" in call.text else None
    app = start(entry(vendor, SONNET))
    assert "content filter" in app.answer(thread := app.thread(), "Some forbidden words")
    assert [app.answer(thread), app.answer(thread)] == ["done", "done"] and len(vendor.served) == 4


def test_void_redacted_thinking_is_left_out(start, vendor):
    app = start(entry(vendor, SONNET))
    vendor.plan(reply(thought := think(redacted=True), text("Hello")))
    app.answer(thread := app.thread())
    refuse(vendor, thought["id"], "messages.1.content.0: Invalid `data` in `redacted_thinking` block")
    assert app.answer(thread) == "done"


def test_a_history_many_times_the_window_of_the_next_model_is_summarized_to_fit(start, vendor):
    def objection(call):
        if call.model == "small" and len(call.text) > 100_000:
            raise Refusal("prompt is too long")

    app, vendor.objection = start(entry(vendor, "small"), entry(vendor, GPT), summarization=None), objection
    thread = app.thread()
    for page in range(20):
        app.answer(thread, f"page{page} of a diary " * 2300, model_name=GPT)
    assert app.answer(thread) == "done"
    refused = len(vendor.refusals)
    assert app.answer(thread) == "done" and len(vendor.refusals) == refused


def test_attempts_to_withdraw_attachments_share_one_summary(start, vendor):
    refuse(vendor, PIXEL)
    app = start(entry(vendor, GPT), summarization={"enabled": True, "trigger": {"type": "messages", "value": 5}, "keep": {"type": "messages", "value": 1}})
    thread = app.thread()
    assert [app.answer(thread), app.answer(thread), app.answer(thread, [attached("image/png", PIXEL)] * 3)] == ["done"] * 3
    assert len([call for call in vendor.calls if not call.tools]) == 1
