"""A rollback erases a run, but not the record of the commands that it ran for an earlier one."""

from faultkit import eventually
from harness import AGENT, bash, script

APPROVE = {"assistant_id": AGENT, "command": {"resume": {"decisions": [{"type": "approve"}]}}}


def test_an_approved_command_runs_once_although_its_run_is_rolled_back(api, thread, model):
    text = script(bash("echo once >> log"), {"text": "slow", "wait_ms": 60_000})
    api.outcome(thread, api.start_run(thread, text, context={"approval_tools": ["bash"]}))
    for model_calls in (2, 3):
        run = api.ok("POST", f"/threads/{thread}/runs", APPROVE)["run_id"]
        eventually(lambda expected=model_calls: len(model.agent_requests(text)) == expected, "the model is called")
        api.ok("POST", f"/threads/{thread}/runs/{run}/cancel", params={"wait": "1", "action": "rollback"})
    assert api.shell(thread, "cat log") == "once"
