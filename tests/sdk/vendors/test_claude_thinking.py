"""Current Claude models, which always think and check the thinking that comes back."""

import json

from vendorkit import SONNET, assert_thinks_on, entry, eventually, reply, tally, text, think, use

ADAPTIVE = {"supports_thinking": True, "thinking": {"type": "adaptive"}}


def test_adaptive_thinking_leaves_titles_working(start, vendor):
    app = start(entry(vendor, SONNET, **ADAPTIVE), title={"enabled": True})
    assert app.answer(thread := app.thread(), thinking_enabled=True) == "done"
    eventually(lambda: app.http.get(f"/threads/{thread}/state").json()["values"].get("title"))
    assert vendor.refusals == []
    assert app.http.get(f"/threads/{thread}/state").json()["values"]["title"] == vendor.aside


def test_adaptive_thinking_leaves_subagents_working(start, vendor):
    app = start(entry(vendor, SONNET, **ADAPTIVE))
    task = use("task", description="a small job", prompt="Count the otters", subagent_type="general-purpose")
    vendor.plan(reply(think(), task), reply(think(), text("eleven otters")))
    state = app.run(app.thread(), thinking_enabled=True, subagent_enabled=True)
    assert "eleven otters" in next(message["content"] for message in state["messages"] if message["type"] == "tool")
    assert vendor.refusals == []


def test_an_entry_written_for_an_older_claude_works(start, vendor):
    """A budget and a temperature do not fail the run, with thinking on or off, and the thinking is shown when it is on."""
    app = start(entry(vendor, SONNET, supports_thinking=True, temperature=0.7, thinking={"type": "enabled", "budget_tokens": 4096}))
    vendor.plan(reply(think("A greeting is due."), text("Good morning")))
    state = app.run(app.thread(), thinking_enabled=True)
    assert vendor.refusals == []
    assert state["messages"][-1]["additional_kwargs"].get("reasoning_content") == "A greeting is due."
    assert app.answer(app.thread(), thinking_enabled=False) == "done"
    assert vendor.refusals == []


def test_a_memory_update_costs_no_refusal_and_no_second_call(start, vendor):
    """The thread goes on thinking, and a new thread gets the memory."""
    app = start(entry(vendor, SONNET), memory={"enabled": True, "debounce_seconds": 1})
    vendor.aside = json.dumps({"user": {}, "history": {}, "newFacts": [{"content": "Lives by the weir", "category": "context", "confidence": 0.95}], "factsToRemove": []})
    assert_thinks_on(app, vendor, thread := app.thread())
    eventually(lambda: "Lives by the weir" in app.http.get("/api/memory").text)
    assert_thinks_on(app, vendor, thread)
    assert_thinks_on(app, vendor, thread)
    assert app.answer(app.thread()) == "done"
    assert "Lives by the weir" in vendor.served[-1].text


def test_thinking_between_calls_goes_back_in_its_place(start, vendor):
    app = start(entry(vendor, SONNET))
    first, second = think(), think()
    vendor.plan(reply(first, tally("a"), second, tally("b")))
    assert app.answer(app.thread()) == "done"
    assert vendor.refusals == []
    assert vendor.served[-1].thoughts == [first["id"], second["id"]]
