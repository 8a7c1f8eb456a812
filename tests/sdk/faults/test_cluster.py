"""Any node serves anything."""

import json
import subprocess

import httpx
import pytest

import harness
from clusterkit import Cluster, joined, tokens
from faultkit import at_once, events_of, eventually, numbered_words, read_until_message, run_body, shell_calls, wait_for_files
from harness import AGENT, script
from protocol.loopbackkit import service

pytestmark = pytest.mark.cluster
GATE = shell_calls(gate=wait_for_files("go"))
ENDLESS = {"tokens": 5000, "gap_ms": 20}


@pytest.fixture(scope="module")
def pair(tmp_path_factory, model_url, postgres_server):
    with Cluster(tmp_path_factory.mktemp("pair"), harness.ModelLog(model_url), postgres_server.new_database()) as cluster:
        cluster.a, cluster.b = cluster.nodes(2)
        yield cluster


@pytest.fixture
def a(pair):
    return pair.a


@pytest.fixture
def b(pair):
    return pair.b


@pytest.fixture
def thread(a):
    return a.new_thread()


@pytest.fixture
def open_gate(pair, thread):
    """Ends the GATE command, once its node has heard of the subscriber on the other node and so stores the run's events."""

    def open_it():
        eventually(lambda: pair.query(f"SELECT 1 FROM event_batches JOIN runs USING (run_id) WHERE thread_id = '{thread}'"), "events are stored")
        eventually(pair.workspace(thread).exists, "the command has begun")
        (pair.workspace(thread) / "go").write_text("go")

    return open_it


def test_nodes_that_start_together_migrate_once_beside_deerflows_tables(cluster):
    cluster.query("CREATE TABLE public.checkpoints (theirs text); INSERT INTO public.checkpoints VALUES ('kept')")

    first, *others = cluster.nodes(4)

    thread = first.new_thread()
    for node in others:
        node.assert_usable(thread)
    assert cluster.query("SELECT * FROM public.checkpoints") == [["kept"]]


def test_a_database_that_cannot_be_used_is_named_without_its_password(cluster, postgres_server):
    def refusal(uri):
        process = cluster.prepare(DATABASE_URI=uri).process
        done = subprocess.run(process.command, cwd=process.cwd, env=process.env, capture_output=True, text=True, timeout=30)
        assert done.returncode == 1 and postgres_server.password not in done.stderr
        return done.stderr

    assert "password authentication failed" in refusal(cluster.uri.replace("@", "-wrong@"))
    assert '"missing" does not exist' in refusal(f"{postgres_server.uri}/missing")
    assert "percent-encoded" in refusal(cluster.uri.replace("@", "x/y@"))
    assert "sslpassword" in refusal(f"{cluster.uri}?sslpassword={postgres_server.password}")
    cluster.nodes(1)[0].process.stop()
    cluster.query("INSERT INTO _sqlx_migrations VALUES (9999, 'from the future', now(), true, '', 0)")
    assert "a newer Antler" in refusal(cluster.uri)


def test_a_role_needs_only_a_schema_of_its_own(cluster, postgres_server):
    cluster.query(f"CREATE ROLE modest LOGIN PASSWORD '{postgres_server.password}'; CREATE SCHEMA antler AUTHORIZATION modest")
    [node] = cluster.nodes(1, DATABASE_URI=cluster.uri.replace("//antler:", "//modest:"))
    node.assert_usable(node.new_thread())


@pytest.mark.parametrize("resumable", [False, True])
def test_a_run_is_streamed_live_and_whole_by_another_node(a, b, thread, open_gate, resumable):
    run = a.start_run(thread, script(GATE, {"tokens": 60, "gap_ms": 20}), stream_resumable=resumable)

    with joined(b, f"/threads/{thread}/runs/{run}/stream") as response:
        open_gate()
        events = list(events_of(response))

    assert tokens(events) == numbered_words(60)
    assert [event.data for event in events if event.name == "values"][-1] == a.values(thread)


