"""The API's description of itself, and generated requests against it.

FUZZ_EXAMPLES=200 FUZZ_SEED=7 makes a wider search than the quick one that always runs.
"""

import os
import re

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance, status_code_conformance

import harness
from harness import AGENT, say

EXAMPLES, SEED = int(os.environ.get("FUZZ_EXAMPLES", 8)), int(os.environ.get("FUZZ_SEED", 1))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
ENDLESS = {"GET /threads/{thread_id}/stream", "POST /threads/{thread_id}/stream/events"}
# Generated MCP servers would be started or dialled, and there is never a chat bot to restart.
NOT_FUZZED = ENDLESS | {"PUT /api/mcp/config", "POST /api/channels/{name}/restart"}


@pytest.fixture(scope="module")
def api(tmp_path_factory, model_url):
    """A client of a server of its own, which the generated requests may litter."""
    home = tmp_path_factory.mktemp("fuzzed")
    (home / "langgraph.json").write_text('{"http": {"disable_webhooks": true}}')
    with harness.antler(home, model_url) as server, httpx.Client(base_url=server.url) as http:
        yield http


@pytest.mark.parametrize("prefix", ["", "/api/langgraph"])
def test_the_docs_page_needs_only_this_server(api, prefix):
    page = api.get(f"{prefix}/docs/", follow_redirects=True)
    addresses = re.findall(r'(?:href=|src=|fetch\()"([^"]+)"', page.text)

    assert page.url.path == f"{prefix}/docs" and "default-src 'self'" in page.headers["content-security-policy"]
    assert len(addresses) == 4
    for url in map(page.url.join, addresses):
        assert str(url).startswith(f"{api.base_url}{prefix}/")
        assert api.get(url).status_code == 200


def test_the_document_is_valid_and_complete(api):
    document = api.get("/openapi.json").json()
    operations = [(path, operation) for path, methods in document["paths"].items() for operation in methods.values()]

    schemathesis.openapi.from_dict(document).validate()
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', api.get("/openapi.json").text)) <= set(document["components"]["schemas"])
    assert len({operation["operationId"] for _, operation in operations}) == len(operations)
    for path, operation in operations:
        assert [parameter["name"] for parameter in operation["parameters"] if parameter["in"] == "path"] == re.findall(r"{(\w+)}", path)
        assert operation["summary"] and operation["tags"] and "4XX" in operation["responses"]


def test_the_document_has_every_route_but_the_pages(api):
    source = harness.HERE.parents[1] / "crates" / "antler-server" / "src"
    by_hand = {path for file in source.rglob("*.rs") for path in re.findall(r'\.(?:route|undocumented)\(\s*"(/api/[^"]+)"', file.read_text())}
    documented = set(api.get("/openapi.json").json()["paths"])

    assert {path.rstrip("/") for path in by_hand} | {"/api/memory", "/api/threads/{thread_id}/artifacts/{path}"} <= documented


def real_ids(api):
    """Objects that exist. Generated ids alone would meet nothing but 404."""
    thread_id = api.post("/threads").json()["thread_id"]
    api.post(f"/threads/{thread_id}/runs/wait", json={"assistant_id": AGENT, "input": say("hello"), "stream_resumable": True})
    return {
        "thread_id": thread_id,
        "run_id": api.get(f"/threads/{thread_id}/runs").json()[0]["run_id"],
        "checkpoint_id": api.get(f"/threads/{thread_id}/state").json()["checkpoint_id"],
        "assistant_id": api.post("/assistants", json={"graph_id": AGENT}).json()["assistant_id"],
        "cron_id": api.post("/runs/crons", json={"assistant_id": AGENT, "schedule": "0 0 1 1 *"}).json()["cron_id"],
        "task_id": api.post("/api/scheduled-tasks", json={"title": "t", "prompt": "p", "schedule_type": "cron", "schedule_spec": {"cron": "0 0 1 1 *"}, "timezone": "UTC"}).json()["id"],
        "graph_id": AGENT,
        "schedule": "0 0 1 1 *",
    }


def rewritten(value, real):
    """Without a webhook, so that the server calls nobody, and without a delay to wait for; with `real` ids."""
    if isinstance(value, list):
        return [rewritten(item, real) for item in value]
    if isinstance(value, dict):
        return {key: real.get(key) or rewritten(item, real) for key, item in value.items() if key not in ("webhook", "after_seconds")}
    return value


def fuzz(operation, real):
    @seed(SEED)
    @settings(max_examples=EXAMPLES, database=None, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(case=st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]), aimed=st.sampled_from([True, True, False]))
    def request(case, aimed):
        case.path_parameters = rewritten(case.path_parameters, real if aimed else {})
        case.body = rewritten(case.body, real if aimed else {})
        case.call_and_validate(checks=CHECKS, timeout=20)

    request()


@pytest.mark.timeout(EXAMPLES * 75)
def test_no_request_gets_a_5xx_or_an_undocumented_reply(api, subtests):
    schema = schemathesis.openapi.from_url(f"{api.base_url}/openapi.json")
    operations = {result.ok().label: result.ok() for result in schema.get_all_operations()}

    assert NOT_FUZZED <= set(operations)
    for label in sorted(set(operations) - NOT_FUZZED):
        with subtests.test(label):
            fuzz(operations[label], real_ids(api))
