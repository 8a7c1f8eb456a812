"""Where the Responses API is, and what happens when a server lacks it or parts of it."""

import json
import shutil

import pytest

import harness
from vendorkit import GPT, KEY, SONNET, Refusal, Vendor, entry, reply, tally, text, think

AZURE = "langchain_openai:AzureChatOpenAI"


def without_responses(vendor):
    vendor.ROUTES = {wire: route for wire, route in Vendor.ROUTES.items() if wire != "responses"}


def test_a_gateway_without_the_route_is_asked_for_it_once(start, vendor):
    without_responses(vendor)
    app = start(entry(vendor, "gpt-6-luna"))
    vendor.plan(reply(tally()))
    assert [app.answer(app.thread()), app.answer(app.thread())] == ["done", "done"]
    assert vendor.targets == ["/v1/responses"] + ["/v1/chat/completions"] * 3
    assert vendor.refusals == []


def test_an_entry_that_forces_the_route_does_not_fall_back(start, vendor):
    without_responses(vendor)
    app = start(entry(vendor, "gpt-6-luna", use_responses_api=True))
    assert "404" in app.answer(app.thread()) and vendor.targets == ["/v1/responses"]


def test_a_404_for_the_model_is_not_taken_for_a_missing_route(start, vendor):
    def objection(call):
        if len(vendor.calls) == 1:
            raise Refusal("You do not have access to this model.", 404, code="model_not_found")

    app, vendor.objection = start(entry(vendor, GPT)), objection
    assert "do not have access" in app.answer(app.thread())
    assert app.answer(app.thread()) == "done"
    assert vendor.targets == ["/v1/responses"] * 2


@pytest.mark.parametrize(
    ("keys", "target", "header"),
    [
        ({"api_key": KEY}, "/openai/v1/responses", "api-key"),
        ({"azure_ad_token": KEY, "api_version": "2025-04-01-preview"}, "/openai/responses?api-version=2025-04-01-preview", "authorization"),
    ],
)
def test_azure(start, vendor, keys, target, header):
    app = start({"name": "azure", "use": AZURE, "model": GPT, "azure_deployment": "team", "azure_endpoint": vendor.url} | keys)
    assert app.answer(app.thread()) == "done"
    [call] = vendor.calls
    assert (vendor.targets, call.model) == ([target], "team") and KEY in call.headers[header] and KEY not in call.text


def test_reasoning_that_a_new_key_cannot_read_costs_one_refusal(start, vendor):
    app = start(entry(vendor, GPT))
    assert app.answer(thread := app.thread()) == "done"
    vendor.wires["responses"].sealed.clear()
    vendor.plan(reply(thought := think(), tally()))
    assert [app.answer(thread), app.answer(thread)] == ["done", "done"]
    assert len(vendor.refusals) == 1 and thought["id"] in vendor.served[-1].thoughts


@pytest.mark.parametrize(
    ("model", "setting", "message"),
    [
        (GPT, '"summary": "auto"', "Your organization must be verified to generate reasoning summaries."),
        (SONNET, "block_binding", "thinking.block_binding: Extra inputs are not permitted"),
    ],
)
def test_a_setting_that_the_server_lacks_costs_one_refusal(start, vendor, model, setting, message):
    def objection(call):
        if setting in call.text:
            raise Refusal(message)

    app, vendor.objection = start(entry(vendor, model)), objection
    assert [app.answer(app.thread()), app.answer(app.thread())] == ["done", "done"]
    assert vendor.refusals == [message] and "anthropic-beta" not in vendor.served[-1].headers


def test_a_response_that_breaks_off_is_requested_again(start, vendor):
    app = start(entry(vendor, GPT))
    vendor.plan(reply(think(), text("The heron waits for the tide to turn."), cut=True), reply(text("whole")))
    assert [message["content"] for message in app.run(app.thread())["messages"]] == ["Hello", "whole"]


@pytest.mark.sqlite
def test_a_thread_of_data_format_5_moves_through_every_api(start, vendor, tmp_path):
    fixture = harness.HERE / "fixtures/format-5"
    shutil.copytree(fixture / "data", tmp_path / ".deer-flow")
    cut_off = json.loads((fixture / "expected.json").read_text())["cut_off"]
    app = start(*(entry(vendor, model) for model in (GPT, SONNET, "gpt-5.1", "gemini-3.8-flash")))
    app.http.get(f"{cut_off['run']}/join").raise_for_status()
    for model in (GPT, SONNET, "gpt-5.1", "gemini-3.8-flash", GPT, SONNET):
        assert app.answer(cut_off["thread"].rpartition("/")[2], model_name=model) == "done"
        assert "ran.txt" in vendor.served[-1].text
    assert vendor.refusals == []
