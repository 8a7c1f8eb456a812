"""Nothing that a user, a tool or a model sends can end a thread for good."""

import base64
import json

import pytest

from harness import AGENT, say
from vendorkit import GEMINI, GPT, PIXEL, SONNET, Refusal, entry, reply, use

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
