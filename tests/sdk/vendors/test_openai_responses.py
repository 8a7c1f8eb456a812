"""Current OpenAI models, and the Responses API that they need."""

import base64

from vendorkit import GPT, PIXEL, entry, reply, tally, text, think, use, variables


def test_a_current_model_named_by_variables_uses_tools(start, vendor):
    """No setting is needed, and the calls are not each refused first."""
    app = start(env=variables(vendor, model=GPT))
    vendor.plan(reply(think(), tally()), reply(think(), text("counted")))
    assert app.answer(thread := app.thread()) == "counted"
    assert app.tally(thread) == "x"
    assert len(vendor.refusals) <= 1


def test_the_default_model_is_in_service(start, vendor):
    app = start(env=variables(vendor))
    vendor.plan(reply(think(), tally()), reply(text("counted")))
    assert app.answer(app.thread()) == "counted"


def test_use_responses_api_picks_that_wire_for_any_model(start, vendor):
    """Settings are translated, nothing is stored with the vendor, optional arguments stay optional, and the reply has its usual fields."""
    app = start(entry(vendor, "house-model", use_responses_api=True, max_tokens=900, reasoning={"effort": "high", "summary": "auto"}))
    vendor.plan(reply(think("A greeting is due."), text("Good morning")))
    answer = app.run(app.thread())["messages"][-1]
    [call] = vendor.calls
    assert call.wire == "responses"
    assert (call.body.get("store"), call.body.get("max_output_tokens"), call.effort) == (False, 900, "high")
    assert {tool.get("strict") for tool in call.body["tools"]} == {False}
    assert (answer["content"], answer["additional_kwargs"]["reasoning_content"]) == ("Good morning", "A greeting is due.")
    assert (answer["usage_metadata"]["input_tokens"], answer["usage_metadata"]["output_tokens"]) == (100, 20)


def test_items_go_back_in_the_order_in_which_they_came(start, vendor):
    """Reasoning stays before what it led to, and a message keeps its phase, in the next turn too."""
    app = start(entry(vendor, GPT, use_responses_api=True))
    first, second, last = think(), think(), think()
    vendor.plan(reply(first, text("Counting."), tally("a"), second, tally("b")), reply(last, text("counted")))
    assert app.answer(thread := app.thread()) == "counted"
    assert app.answer(thread) == "done"
    assert vendor.refusals == []
    assert [call.thoughts for call in vendor.served] == [[], [first["id"], second["id"]], [first["id"], second["id"], last["id"]]]
    items = [item for item in vendor.served[-1].body["input"] if item.get("role") in (None, "assistant")]
    first_reply = ["reasoning", "commentary", "function_call", "reasoning", "function_call"]
    assert [item.get("phase") or item.get("type") for item in items] == [*first_reply, "function_call_output", "function_call_output", "reasoning", "final_answer"]


def test_a_thread_begun_on_chat_completions_goes_on_over_responses(start, vendor):
    """Its words, calls and results come along, and it can go back."""
    app = start(entry(vendor, "gpt-4.1", use_responses_api=False), entry(vendor, GPT, use_responses_api=True))
    vendor.plan(reply(text("Noting it."), tally("heron")), reply(text("noted")), reply(think(), tally("egret")), reply(think(), text("noted again")))
    assert app.answer(thread := app.thread(), "Note a bird") == "noted"
    assert app.answer(thread, model_name=GPT) == "noted again"
    assert all(words in vendor.served[2].text for words in ("Note a bird", "Noting it.", "heron", "function_call_output"))
    assert app.answer(thread, model_name="gpt-4.1") == "done"
    assert "egret" in vendor.served[-1].text
    assert ([call.wire for call in vendor.served], vendor.refusals) == (["chat", "chat", "responses", "responses", "chat"], [])


def test_an_incomplete_response_is_marked_and_its_call_does_not_run(start, vendor):
    """The thread stays usable, also after a reply that got no further than reasoning."""
    app = start(entry(vendor, GPT, use_responses_api=True))
    thread = app.thread()
    for parts in ([think(), tally()], [think()]):
        vendor.plan(reply(*parts, ending="max_output_tokens"))
        state = app.run(thread)
        assert "messages" in state, state
    assert "length" in [message["response_metadata"].get("finish_reason") for message in state["messages"] if message["type"] == "ai"]
    assert app.answer(thread) == "done"
    assert (app.tally(thread), vendor.refusals) == ("", [])


def test_a_failed_response_is_retried_or_explained(start, vendor):
    """A fault of the server is tried again; an objection to the prompt ends the run with its reason."""
    app = start(entry(vendor, GPT, use_responses_api=True))
    vendor.plan(reply(error={"code": "server_error", "message": "Something broke."}), reply(text("second try")))
    assert app.answer(app.thread()) == "second try"
    vendor.plan(reply(error={"code": "invalid_prompt", "message": "The prompt was flagged."}))
    assert "The prompt was flagged." in app.answer(app.thread())


def test_a_model_named_by_variables_can_view_an_image(start, vendor):
    """What is known of a model applies with no config.yaml."""
    app = start(env=variables(vendor, model="gpt-5.5"))
    stored = app.http.post(f"/api/threads/{(thread := app.thread())}/uploads", files=[("files", ("dot.png", base64.b64decode(PIXEL)))]).json()["files"][0]
    vendor.plan(reply(think(), use("view_image", image_path=stored["virtual_path"])))
    assert app.answer(thread) == "done"
    assert "view_image" in vendor.served[0].tools
    assert "data:image/png;base64," in vendor.served[-1].text
