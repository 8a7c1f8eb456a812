"""Starting a server on a project, editing it, and being told what is wrong with it."""

import json
import sys
import venv

import psutil
import pytest
from langgraph_sdk import get_client

import harness
from graphkit import command, eventually, is_alive, run_becomes, serve, with_graphs
from harness import say, script

pytestmark = pytest.mark.timeout(120)

SPEAKER = """
from graphs.shapes import Logged, chain

speaker = chain(Logged, lambda _: {{"log": [{word!r}]}}).compile()
"""


def refusal_of(server):
    with pytest.raises(RuntimeError) as caught:
        server.start()
    return str(caught.value)


async def test_server_without_python_graphs_starts_no_python(tmp_path, model_url):
    with harness.antler(tmp_path, model_url) as server:
        await get_client(url=server.url, api_key=None).runs.wait(None, harness.AGENT, input=say(script({"text": "hi"})))

        assert psutil.Process(server.child.pid).children(recursive=True) == []


async def test_reload_serves_the_edit_while_an_old_run_finishes(tmp_path, model_url, gate):
    home = with_graphs(tmp_path / "project", "speaker:speaker", "troubles:gated")
    (home / "graphs/speaker.py").write_text(SPEAKER.format(word="old"))
    # One worker for the old code and one for the new. Without a limit, a worker that is slow to answer gets a second beside it.
    with serve(home, model_url, "--reload", ANTLER_PYTHON_WORKERS="2") as server:
        client = get_client(url=server.url, api_key=None)
        held = await client.runs.create((await client.threads.create())["thread_id"], "gated", input=gate.input)
        await gate.shows("waiting")

        (home / "graphs/speaker.py").write_text(SPEAKER.format(word="the new one"))

        await eventually(lambda: client.runs.wait(None, "speaker", input={"log": []}), {"log": ["the new one"]}, 60)
        gate.open()
        await run_becomes(client, held, "success")
        assert gate.marks().count("waiting") == 1

        async def processes():
            return len([child for child in psutil.Process(server.child.pid).children(recursive=True) if is_alive(child)])

        await eventually(processes, 2)  # The new template and its worker.


async def test_project_whose_import_starts_a_thread_is_not_forked(tmp_path, model_url):
    home = with_graphs(tmp_path, "pooled:pooled")
    source = "from concurrent.futures import ThreadPoolExecutor\nfrom graphs.shapes import Logged, chain\n\npool = ThreadPoolExecutor(1)\npool.submit(int).result()\n"
    (home / "graphs/pooled.py").write_text(source + "pooled = chain(Logged, lambda _: {'log': [pool.submit(int, '7').result(20)]}).compile()\n")

    with serve(home, model_url) as server:
        assert await get_client(url=server.url, api_key=None).runs.wait(None, "pooled", input={"log": []}) == {"log": [7]}


async def test_run_waits_while_the_only_worker_is_blocked(tmp_path, model_url, gate):
    with serve(with_graphs(tmp_path / "project", "troubles:rogue", "troubles:echo"), model_url, ANTLER_PYTHON_WORKERS="1") as server:
        client = get_client(url=server.url, api_key=None)
        threads = [(await client.threads.create())["thread_id"] for _ in range(2)]
        blocking = await client.runs.create(threads[0], "rogue", input=gate.input | {"deed": "block"})
        await gate.shows("block")
        waiting = await client.runs.create(threads[1], "echo", input=say("abc"))

        await client.runs.cancel(threads[0], blocking["run_id"])

        await run_becomes(client, waiting, "success")
        assert (await client.runs.get(threads[0], blocking["run_id"]))["status"] == "interrupted"


def test_environment_without_langgraph_is_named_with_the_command_that_fills_it(tmp_path, model_url):
    home = with_graphs(tmp_path, "states:tally")
    venv.create(home / ".venv")
    (home / "uv.lock").touch()

    refusal = refusal_of(harness.antler(home, model_url))

    assert f"{home}/.venv/bin/python3 cannot import LangGraph" in refusal and "`uv sync`" in refusal


def test_typescript_graph_is_refused(tmp_path, model_url):
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": {"agent": "./src/graph.ts:graph"}}))

    assert "graphs.agent: Antler does not run TypeScript" in refusal_of(serve(tmp_path, model_url))


def test_auth_that_does_not_import_stops_the_start(tmp_path, model_url):
    (tmp_path / "langgraph.json").write_text(json.dumps({"auth": {"path": "./absent.py:auth"}}))

    assert "auth.path cannot be imported" in refusal_of(serve(tmp_path, model_url))


async def test_app_that_does_not_import_is_left_out_if_it_is_the_only_python(tmp_path, model_url):
    (tmp_path / "langgraph.json").write_text(json.dumps({"http": {"app": "./absent.py:app"}}))

    with serve(tmp_path, model_url) as server:
        assert "http.app is left out" in server.log.read_text()
        assert await get_client(url=server.url, api_key=None).assistants.count() == 1


def test_doctor_imports_each_graph(tmp_path, model_url):
    home = with_graphs(tmp_path, "states:tally", "needy:needy")
    (home / "graphs/needy.py").write_text("\nimport no_such_package\n")

    report = command(serve(home, model_url), "doctor")

    assert report.returncode == 1 and "ok    graphs.tally: ./graphs/states.py:tally imports" in report.stdout
    assert f"FAIL  graphs.needy: ModuleNotFoundError: No module named 'no_such_package'. Install it with `{sys.executable} -m pip install no-such-package`" in report.stdout
    assert 'needy.py", line 2' in report.stdout


async def test_example_project_pauses_and_goes_on(tmp_path, model_url):
    with serve(tmp_path, model_url, "--config", harness.HERE.parents[1] / "examples/refunds/langgraph.json") as server:
        client = get_client(url=server.url, api_key=None)
        thread_id = (await client.threads.create())["thread_id"]

        paused = await client.runs.wait(thread_id, "refunds", input=say("Please refund 250 for the kettle"))
        done = await client.runs.wait(thread_id, "refunds", command={"resume": "yes"})

    assert paused["__interrupt__"][0]["value"] == "Approve a refund of 250? Answer yes or no."
    assert done["messages"][-1]["content"] == "Refunded 250. That makes 250 in all."
