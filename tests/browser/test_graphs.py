"""A project's own graphs: their pictures, input, interrupts, state and branches."""

import json
import re

import pytest
from playwright.sync_api import expect

import harness
from consolekit import PHONE
from graphs.graphkit import Gate, serve, with_graphs
from harness import AGENT, call, script

GRAPHS = ["troubles:gated", "pauses:ask", "pauses:ask_both", "pauses:nested", "states:typed", "control:flaky", "control:router", "control:endless", "services:mirror", "agents:careful"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    home = with_graphs(tmp_path_factory.mktemp("graphs"), *GRAPHS)
    project = json.loads((home / "langgraph.json").read_text())
    project["graphs"] |= {"refunds": f"{harness.HERE.parents[1]}/examples/refunds/refunds.py:graph", AGENT: "src.agents:make_lead_agent"}
    (home / "langgraph.json").write_text(json.dumps(project))
    with serve(home, model_url) as running:
        yield running


def choose(console, name):
    console.visit()
    console.field("Assistant").select_option(label=name)
    expect(console.page.get_by_role("heading", level=1)).to_have_text(name)


def box(console, name):
    return console.page.get_by_role("textbox", name=name, exact=True)


def run(console, **fields):
    for name, text in fields.items():
        box(console, name).fill(text)
    console.button("Run").click()


def marked(console, mark):
    return console.page.locator(f".node[data-mark={mark}]")


def expect_steps(console, *labels):
    expect(console.page.locator(".graph-steps h2")).to_have_text(list(labels))
    expect(console.page.locator(".working .pulse")).to_have_count(0)


def answer(form, text):
    form.get_by_role("textbox").fill(text)
    form.get_by_role("button", name="Resume").click()


def interrupt(console, text):
    return console.page.get_by_role("form", name="Interrupt").filter(has_text=text)


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_the_example_is_run_and_its_interrupt_answered(open_console, server, device):
    console = open_console(server.url, **device)
    choose(console, "refunds")
    expect(console.page.locator(".node")).to_have_text(["start", "read_request", "approve", "pay", "end"])
    run(console, messages="Refund 250")
    expect(marked(console, "next")).to_have_text("approve")
    console.page.reload()
    expect(interrupt(console, "Approve a refund of 250?")).to_be_visible()
    console.check_accessibility()
    answer(interrupt(console, "250"), "yes")
    expect_steps(console, "Input", "read_request", "approve", "pay")
    expect(console.page.locator(".graph-message")).to_contain_text(["Refund 250", "Refunded 250."])
    expect(box(console, "messages")).to_have_value("")


def test_the_running_node_is_marked_whoever_started_the_run(console, tmp_path):
    gate = Gate(tmp_path / "gate")
    choose(console, "gated")
    run(console, folder=str(gate.folder))
    expect(marked(console, "running")).to_have_text(["wait"])
    console.button("Stop").click()
    expect(console.page.locator(".paused")).to_contain_text("Paused before wait.")
    console.post_json(f"/threads/{console.thread_id}/runs", assistant_id="gated")
    expect(marked(console, "running")).to_have_text(["wait"])
    gate.open()
    expect_steps(console, "Input", "first", re.compile("wait"))
    expect(console.page.locator(".node[data-mark]")).to_have_count(0)


def test_input_is_given_in_a_form_or_as_json(console):
    # LangGraph cannot read the history of a thread whose state its model refuses.
    console.tolerate("status of 500.*/history")
    choose(console, "typed")
    expect(console.page.get_by_text("In years")).to_be_visible()
    run(console, age="seven")
    expect(console.page.locator(".toast")).to_contain_text("age must be a number")
    box(console, "age").fill("7")
    console.button("Input in JSON").click()
    expect(box(console, "Input, as JSON")).to_have_value('{\n  "age": 7\n}')
    box(console, "Input, as JSON").fill('{"age": -1, "things": {"a": 1}}')
    console.button("Run").click()
    expect(console.page.get_by_role("alert")).to_contain_text("greater than or equal to 0")
    console.button("Edit its input in a new thread").click()
    expect(box(console, "things")).to_have_value('{"a":1}')
    run(console, age="8")
    expect(console.page.locator(".graph-steps h2").last).to_have_text("describe")
    assert console.state() == {"age": 8, "things": {"a": 1}, "kinds": {"a": "int"}}


def test_a_run_gets_the_context_that_was_entered(console):
    choose(console, "mirror")
    console.page.get_by_text("Options").click()
    run(console, tone="dry", volume="3")
    expect(console.page.get_by_text("The run has ended.")).to_be_attached()
    [started] = console.api.get(f"/threads/{console.thread_id}/runs").json()
    assert (started["status"], started["kwargs"]["context"]) == ("success", {"tone": "dry", "volume": 3})


def test_interrupts_are_answered_in_turn_side_by_side_and_in_a_subgraph(console):
    choose(console, "ask")
    run(console, log="[]")
    answer(interrupt(console, "name"), "Ann")
    interrupt(console, "age").get_by_role("button", name="Answer in JSON").click()
    answer(interrupt(console, "age"), "41")
    expect_steps(console, "Input", "greet", "form")
    assert console.state()["log"] == ["hello", "Ann", 41]

    choose(console, "ask_both")
    run(console, log="[]")
    answer(interrupt(console, "tea?"), "green")
    expect(interrupt(console, "tea?")).to_have_count(0)
    answer(interrupt(console, "cake?"), "none")
    expect_steps(console, "Input", re.compile("tea"))
    assert sorted(console.state()["log"]) == ["cake: none", "tea: green"]

    choose(console, "nested")
    run(console, item="hat")
    expect(marked(console, "next")).to_have_text(["shop:confirm"])
    answer(interrupt(console, "buy?"), "yes")
    expect_steps(console, "Input", "shop", "wrap")


def test_a_langchain_agents_call_is_edited_and_approved(console):
    choose(console, "careful")
    run(console, messages=script(call("add", a=1, b=2), {"text": "**Added**"}))
    console.button("Edit").click()
    box(console, "b").fill("40")
    console.button("Approve as edited").click()
    expect(console.page.locator(".graph-message strong")).to_have_text("Added")
    assert console.state()["messages"][-2]["content"].endswith("41")


def test_state_is_edited_and_a_step_forks(console):
    def edit_state(label, **changes):
        console.button(f"Edit the state after {label}").click()
        box(console, "State").fill(json.dumps(json.loads(box(console, "State").input_value()) | changes))
        console.button("Save").click()

    choose(console, "router")
    run(console, way="left", log='["asked"]')
    expect_steps(console, "Input", "choose", "left")
    edit_state("Input", way="right")
    expect_steps(console, "Input", "State edited")
    console.button("Continue").click()
    expect_steps(console, "Input", "State edited", "choose", "right")
    assert console.state()["log"] == ["asked", "chose right", "right"]

    console.button("Previous branch").click()
    expect_steps(console, "Input", "choose", "left")
    edit_state("left", log={"__overwrite__": ["replaced"]})
    expect_steps(console, "Input", "choose", "left", "State edited")
    assert console.state() == {"way": "left", "log": ["replaced"]}

    console.button("Run again after Input").click()
    expect(console.page.locator(".fork")).to_have_text("3 / 3")
    expect(console.page.locator(".graph-steps h2").last).to_have_text("left")


def test_a_run_pauses_before_a_node_and_a_failed_one_is_retried(console, tmp_path):
    gate = Gate(tmp_path / "gate")
    choose(console, "flaky")
    console.page.get_by_text("Options").click()
    console.button("shaky").click()
    run(console, folder=str(gate.folder))
    expect(console.page.locator(".paused")).to_contain_text("shaky")
    console.button("Continue").click()
    expect(marked(console, "failed")).to_have_text("shaky")
    console.page.get_by_text("Traceback").click()
    expect(console.page.get_by_role("alert")).to_contain_text('raise ValueError("the gate is shut")')
    gate.open()
    console.button("Retry").click()
    expect_steps(console, "Input", re.compile("shaky"))
    assert gate.marks() == ["steady"]


def test_a_failure_in_a_nodes_edge_marks_that_node(console):
    choose(console, "endless")
    run(console, laps="0")
    expect(console.page.get_by_role("alert")).to_contain_text("KeyError: 'goal'")
    expect(marked(console, "failed")).to_have_text("lap")
    expect(console.button("Retry")).to_be_visible()


def test_a_long_run_shows_its_last_steps_first(console):
    choose(console, "endless")
    run(console, laps="0", goal="40")
    expect(console.page.get_by_text("The run has ended.")).to_be_attached()
    console.button("Show earlier steps").click()
    expect_steps(console, "Input", *["lap"] * 40)
    expect(console.page.locator(".thread-list [aria-current]")).to_have_text("endless")


def test_renaming_a_thread_leaves_its_interrupt(console):
    choose(console, "nested")
    run(console, item="hat")
    expect(interrupt(console, "buy?")).to_be_visible()
    current = console.page.locator(".thread-list li:has([aria-current])")
    current.hover()
    current.get_by_role("button", name="Rename").click()
    console.field("Title").fill("A hat")
    console.button("Rename").click()
    expect(current).to_have_text("A hat")
    console.page.reload()
    expect(current).to_have_text("A hat")
    expect(interrupt(console, "buy?")).to_be_visible()
    expect_steps(console, "Input")


def test_the_built_in_agent_beside_them_keeps_its_chat(console):
    console.visit()
    console.play({"text": "Hello."})
    console.page.reload()
    expect(console.answers).to_have_text("Hello.")


def test_the_timeline_shows_the_nodes_of_the_latest_run(console):
    choose(console, "ask")
    run(console, log="[]")
    console.page.locator("summary", has_text="Timeline of the latest run").click()
    rows = console.page.locator(".timeline [data-kind=node]")
    expect(rows.locator("strong")).to_have_text(["greet", "form"])
    expect(rows.last).to_contain_text("Interrupted")
    console.check_accessibility()
    answer(interrupt(console, "name"), "Ann")
    expect(rows.locator("strong")).to_have_text(["form"])
