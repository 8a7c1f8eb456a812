"""Crons as time passes: once per slot, whatever the processes do."""

import asyncio
import signal
from datetime import UTC, datetime, timedelta

from langgraph_sdk import get_client

import harness
from harness import AGENT
from protokit import assert_error, eventually, held_turn, new_id, parse_time, turn

EVERY_SECOND = "* * * * * *"


async def starts(client, thread_id):
    """When each of the thread's runs was created, oldest first."""
    return sorted(parse_time(run["created_at"]) for run in await client.runs.list(thread_id, limit=100))


async def has_fired(client, thread_id, times):
    async def probe():
        return len(await starts(client, thread_id)) >= times

    await eventually(probe, True)


def assert_once_per_second(moments):
    seconds = [each.replace(microsecond=0) for each in moments]
    assert len(seconds) == len(set(seconds)), moments


async def next_run_date(http, cron):
    return (await http.get(f"/runs/crons/{cron['cron_id']}")).json()["next_run_date"]


async def test_two_processes_share_the_slots(tmp_path, model_url):
    with harness.antler(tmp_path, model_url) as first, harness.antler(tmp_path, model_url) as second:
        async with get_client(url=first.url, api_key=None) as maker, get_client(url=second.url, api_key=None) as client:
            thread_id = (await maker.threads.create())["thread_id"]
            await maker.crons.create_for_thread(thread_id, AGENT, schedule=EVERY_SECOND, input=turn("tick", "tock"))
            await has_fired(client, thread_id, 3)

            first.stop(signal.SIGKILL)

            await has_fired(client, thread_id, len(await starts(client, thread_id)) + 1)
            assert_once_per_second(await starts(client, thread_id))


async def test_downtime_is_made_up_by_one_run_unless_the_cron_has_ended(tmp_path, model_url):
    with harness.antler(tmp_path, model_url) as server:
        async with get_client(url=server.url, api_key=None) as client:
            going, ended = [(await client.threads.create())["thread_id"] for _ in range(2)]
            end = datetime.now(UTC) + timedelta(seconds=3)
            await client.crons.create_for_thread(going, AGENT, schedule=EVERY_SECOND, input=turn("tick", "tock"))
            await client.crons.create_for_thread(ended, AGENT, schedule=EVERY_SECOND, input=turn("tick", "tock"), end_time=end)
            server.stop(signal.SIGKILL)
            # Slots must pass while it is down.
            await asyncio.sleep((end - datetime.now(UTC)).total_seconds())
            server.start()

            await has_fired(client, going, len(await starts(client, going)) + 1)

            assert_once_per_second(await starts(client, going))
            assert all(start < end for start in await starts(client, ended))
            assert [cron["next_run_date"] for cron in await client.crons.search(thread_id=ended)] == [None]


async def test_a_cron_without_a_thread_keeps_or_deletes_its_threads(client, model):
    inputs = {choice: turn("tick", "tock") for choice in ["keep", "delete"]}
    assistants = {choice: (await client.assistants.create(AGENT))["assistant_id"] for choice in inputs}
    for choice, run_input in inputs.items():
        cron = await client.crons.create(assistants[choice], schedule=EVERY_SECOND, input=run_input, on_run_completed=choice, metadata={"job": choice})
        await eventually(lambda run_input=run_input: asyncio.to_thread(lambda: bool(model.entries(run_input["messages"][0]["content"]))), True)
        await client.crons.delete(cron["cron_id"])

    await eventually(lambda: client.threads.count(metadata={"assistant_id": assistants["delete"]}), 0)
    kept = (await client.threads.search(metadata={"assistant_id": assistants["keep"]}))[0]
    assert [run["metadata"]["job"] for run in await client.runs.list(kept["thread_id"])] == ["keep"]


async def test_a_slot_whose_run_is_refused_is_skipped(client, http, thread_id):
    busy = await client.runs.create(thread_id, AGENT, input=held_turn())
    cron = await client.crons.create_for_thread(thread_id, AGENT, schedule=EVERY_SECOND, input=turn("tick", "tock"), multitask_strategy="reject")

    async def has_moved_on():
        return await next_run_date(http, cron) > cron["next_run_date"]

    await eventually(has_moved_on, True)
    assert len(await starts(client, thread_id)) == 1
    await client.runs.cancel(thread_id, busy["run_id"])
    await has_fired(client, thread_id, 2)
    await client.crons.delete(cron["cron_id"])


async def test_end_time_can_be_set_kept_and_cleared(client):
    mark = {"mark": new_id()}
    cron = await client.crons.create(AGENT, schedule="0 0 1 1 *", metadata=mark)

    ended = await client.crons.update(cron["cron_id"], end_time=datetime.fromisoformat("2020-01-02T03:04:05"))
    untouched = await client.crons.update(cron["cron_id"], input=turn("tick", "tock"))
    cleared = await client.crons.update(cron["cron_id"], end_time=None)

    assert (parse_time(ended["end_time"]), ended["next_run_date"]) == (datetime(2020, 1, 2, 3, 4, 5, tzinfo=UTC), None)
    assert (untouched["end_time"], cleared["end_time"], cleared["next_run_date"]) == (ended["end_time"], None, cron["next_run_date"])
    [found] = await client.crons.search(assistant_id=AGENT, metadata=mark, select=["cron_id", "now"], sort_by="end_time")
    assert found["cron_id"] == cron["cron_id"] and parse_time(found["now"]) >= parse_time(cleared["updated_at"])
    await client.crons.delete(cron["cron_id"])


async def test_a_cron_is_checked_as_its_runs_would_be(client, http):
    valid = {"assistant_id": AGENT, "schedule": "0 0 1 1 *"}
    cron = (await http.post("/runs/crons", json=valid)).json()

    changes = [{"schedule": "0 0 31 2 *"}, {"schedule": "*/0 * * * *"}, {"timezone": ""}, {"end_time": "soon"}, {"on_run_completed": "burn"}]
    changes += [{"assistant_id": "no_such_graph"}, {"stream_mode": "smoke"}, {"input": 3}, {"webhook": "nowhere"}]
    for change in changes:
        for response in [await http.post("/runs/crons", json=valid | change), await http.patch(f"/runs/crons/{cron['cron_id']}", json=change)]:
            assert_error(response, 422)
            assert response.json()["detail"].startswith(*change), response.text
    assert (await http.get(f"/runs/crons/{cron['cron_id']}")).json() == cron
    await client.crons.delete(cron["cron_id"])