def test_tokens_reach_another_node_while_they_are_written_and_a_cancel_there_keeps_them(a, b, thread):
    run = a.start_run(thread, script(ENDLESS))

    with joined(b, f"/threads/{thread}/runs/{run}/stream") as response:
        events = events_of(response)
        word = read_until_message(events, "w").data[0]["content"]
        b.cancel(thread, run)
        list(events)

    assert b.ok("GET", f"/threads/{thread}/runs/{run}")["status"] == "interrupted"
    assert word in b.contents(thread, "ai")[0]


def test_a_stream_is_resumed_on_another_node_without_a_gap_or_a_repeat(a, b, thread):
    with a.streaming(thread, script({"tokens": 80, "gap_ms": 20}), stream_resumable=True) as (run, events):
        seen = [next(events) for _ in range(10)]

    with joined(b, f"/threads/{thread}/runs/{run}/stream", seen[-1].id) as response:
        seen += events_of(response)

    assert tokens(seen) == numbered_words(80)


def test_a_run_is_waited_for_on_another_node(a, b, thread):
    run = a.start_run(thread, script({"text": "at last", "wait_ms": 300}))
    assert b.ok("GET", f"/threads/{thread}/runs/{run}/join")["messages"][-1]["content"] == "at last"


def test_a_thread_is_followed_from_another_node_until_it_is_deleted(a, b, thread, open_gate):
    with joined(b, f"/threads/{thread}/stream", stream_mode=["run_modes", "state_update"]) as response:
        events = events_of(response)
        a.start_run(thread, script(GATE, {"text": "first"}))
        open_gate()
        read_until_message(events, "first")
        a.start_run(thread, script({"text": "second"}))
        read_until_message(events, "second")
        a.settled(thread)
        a.ok("POST", f"/threads/{thread}/state", {"values": {"title": "renamed"}})
        assert next(event for event in events if event.name == "state_update").data["state"]["values"]["title"] == "renamed"
        a.ok("DELETE", f"/threads/{thread}")
        assert list(events) == []


def test_the_queue_keeps_its_order_across_nodes_and_a_queued_stream_misses_nothing(a, b, thread, open_gate):
    a.start_run(thread, script(GATE, {"text": "0"}))
    for number in range(1, 7):
        (a, b)[number % 2].start_run(thread, script({"text": str(number)}))

    with b.stream("POST", f"/threads/{thread}/runs/stream", json=run_body(script({"text": "7"}))) as response:
        open_gate()
        assert tokens(events_of(response)) == "7"

    assert a.contents(thread, "ai") == ["", *"01234567"]


def test_of_simultaneous_runs_that_reject_one_is_admitted(a, b, thread):
    body = run_body(script(ENDLESS), multitask_strategy="reject")
    answers = at_once(10, lambda index: (a, b)[index % 2].post(f"/threads/{thread}/runs", json=body))
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 9
    b.ok("DELETE", f"/threads/{thread}")


@pytest.mark.parametrize("strategy", ["interrupt", "rollback"])
def test_a_run_makes_way_for_one_on_another_node(a, b, thread, strategy):
    with a.streaming(thread, script(ENDLESS)) as (_, events):
        read_until_message(events, "w1")
        assert b.play(thread, {"text": "instead"}, multitask_strategy=strategy).status == "success"
        list(events)

    replies = a.contents(thread, "ai")
    assert replies[-1] == "instead" and len(replies) == (2 if strategy == "interrupt" else 1)


def test_a_request_that_is_repeated_on_both_nodes_starts_one_run(a, b):
    body = run_body(script({"text": "once"}), on_completion="keep")
    runs = at_once(8, lambda index: (a, b)[index % 2].ok("POST", "/runs", body, headers={"Idempotency-Key": "same"}))
    assert len({run["run_id"] for run in runs}) == 1


def test_simultaneous_edits_on_both_nodes_are_all_kept(a, b, thread):
    assistant = a.ok("POST", "/assistants", {"graph_id": AGENT})["assistant_id"]
    for path in (f"/threads/{thread}", f"/assistants/{assistant}"):
        at_once(10, lambda index, path=path: (a, b)[index % 2].ok("PATCH", path, {"metadata": {f"k{index}": index}}))
        assert b.ok("GET", path)["metadata"].items() >= {f"k{index}": index for index in range(10)}.items()


