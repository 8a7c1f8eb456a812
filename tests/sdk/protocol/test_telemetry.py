"""JSON logs, and traces as OpenTelemetry's own classes read them."""

import json
from collections import Counter

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

import harness
from harness import AGENT, call, say, script
from loopbackkit import service
from protokit import eventually, failing_turn, new_id

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
LOOK = call("ls", description="look", path="/mnt/user-data/workspace")


def attributes(holder):
    def plain(value):
        return [plain(it) for it in value.array_value.values] if value.HasField("array_value") else getattr(value, value.WhichOneof("value"))

    return {attribute.key: plain(attribute.value) for attribute in holder.attributes}


def spans(collector):
    return [span for request in collector.requests if request.status == 200 for span in request.body.resource_spans[0].scope_spans[0].spans]


def run(server, input, headers=None, **options):
    thread = new_id()
    body = {"assistant_id": AGENT, "input": input, "if_not_exists": "create"} | options
    answer = httpx.post(f"{server.url}/threads/{thread}/runs/wait", json=body, headers=headers, timeout=30).raise_for_status()
    return thread, answer.headers["content-location"].rsplit("/", 1)[1], answer


@pytest.fixture
def collector():
    with service(lambda _: (200, {}), ExportTraceServiceRequest.FromString) as collector:
        yield collector


async def test_a_run_is_one_trace_under_its_callers_and_holds_nothing_that_was_said(tmp_path, model_url, collector):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20a2V5==",
        "OTEL_SERVICE_NAME": "agents",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=beaten, deployment.environment.name=test",
        "OTEL_BSP_SCHEDULE_DELAY": "600000",  # so the shutdown has to send them
    }
    delegate = call("task", description="errand", prompt=script({"text": "private"}), subagent_type="general-purpose")
    with harness.antler(tmp_path, model_url, env=env) as server:
        turn = say(script(LOOK, delegate, {"text": "private"}))
        thread, run_id, _ = run(server, turn, {"traceparent": f"00-{TRACE}-{PARENT}-01"}, context={"subagent_enabled": True})

    async def exports():
        return len(collector.requests)

    await eventually(exports, 1)  # The server may exit before the collector has read what it sent.
    [request], found = collector.requests, spans(collector)
    assert (request.path, request.headers["Content-Type"], request.headers["Authorization"]) == ("/v1/traces", "application/x-protobuf", "Basic a2V5==")
    assert attributes(request.body.resource_spans[0].resource).items() >= {"service.name": "agents", "deployment.environment.name": "test"}.items()
    assert "private" not in str(request.body)
    names = {span.span_id.hex(): span.name for span in found} | {PARENT: "caller"}
    assert Counter((names[span.parent_span_id.hex()], span.name) for span in found) == {
        ("caller", "invoke_agent lead_agent"): 1,
        ("invoke_agent lead_agent", "chat scripted-plain"): 3,
        ("invoke_agent lead_agent", "chat scripted-titler"): 1,
        ("invoke_agent lead_agent", "execute_tool ls"): 1,
        ("invoke_agent lead_agent", "execute_tool task"): 1,
        ("execute_tool task", "invoke_agent general-purpose"): 1,
        ("invoke_agent general-purpose", "chat scripted-plain"): 1,
    }
    assert all(span.trace_id.hex() == TRACE and 0 < span.start_time_unix_nano < span.end_time_unix_nano and not span.status.code for span in found)
    by_name = {span.name: span for span in found}
    assert attributes(by_name["invoke_agent lead_agent"]).items() >= {"gen_ai.conversation.id": thread, "antler.run.id": run_id}.items()
    assert attributes(by_name["execute_tool ls"]).items() >= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ls"}.items()
    chat = attributes(by_name["chat scripted-plain"])
    assert by_name["chat scripted-plain"].kind == Span.SPAN_KIND_CLIENT and chat["gen_ai.usage.input_tokens"] > 0 < chat["gen_ai.usage.output_tokens"]
    assert chat.items() >= {"gen_ai.provider.name": "openai", "gen_ai.request.model": "scripted-plain", "gen_ai.response.finish_reasons": ["stop"]}.items()


async def test_failures_are_marked_a_busy_collector_is_asked_again_and_a_caller_may_opt_out(tmp_path, model_url):
    statuses = iter([503])
    with service(lambda _: (next(statuses, 200), {}), ExportTraceServiceRequest.FromString) as collector:
        env = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/in", "OTEL_BSP_SCHEDULE_DELAY": "50"}
        with harness.antler(tmp_path, model_url, env=env) as server:
            run(server, say("hello"), {"traceparent": f"00-{TRACE}-{PARENT}-00"})
            run(server, failing_turn())

            async def both_have_come():
                return len(spans(collector)) >= 2

            await eventually(both_have_come, True)

    assert {request.path for request in collector.requests} == {"/in"}
    assert [(span.name, span.status.code) for span in spans(collector)] == [("chat scripted-plain", Status.STATUS_CODE_ERROR), ("invoke_agent lead_agent", Status.STATUS_CODE_ERROR)]
    assert all(attributes(span)["error.type"] for span in spans(collector))


def test_a_mistake_in_the_variables_is_named_and_the_server_serves(tmp_path, model_url, collector):
    with harness.antler(tmp_path, model_url, env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}) as server:
        run(server, say("hello"))

    assert "OTEL_EXPORTER_OTLP_PROTOCOL: expected http/protobuf" in server.log.read_text() and not collector.requests


def test_an_endpoint_that_only_dotenv_holds_is_named_and_nothing_is_sent(tmp_path, model_url, collector):
    (tmp_path / ".env").write_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={collector.url}\n")
    with harness.antler(tmp_path, model_url) as server:
        assert "OTEL_EXPORTER_OTLP_ENDPOINT: the OTEL_* variables are read from the process's environment" in server.log.read_text()

    assert not collector.requests


def test_json_lines_carry_the_ids_of_request_thread_and_run(tmp_path, model_url):
    server = harness.antler(tmp_path, model_url)
    server.command = [*server.command, "--log-format", "json"]
    with server:
        thread, run_id, answer = run(server, failing_turn(), {"X-Request-Id": 'mine "quoted"'})
        made_up = httpx.get(f"{server.url}/threads/{thread}/runs/{run_id}").headers["x-request-id"]

    lines = [json.loads(line) for line in server.log.read_text().splitlines() if not line.startswith("Antler is listening")]
    assert answer.headers["x-request-id"] == 'mine "quoted"' and all(line["timestamp"] and line["level"] for line in lines)
    own = {line["message"]: line for line in lines if line.get("request_id") == 'mine "quoted"'}
    assert (own["answered"]["status"], own["answered"]["thread_id"], own["the run ended"]["outcome"]) == (200, thread, "failed")
    assert (own["the run failed"]["thread_id"], own["the run failed"]["run_id"]) == (thread, run_id)
    assert [(line["method"], line["run_id"]) for line in lines if line.get("request_id") == made_up] == [("GET", run_id)]
