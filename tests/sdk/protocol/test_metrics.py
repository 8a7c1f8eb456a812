"""What `/metrics` counts, on a server of its own."""

import httpx
from langgraph_sdk import get_client

import harness
from harness import AGENT
from protokit import failing_turn, hold, new_id, turn


def samples(url):
    lines = [line for line in httpx.get(f"{url}/metrics").text.splitlines() if not line.startswith("#")]
    return {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}


async def test_runs_are_counted(tmp_path, model_url, model):
    with harness.antler(tmp_path, model_url) as server:
        async with get_client(url=server.url, api_key=None) as client:
            thread_id = (await client.threads.create())["thread_id"]
            await client.runs.wait(None, AGENT, input=turn("hello", "hi"))
            await client.runs.wait(None, AGENT, input=turn("hello", "hi"), interrupt_before=["model"])
            await client.runs.wait(None, AGENT, input=failing_turn(), raise_error=False)
            held = await hold(client, model, thread_id)
            await client.runs.create(thread_id, AGENT, input=turn("later", "hi"), after_seconds=600)
            busy = samples(server.url)
            await client.runs.cancel(thread_id, held["run_id"], wait=True)
        after = samples(server.url)

    assert (busy["antler_runs_running"], busy["antler_runs_pending"], busy['antler_runs_total{outcome="cancelled"}']) == (1, 1, 0)
    assert (after["antler_runs_running"], after["antler_runs_pending"]) == (0, 1)
    assert [after[f'antler_runs_total{{outcome="{outcome}"}}'] for outcome in ("completed", "paused", "failed", "cancelled")] == [1, 1, 1, 1]
    buckets = [count for series, count in after.items() if series.startswith("antler_run_duration_seconds_bucket")]
    assert buckets == sorted(buckets) and buckets[-2:] == [4, 4] and after["antler_run_duration_seconds_count"] == 4
    assert after["antler_run_duration_seconds_sum"] > 0


def test_requests_are_counted_by_template(tmp_path, model_url):
    with harness.antler(tmp_path, model_url) as server, httpx.Client(base_url=server.url) as http:
        for index in range(3):
            http.get(f"/threads/{new_id()}")
            http.request(f"MADEUP{index}", f"/{new_id()}")
        http.get("/api/langgraph/info", headers={"Origin": "https://stranger.example"})
        counted = {series.removeprefix("antler_http_requests_total"): count for series, count in samples(server.url).items() if "_http_" in series}

    assert counted == {
        '{method="GET",route="/ok",status="200"}': 1,
        '{method="GET",route="/threads/{thread_id}",status="404"}': 3,
        '{method="other",route="other",status="404"}': 3,
        '{method="GET",route="/api/langgraph/info",status="403"}': 1,
    }


async def test_waits_first_tokens_tokens_and_tools_are_measured(tmp_path, model_url):
    steps = [harness.bash("sleep 0.3") | {"wait_ms": 300}, harness.call('made "up"'), {"text": "done"}]
    with harness.antler(tmp_path, model_url) as server:
        async with get_client(url=server.url, api_key=None) as client:
            thread_id = (await client.threads.create())["thread_id"]
            runs = [await client.runs.create(thread_id, AGENT, input=it) for it in (harness.say(harness.script(*steps)), turn("queued", "hi"))]
            await client.runs.join(thread_id, runs[1]["run_id"])
            charges = [charge for run in runs for charge in (await client.runs.get(thread_id, run["run_id"]))["usage"]["breakdown"]]
        found = samples(server.url)

    assert (found["antler_run_wait_seconds_count"], found["antler_first_token_seconds_count"], found["antler_database_up"]) == (2, 2, 1)
    assert found["antler_run_wait_seconds_sum"] > 0 and found["antler_first_token_seconds_sum"] >= 0.3
    assert found['antler_tool_duration_seconds_sum{tool="bash"}'] >= 0.3 and found['antler_tool_duration_seconds_bucket{le="0.25",tool="bash"}'] == 0
    assert (found['antler_tool_errors_total{tool="bash"}'], found['antler_tool_errors_total{tool="unknown"}']) == (0, 1)
    for kind in ("input", "output"):
        assert found[f'antler_tokens_total{{model="plain",type="{kind}"}}'] == sum(it[f"{kind}_tokens"] for it in charges if it["model"] == "plain") > 0
