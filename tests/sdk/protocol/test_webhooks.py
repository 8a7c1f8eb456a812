"""Webhooks, on a server that may call loopback."""

import signal
import threading

import httpx
import pytest
from langgraph_sdk import get_client

from agent.rulekit import ruled_model
from harness import AGENT, HERE
from loopbackkit import configured, service
from protokit import assert_error, eventually, failing_turn, hold, new_id, parse_time, transcript, turn

LOOPBACK = {"url": {"disable_loopback": False}}
# The statuses that a path answers with, in turn; the last one stays.
ANSWERS = {}


def answer(request):
    statuses = ANSWERS.get(request.path, [200])
    return statuses.pop(0) if len(statuses) > 1 else statuses[0], {}


@pytest.fixture(scope="module")
def receiver():
    with service(answer) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    webhooks = LOOPBACK | {"headers": {"Authorization": "Bearer ${{ env.LG_WEBHOOK_TOKEN }}"}}
    with configured(tmp_path_factory.mktemp("webhooks"), model_url, {"webhooks": webhooks}, LG_WEBHOOK_TOKEN="sesame") as running:
        yield running


@pytest.fixture
def server_url(server):
    return server.url


class Hook:
    """An address of its own at the receiver."""

    def __init__(self, receiver):
        self.receiver, self.path = receiver, f"/{new_id()}?token=hush"
        self.url = receiver.url + self.path

    def calls(self):
        return [request for request in self.receiver.requests if request.path == self.path]

    async def answered(self, status):
        async def probe():
            return any(call.status == status for call in self.calls())

        await eventually(probe, True)
        return next(call for call in self.calls() if call.status == status)


@pytest.fixture
def hook(receiver):
    return Hook(receiver)


@pytest.mark.parametrize("stateless", [False, True])
async def test_the_end_of_a_run_is_sent_with_its_values(client, thread_id, hook, stateless):
    run = await client.runs.create(None if stateless else thread_id, AGENT, input=turn("hello", "hi"), metadata={"a": 1}, webhook=hook.url)

    call = await hook.answered(200)

    sent = call.body
    assert sent.items() >= {key: run[key] for key in ["run_id", "thread_id", "assistant_id", "metadata", "kwargs", "created_at"]}.items()
    assert (sent["status"], transcript(sent["values"]), "error" in sent) == ("success", ["human: hello", "ai: hi"], False)
    assert parse_time(sent["run_started_at"]) < parse_time(sent["run_ended_at"]) <= parse_time(sent["webhook_sent_at"])
    assert (call.headers["Authorization"], call.headers["Content-Type"]) == ("Bearer sesame", "application/json")


async def test_failures_and_cancels_are_sent_too(client, model, thread_id, receiver):
    failed, cancelled = Hook(receiver), Hook(receiver)

    await client.runs.create(None, AGENT, input=failing_turn(), webhook=failed.url)
    held = await hold(client, model, thread_id, webhook=cancelled.url)
    await client.runs.cancel(thread_id, held["run_id"])

    sent = (await failed.answered(200)).body
    assert (sent["status"], sent["error"]["error"]) == ("error", "BadRequestError")
    assert (await cancelled.answered(200)).body["status"] == "interrupted"


async def test_a_busy_receiver_is_asked_again_but_a_refusal_or_redirect_is_final(client, server, receiver):
    hooks = {status: Hook(receiver) for status in [404, 307, 503]}
    for status, hook in hooks.items():
        ANSWERS[hook.path] = [status, 200]
        await client.runs.wait(None, AGENT, input=turn("hello", "hi"), webhook=hook.url)
        await hook.answered(status)

    await hooks[503].answered(200)

    assert [[call.status for call in hook.calls()] for hook in hooks.values()] == [[404], [307], [503, 200]]
    assert all(request.path != "/redirected" for request in receiver.requests)
    assert "hush" not in server.log.read_text()


async def test_an_undelivered_webhook_survives_a_crash(client, server, hook):
    ANSWERS[hook.path] = [503]
    await client.runs.wait(None, AGENT, input=turn("hello", "hi"), webhook=hook.url)

    server.stop(signal.SIGKILL)
    ANSWERS[hook.path] = [200]
    server.start()

    assert transcript((await hook.answered(200)).body["values"]) == ["human: hello", "ai: hi"]


async def test_a_webhook_does_not_queue_behind_memory_updates(tmp_path, hook):
    release = threading.Event()

    async def memory_updates_begun():
        return len(model.asked("rememberer"))

    with ruled_model() as model, configured(tmp_path, model.url, {"webhooks": LOOPBACK}, DEER_FLOW_CONFIG_PATH=str(HERE / "agent/ruled.yaml")) as server:
        model.rule = lambda request: release.wait(50) and None if request["model"] == "rememberer" else None
        async with get_client(url=server.url, api_key=None) as client:
            for _ in range(20):
                await client.runs.wait(None, AGENT, input=turn("hello", "hi"))
            await eventually(memory_updates_begun, 1)
            # The other updates are due after one second.
            await client.runs.create(None, AGENT, input=turn("hello", "hi"), webhook=hook.url, after_seconds=2)
        try:
            await hook.answered(200)
            assert await memory_updates_begun() == 1
        finally:
            release.set()


async def test_a_crons_runs_call_its_webhook(client, hook):
    cron = await client.crons.create(AGENT, schedule="* * * * * *", input=turn("tick", "tock"), webhook=hook.url)

    sent = (await hook.answered(200)).body

    await client.crons.delete(cron["cron_id"])
    assert sent["kwargs"]["config"]["configurable"]["cron_id"] == cron["cron_id"]


async def test_the_operator_can_narrow_the_targets_and_the_payload(tmp_path, model_url, hook):
    webhooks = {"url": LOOPBACK["url"] | {"allowed_domains": ["localhost"]}, "allowed_fields": ["status", "run_id"]}
    with configured(tmp_path, model_url, {"webhooks": webhooks}) as server:
        async with httpx.AsyncClient(base_url=server.url) as http:
            request = {"assistant_id": AGENT, "input": turn("hello", "hi")}

            assert_error(await http.post("/runs", json=request | {"webhook": hook.url}), 422)
            run = (await http.post("/runs", json=request | {"webhook": hook.url.replace("127.0.0.1", "localhost")})).json()

            assert (await hook.answered(200)).body == {"run_id": run["run_id"], "status": "success"}
