"""The data from which a client draws a question as buttons or a form."""

import pytest

from agent.support import run
from harness import call, script


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({}, {"version": 1, "input_mode": "free_text"}),
        ({"options": ["Oak", "Oak", " "]}, {"input_mode": "choice_with_other", "options": [{"id": "option-1", "label": "Oak", "value": "Oak"}]}),
        (
            {"fields": [{"label": "Wood", "type": "select"}]},
            {"version": 2, "input_mode": "form", "fields": [{"name": "field_1", "label": "Wood", "type": "text", "required": False, "options": []}]},
        ),
    ],
)
async def test_a_question_comes_as_data_too(client, thread_id, args, expected):
    state = await run(client, thread_id, script(call("ask_clarification", question="Which?", **args)))

    assert state["messages"][-1]["artifact"]["human_input"].items() >= (expected | {"question": "Which?"}).items()