def test_no_node_serves_a_stale_thread(a, b, thread):
    def check(expected):
        assert a.contents(thread, "ai") == b.contents(thread, "ai") == expected

    a.play(thread, {"text": "one"})
    check(["one"])
    fork = a.ok("GET", f"/threads/{thread}/state")["checkpoint"]
    b.play(thread, {"text": "two"})
    check(["one", "two"])
    a.play(thread, {"text": "other"}, checkpoint=fork)
    check(["one", "other"])
    b.ok("POST", "/threads/prune", {"thread_ids": [thread], "strategy": "keep_latest"})
    for _ in range(4):
        b.play(thread, {"text": "more"})
    check(["one", "other", *["more"] * 4])
    assert len(a.ok("POST", f"/threads/{thread}/history", {"limit": 100})) == len(b.ok("POST", f"/threads/{thread}/history", {"limit": 100}))
    a.ok("DELETE", f"/threads/{thread}")
    a.new_thread(thread_id=thread)
    a.play(thread, {"text": "anew"})
    check(["anew"])


def test_deleting_a_thread_stops_its_run_on_another_node_and_leaves_no_files(pair, a, b, thread):
    with a.streaming(thread, script(shell_calls(long="echo x > began; sleep 100"))) as (_, events):
        eventually((pair.workspace(thread) / "began").exists, "the command has begun")
        b.ok("DELETE", f"/threads/{thread}")
        list(events)

    assert not pair.workspace(thread).parents[1].exists()


def test_a_delayed_run_without_a_thread_answers_whoever_waits_for_it(a, b):
    answers = at_once(6, lambda index: (a, b)[index % 2].ok("POST", "/runs/wait", run_body(script({"text": "late"}), after_seconds=1)))
    assert [answer["messages"][-1]["content"] for answer in answers] == ["late"] * 6


def test_any_name_is_kept_or_refused_with_the_cause(a, b):
    odd = "nul \0 and \x01 and \x010"
    a.ok("PUT", "/store/items", {"namespace": ["odd", odd], "key": odd, "value": {odd: odd}})
    [item] = b.ok("POST", "/store/items/search", {"namespace_prefix": ["odd", odd]})["items"]
    assert (item["namespace"], item["key"], item["value"]) == (["odd", odd], odd, {odd: odd})

    refusal = a.put("/store/items", json={"namespace": ["odd"], "key": "".join(script() for _ in range(300)), "value": {}})
    assert refusal.status_code == 422 and "long" in refusal.text


def test_a_burst_of_jobs_is_worked_off_although_the_planner_expects_an_empty_table(cluster):
    cluster.nodes(1)
    job = "INSERT INTO jobs (kind, key, owner, due_at, payload) SELECT 'webhook', n, '', n, '{\"url\": \"refused\", \"body\": {}}'"
    cluster.query(f"{job} FROM generate_series(0, 0) AS n; DELETE FROM jobs")
    cluster.query("ANALYZE jobs")

    cluster.query(f"{job} FROM generate_series(1, 40) AS n")

    eventually(lambda: cluster.query("SELECT count(*) FROM jobs") == [["0"]], "the jobs are done")


def test_memory_jobs_and_webhooks_happen_once(tmp_path, postgres_server):
    config = tmp_path / "config.yaml"
    config.write_text(harness.CONFIG.read_text().replace("memory:\n  enabled: false", "memory:\n  debounce_seconds: 1\n  model_name: seer"))
    (tmp_path / "langgraph.json").write_text(json.dumps({"webhooks": {"url": {"disable_loopback": False}}}))
    with harness.scripted_model(tmp_path) as provider, Cluster(tmp_path, harness.ModelLog(provider.url), postgres_server.new_database()) as cluster:
        httpx.put(f"{provider.url}/replies/scripted-seer", content="{}")
        with service(lambda _: (200, {})) as receiver:
            turns = [node.play(node.new_thread(), {"text": "noted"}, webhook=receiver.url) for node in cluster.nodes(3, config=config) * 2]
            eventually(lambda: cluster.query("SELECT count(*) FROM jobs") == [["0"]], "the jobs are done")

        assert len(receiver.requests) == len({request.body["run_id"] for request in receiver.requests}) == 6
        for turn in turns:
            assert [entry["body"]["model"] for entry in cluster.model.entries(turn.text)].count("scripted-seer") == 1
