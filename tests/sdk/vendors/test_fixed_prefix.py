"""Each request of a thread starts with the one before it, whatever is remembered in between."""

import json

import pytest

from vendorkit import SONNET, assert_thinks_on, entry, plain


@pytest.fixture
def remember(tmp_path):
    def write(*facts):
        (tmp_path / ".deer-flow").mkdir(exist_ok=True)
        (tmp_path / ".deer-flow/memory.json").write_text(json.dumps({"facts": [{"content": fact, "confidence": 0.9} for fact in facts]}))

    return write


@pytest.fixture
def app(start, vendor, remember):
    remember("Rows on Sundays", "Bakes rye")
    return start(entry(vendor, SONNET), memory={"enabled": True, "debounce_seconds": 300})


def test_a_change_of_memory_is_a_note_that_only_the_model_sees(app, vendor, remember):
    assert_thinks_on(app, vendor, thread := app.thread())
    remember("Rows on Sundays", "Sails a dinghy")
    assert_thinks_on(app, vendor, thread)
    assert_thinks_on(app, vendor, thread)
    bodies = [plain(call.body) for call in vendor.served]
    for earlier, later in zip(bodies, bodies[1:], strict=False):
        assert later["system"] == earlier["system"] and later["messages"][: len(earlier["messages"])] == earlier["messages"]
    conversation = json.dumps(bodies[-1]["messages"])
    assert [conversation.count(fact) for fact in ("Sails a dinghy", "Bakes rye", "Rows on Sundays")] == [1, 1, 0]
    assert len(vendor.served[-1].thoughts) == 5
    assert "dinghy" not in app.http.get(f"/threads/{thread}/state").text


def test_a_memory_that_is_emptied_is_not_sent_again(app, vendor, remember):
    app.answer(thread := app.thread())
    remember("Sails a dinghy")
    app.answer(thread)
    remember()
    assert_thinks_on(app, vendor, thread)
    assert "Bakes rye" not in vendor.served[-1].text and "dinghy" not in vendor.served[-1].text


def test_an_edit_to_the_profile_applies_from_the_next_run(app, vendor):
    app.answer(thread := app.thread())
    app.http.put("/api/user-profile", json={"content": "Keeps bees"}).raise_for_status()
    assert_thinks_on(app, vendor, thread)
    assert "Keeps bees" in json.dumps(vendor.served[-1].body["system"])
