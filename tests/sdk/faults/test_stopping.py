"""A run is stopped, by its user or by a shutdown: what was done is kept."""

import signal

import pytest

import harness
from faultkit import Api, crash, eventually, numbered_words, read_until_message, shell_calls, wait_for_files
from harness import call, script

pytestmark = pytest.mark.timeout(120)


def test_a_cancel_keeps_the_text_that_was_shown_under_its_id(api, thread):
    with api.streaming(thread, script({"tokens": 1000, "gap_ms": 30})) as (run, events):
        first = read_until_message(events, "w0")
        api.cancel(thread, run)
        shown = "w0" + "".join(event.data[0]["content"] for event in events if event.name == "messages")

    [kept] = api.messages(thread, "ai")
    assert (kept["id"], kept["content"], kept["response_metadata"]["finish_reason"]) == (first.data[0]["id"], shown, "cancelled")
    assert api.post(f"/threads/{thread}/runs/{run}/cancel").status_code == 404
    api.assert_usable(thread)


def test_a_cancel_keeps_the_results_of_tools_that_had_finished(api, thread):
    with api.streaming(thread, script(shell_calls(slow="sleep 60", quick="echo quick-result"))) as (run, events):
        read_until_message(events, "quick-result")
        api.cancel(thread, run)

    assert api.contents(thread, "tool") == ["quick-result\n"]
    api.assert_usable(thread)


def test_the_title_outlives_a_run_from_a_stale_checkpoint(api, thread):
    api.play(thread, {"text": "first"})
    stale = api.ok("GET", f"/threads/{thread}/state")["checkpoint"]
    api.ok("POST", f"/threads/{thread}/state", {"values": {"title": "Renamed"}})

    api.play(thread, {"text": "second"}, checkpoint=stale)

    assert (api.values(thread)["title"], api.contents(thread, "ai")) == ("Renamed", ["first", "second"])


class TestAcrossARestart:
    @pytest.fixture
    def api(self, server, model):
        with Api(server.url, model) as client:
            yield client

    def workspace(self, server, thread):
        return server.cwd / ".deer-flow/threads" / thread / "user-data/workspace"

    @pytest.mark.parametrize("action", ["interrupt", "rollback"])
    def test_a_cancel_survives_a_crash(self, server, api, thread, model, action):
        text = script({"tokens": 1000, "gap_ms": 30})
        with api.streaming(thread, text) as (run, events):
            read_until_message(events, "w0")
            api.ok("POST", f"/threads/{thread}/runs/{run}/cancel", params={"action": action})
            crash(server)

        api.settled(thread)
        assert [each["status"] for each in api.ok("GET", f"/threads/{thread}/runs")] == {"interrupt": ["interrupted"], "rollback": []}[action]
        assert len(model.agent_requests(text)) == 1

    def test_a_shutdown_waits_for_a_command_and_the_run_goes_on_afterwards(self, server, api, thread):
        run = api.start_run(thread, script(shell_calls(work="echo ran >> starts; sleep 3; echo finished"), {"text": "carried on"}))
        eventually((self.workspace(server, thread) / "starts").exists, "the command has begun")

        server.stop(signal.SIGTERM)

        assert server.child.returncode == 0
        server.start()
        assert api.outcome(thread, run) == "success"
        assert api.contents(thread)[-2:] == ["finished\n", "carried on"]
        assert api.shell(thread, "cat starts") == "ran"

    def test_a_subagents_finished_tool_is_not_run_again(self, server, api, thread, model):
        job = script(shell_calls(once="echo ran >> once"), shell_calls(cut="echo ran >> cut; sleep 60"), {"text": "job done"})
        delegate = call("task", description="errand", prompt=job, subagent_type="bash")
        run = api.start_run(thread, script(delegate), context={"subagent_enabled": True})
        eventually((self.workspace(server, thread) / "cut").exists, "the second command has begun")

        crash(server)

        assert api.outcome(thread, run) == "success"
        assert api.contents(thread, "tool") == ["Task Succeeded. Result: job done"]
        assert api.shell(thread, "cat once cut") == "ran\nran"

    def test_two_servers_on_one_folder_share_threads_and_take_over_from_each_other(self, server, api, thread, model):
        with harness.antler(server.cwd, model.url) as second, Api(second.url, model) as other:
            first_run = api.start_run(thread, script(shell_calls(wait=wait_for_files("go")), {"tokens": 40, "gap_ms": 50}))
            second_run = other.start_run(thread, script({"text": "second"}))
            eventually(self.workspace(server, thread).exists, "the first run has begun")
            assert other.ok("GET", f"/threads/{thread}/runs/{second_run}")["status"] == "pending"

            server.stop(signal.SIGKILL)

            assert "messages" in other.ok("GET", f"/threads/{thread}/runs/{second_run}/join")
            assert other.outcome(thread, first_run) == "success"
            assert other.contents(thread, "ai") == ["", numbered_words(40), "second"]
