"""A node dies or freezes, or the database goes away."""

import signal
import threading
import time

import httpx
import pytest

import postgres
from clusterkit import Cluster, joined, proxy_that_drops_commit_reply, proxy_that_fails_over, tokens
from faultkit import WORKSPACE, at_once, events_of, eventually, numbered_words, read_until_message, run_body, shell_calls, wait_for_files
from harness import call, script

pytestmark = pytest.mark.cluster


def test_a_killed_nodes_runs_are_finished_within_15_seconds_and_no_finished_tool_runs_again(cluster):
    a, b, c = cluster.nodes(3)
    threads = [a.new_thread() for _ in range(4)]
    text = script(shell_calls(once="echo ran >> once"), shell_calls(cut="echo ran >> cut; sleep 60"), {"text": "carried on"})
    runs = [a.start_run(thread, text) for thread in threads]
    queued = a.start_run(threads[0], script({"text": "queued"}))
    for thread in threads:
        eventually((cluster.workspace(thread) / "cut").exists, "the second command has begun")

    a.process.stop(signal.SIGKILL)
    killed_at = time.monotonic()

    assert [b.outcome(thread, run) for thread, run in zip(threads, runs, strict=True)] == ["success"] * 4
    assert time.monotonic() - killed_at < 15
    assert c.outcome(threads[0], queued) == "success"
    for thread in threads:
        assert [(cluster.workspace(thread) / name).read_text() for name in ("once", "cut")] == ["ran\n"] * 2
        assert "unknown" in c.contents(thread, "tool")[1] and c.contents(thread, "ai").count("carried on") == 1


def test_a_node_that_wakes_after_its_lease_writes_nothing_and_starts_no_tool(cluster, model, reply_gate):
    a, b = cluster.nodes(2, SCRIPTED_MODEL_URL=f"{reply_gate.url}/v1")
    thread = a.new_thread()
    tools = shell_calls(once="echo ran >> once")["tool_calls"] + call("ls", description="look", path=WORKSPACE)["tool_calls"]
    text = script({"tool_calls": tools}, {"text": "finished"})

    with a.streaming(thread, text, stream_mode=["tools"]) as (run, events):
        eventually(reply_gate.is_reached, "the reply is held before its last chunk")
        a.process.child.send_signal(signal.SIGSTOP)
        assert b.outcome(thread, run) == "success"
        reply_gate.open()
        stored = [cluster.query(f"SELECT xmin, * FROM {table}") for table in ("threads", "runs", "checkpoints", "step_journal", "usage")]

        a.process.child.send_signal(signal.SIGCONT)

        # The end of the reply that asks for the tools is lying in its socket. The stream breaks, so that a client reconnects.
        with pytest.raises(httpx.RemoteProtocolError):
            for event in events:
                assert event.name != "tools"

    assert a.values(thread) == b.values(thread)
    assert [cluster.query(f"SELECT xmin, * FROM {table}") for table in ("threads", "runs", "checkpoints", "step_journal", "usage")] == stored
    assert (cluster.workspace(thread) / "once").read_text() == "ran\n"
    assert len(model.agent_requests(text)) == 3
    a.assert_usable(thread)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["shutdown", "crash"])
def test_requests_get_503_while_the_database_is_away_and_then_the_runs_go_on(tmp_path, model, how):
    with postgres.Server() as database, Cluster(tmp_path, model, database.new_database()) as cluster:
        a, b = cluster.nodes(2)
        working, talking = a.new_thread(), b.new_thread()
        run = a.start_run(working, script(shell_calls(first=f"echo ran >> log; {wait_for_files('go')}"), shell_calls(second="echo ran >> log")))
        eventually((cluster.workspace(working) / "log").exists, "the first command has begun")
        with b.streaming(talking, script({"tokens": 100, "gap_ms": 20}), stream_resumable=True) as (talk, events):
            seen = [read_until_message(events, "w0")]
            with joined(a, f"/threads/{talking}/runs/{talk}/stream", "0") as afar:
                database.stop(how)
                (cluster.workspace(working) / "go").write_text("go")

                for node in (a, b):
                    refusal = node.post("/threads", json={})
                    assert refusal.status_code == 503 and "database is unavailable" in refusal.text
                    assert (node.get("/ok").status_code, node.get("/ok?check_db=1").status_code) == (200, 503)
                if how == signal.SIGQUIT:
                    time.sleep(10)  # The fault itself: an outage that is longer than a lease.
                assert (cluster.workspace(working) / "log").read_text() == "ran\n"
                database.start()

                assert tokens([*seen, *events]) == tokens(events_of(afar)) == numbered_words(100)

        for node in (a, b):
            eventually(lambda node=node: node.get("/ok?check_db=1").is_success, "the node is ready")
        assert (b.outcome(working, run), a.outcome(talking, talk)) == ("success", "success")
        assert (cluster.workspace(working) / "log").read_text() == "ran\nran\n"
        assert cluster.query("SELECT attempt FROM runs") == [["1"], ["1"]]


def test_a_database_that_vanishes_without_closing_its_connections_holds_nothing_up(cluster):
    failover = threading.Event()
    with proxy_that_fails_over(cluster.uri, failover) as uri:
        [node] = cluster.nodes(1, DATABASE_URI=uri)
        thread = node.new_thread()
        run = node.start_run(thread, script(shell_calls(gate=f"echo ran >> log; {wait_for_files('go')}"), {"text": "carried on"}))
        eventually((cluster.workspace(thread) / "log").exists, "the command has begun")
        requests = [("POST", "/threads/search", {}), ("PATCH", f"/threads/{thread}", {}), ("POST", "/store/items/search", {"namespace_prefix": []})]
        requests = [*requests, ("GET", "/ok?check_db=1", None)] * 4

        def statuses():
            return set(at_once(len(requests), lambda index: node.request(*requests[index][:2], json=requests[index][2]).status_code))

        assert statuses() == {200}

        failover.set()
        (cluster.workspace(thread) / "go").write_text("go")

        assert statuses() <= {200, 503}
        eventually(lambda: node.get("/ok?check_db=1").is_success, "the node is ready")
        assert node.outcome(thread, run) == "success"
        assert (node.contents(thread, "ai")[-1], (cluster.workspace(thread) / "log").read_text()) == ("carried on", "ran\n")


def test_a_node_stops_although_the_database_is_away_and_its_run_goes_on_later(tmp_path, model):
    with postgres.Server() as database, Cluster(tmp_path, model, database.new_database()) as cluster:
        a, b = cluster.nodes(2)
        thread = a.new_thread()
        run = a.start_run(thread, script({"text": "at last", "wait_ms": 1500}))
        database.stop()

        a.process.stop()

        assert a.process.child.returncode == 0
        database.start()
        eventually(lambda: b.get("/ok?check_db=1").is_success, "the other node is ready")
        assert b.outcome(thread, run) == "success"


def test_a_run_whose_commit_was_never_acknowledged_is_not_left_hanging(cluster):
    text = script({"text": "ran all the same"})
    with proxy_that_drops_commit_reply(cluster.uri, text.split()[0]) as uri:
        [node] = cluster.nodes(1, DATABASE_URI=uri)
        thread = node.new_thread()

        assert node.post(f"/threads/{thread}/runs", json=run_body(text)).status_code == 503

        assert node.settled(thread) == "idle"
        assert node.contents(thread, "ai") == ["ran all the same"]
