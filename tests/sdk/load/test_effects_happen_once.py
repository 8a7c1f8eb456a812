"""A command runs once, whatever interrupts its step and however the thread goes on."""

import signal

import pytest

from harness import AGENT, bash, script
from loadkit import SUBAGENTS, finish, lines, new_thread, post, subagent, turn, within

pytestmark = pytest.mark.timeout(180)

SLOW_ONCE = "echo slow >> began; [ $(grep -c slow began) -gt 1 ] || sleep 100"


def cancelled_during(server, api, step, commands):
    """Starts a turn, and cancels it once its commands have written these lines. Returns the thread."""
    thread = new_thread(api)
    run = post(api, f"/threads/{thread}/runs", turn(script(step), context=SUBAGENTS))["run_id"]
    assert within(60, lambda: sorted(lines(server, thread, "began")) == commands)
    post(api, f"/threads/{thread}/runs/{run}/cancel?wait=true")
    return thread


def go_on(api, thread, **options):
    """Runs without input, and returns the thread's tool results."""
    state = post(api, f"/threads/{thread}/runs/wait", {"assistant_id": AGENT, "context": SUBAGENTS} | options)
    return [message["content"] for message in state["messages"] if message["type"] == "tool"]


def before_tools(api, thread):
    """The thread's first checkpoint whose next step is `tools`."""
    return [state for state in post(api, f"/threads/{thread}/history", {"limit": 100}) if state["next"] == ["tools"]][-1]["checkpoint"]


def test_continuing_after_a_cancel_does_not_run_the_command_again(serve, connect):
    """A command that a cancel cut off starts only once, even if the thread is continued without input."""
    server = serve()
    api = connect(server)
    thread = new_thread(api)
    run = post(api, f"/threads/{thread}/runs", turn(script(bash("echo x >> began; [ $(wc -l < began) -gt 1 ] || sleep 100"))))["run_id"]
    assert within(60, lambda: lines(server, thread, "began"))
    post(api, f"/threads/{thread}/runs/{run}/cancel?wait=true")
    post(api, f"/threads/{thread}/runs/wait", {"assistant_id": AGENT})
    assert lines(server, thread, "began") == ["x"]


@pytest.mark.parametrize("meanwhile", ["nothing", "a new title", "a crash", "pruning", "a fork"])
def test_a_finished_call_keeps_its_result_and_a_cut_one_is_reported(serve, connect, meanwhile):
    server = serve()
    api = connect(server)
    commands = ["echo quick >> began; echo result", f"until [ -s began ]; do sleep 0.05; done; {SLOW_ONCE}"]
    thread = new_thread(api)
    body = turn(script({"tool_calls": [bash(command)["tool_calls"][0] for command in commands]}), context=SUBAGENTS, stream_mode="tools", on_disconnect="continue")
    with api.stream("POST", f"/threads/{thread}/runs/stream", json=body) as response:
        assert any("on_tool_end" in line for line in response.iter_lines())
    assert within(60, lambda: lines(server, thread, "began") == ["quick", "slow"])
    post(api, f"{response.headers['content-location']}/cancel?wait=true")
    options = {}
    if meanwhile == "a new title":
        post(api, f"/threads/{thread}/state", {"values": {"title": "Renamed"}})
    elif meanwhile == "a crash":
        server.stop(signal.SIGKILL)
        api = connect(server.start())
    elif meanwhile == "pruning":
        post(api, "/threads/prune", {"thread_ids": [thread], "strategy": "keep_latest"})
    elif meanwhile == "a fork":
        options = {"checkpoint": before_tools(api, thread)}

    quick, slow = go_on(api, thread, **options)

    assert quick == "result\n" and "outcome is unknown" in slow
    assert lines(server, thread, "began") == ["quick", "slow"]


def test_a_cancelled_subagent_goes_on_where_it_was(serve, connect):
    server = serve()
    api = connect(server)
    thread = cancelled_during(server, api, subagent(bash("echo first >> began"), bash(SLOW_ONCE), bash("echo last >> began")), ["first", "slow"])
    go_on(api, thread)
    assert lines(server, thread, "began") == ["first", "slow", "last"]


def test_a_call_that_a_client_edited_after_a_cancel_is_a_new_call(serve, connect):
    server = serve()
    api = connect(server)
    thread = cancelled_during(server, api, bash(SLOW_ONCE), ["slow"])
    reply = api.get(f"/threads/{thread}/state").json()["values"]["messages"][-1]
    reply["tool_calls"][0]["args"]["command"] = "echo edited >> began"
    post(api, f"/threads/{thread}/state", {"values": {"messages": [reply]}})
    go_on(api, thread)
    assert lines(server, thread, "began") == ["slow", "edited"]


def test_a_run_from_a_step_that_had_completed_runs_its_calls_again(serve, connect):
    server = serve()
    api = connect(server)
    thread = new_thread(api)
    assert finish(api, thread, turn(script(bash("echo x >> began")))) == "success"
    for runs in (2, 3):
        go_on(api, thread, checkpoint=before_tools(api, thread))
        assert len(lines(server, thread, "began")) == runs


def test_the_same_call_in_a_later_step_runs(serve, connect):
    """Some providers number their calls from zero in each reply, so two steps can hold identical calls."""
    server = serve()
    api = connect(server)
    step = {"tool_calls": [bash(SLOW_ONCE)["tool_calls"][0] | {"id": "call_0"}]}
    thread = new_thread(api)
    run = post(api, f"/threads/{thread}/runs", turn(script(step, step)))["run_id"]
    assert within(60, lambda: lines(server, thread, "began"))
    post(api, f"/threads/{thread}/runs/{run}/cancel?wait=true")
    go_on(api, thread)
    assert lines(server, thread, "began") == ["slow", "slow"]
