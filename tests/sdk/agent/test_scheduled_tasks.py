"""Scheduled tasks, which are crons."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from agent.support import eventually, text_of
from harness import AGENT, script

TASKS = "/api/scheduled-tasks"
YEARLY = {"title": "News", "prompt": "Summarise the news", "schedule_type": "cron", "schedule_spec": {"cron": "0 9 1 1 *"}, "timezone": "Asia/Tokyo"}


def once(time):
    return {"schedule_type": "once", "schedule_spec": {"run_at": time.isoformat()}}


async def create(gateway, **fields):
    return (await gateway.post(TASKS, json=YEARLY | fields)).raise_for_status().json()


async def settled(gateway, task, run_count):
    async def has_run():
        found = (await gateway.get(f"{TASKS}/{task['id']}")).json()
        return found["run_count"] == run_count and found["status"] != "running" and found

    return await eventually(has_run)


async def test_a_single_time_fires_once_in_a_thread_that_is_kept(client, gateway):
    async def created_in_time():
        """The server refuses a time that is less than two seconds ahead when the request arrives."""
        time = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=5)
        response = await gateway.post(TASKS, json=YEARLY | once(time))
        was_late = response.status_code == 422 and time - datetime.now(UTC) < timedelta(seconds=2)
        return not was_late and (time, response.raise_for_status().json())

    time, task = await eventually(created_in_time)
    assert datetime.fromisoformat(task["next_run_at"]) == time

    task = await settled(gateway, task, 1)

    assert (task["status"], task["next_run_at"]) == ("completed", None)
    [firing] = (await gateway.get(f"{TASKS}/{task['id']}/runs")).json()
    assert (firing["trigger"], firing["status"], firing["run_id"]) == ("scheduled", "success", task["last_run_id"])
    assert (await gateway.patch(f"{TASKS}/{task['id']}", json={"title": "Old news", "schedule_spec": task["schedule_spec"]})).json()["title"] == "Old news"
    await gateway.delete(f"{TASKS}/{task['id']}")
    assert text_of((await client.threads.get(firing["thread_id"]))["values"]["messages"][0]) == YEARLY["prompt"]


async def test_a_time_without_an_offset_is_in_the_tasks_zone(gateway):
    time = datetime.now(ZoneInfo("Asia/Tokyo")).replace(microsecond=0) + timedelta(days=300)

    task = await create(gateway, **once(time.replace(tzinfo=None)))

    assert datetime.fromisoformat(task["next_run_at"]) == time


async def test_firings_by_hand_in_one_thread_are_listed_newest_first(client, gateway, thread_id):
    task, other = await create(gateway, context_mode="reuse_thread", thread_id=thread_id), await create(gateway)
    await gateway.post(f"{TASKS}/{other['id']}/trigger")
    await gateway.post(f"{TASKS}/{task['id']}/trigger")
    await settled(gateway, task, 1)
    await gateway.patch(f"{TASKS}/{task['id']}", json={"prompt": script({"fail": {"status": 400}})})
    await gateway.post(f"{TASKS}/{task['id']}/trigger")

    later = await settled(gateway, task, 2)

    assert (later["status"], later["next_run_at"], later["last_thread_id"]) == ("enabled", task["next_run_at"], thread_id) and "scripted failure" in later["last_error"]
    firings = (await gateway.get(f"{TASKS}/{task['id']}/runs")).json()
    assert [(firing["trigger"], firing["status"]) for firing in firings] == [("manual", "failed"), ("manual", "success")]
    assert (await gateway.get(f"/api/threads/{thread_id}/scheduled-tasks")).json() == [later]


async def test_an_ordinary_cron_is_no_task(client, gateway):
    cron = await client.crons.create(AGENT, schedule="0 0 1 1 *", input={"messages": "hello"})

    assert cron["cron_id"] not in (await gateway.get(TASKS)).text
    assert (await gateway.delete(f"{TASKS}/{cron['cron_id']}")).status_code == 404
    await client.crons.delete(cron["cron_id"])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"schedule_spec": {"cron": "often"}}, "schedule"),
        ({"schedule_spec": {}}, "schedule_spec"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        (once(datetime(2020, 1, 1, tzinfo=UTC)), "run_at"),
        (once(datetime(2999, 1, 1, tzinfo=UTC)), "run_at"),
        ({"context_mode": "reuse_thread"}, "thread_id"),
        ({"prompt": " "}, "prompt"),
        ({"retries": 3}, "retries"),
    ],
)
async def test_a_bad_task_is_refused_by_field(gateway, fields, named):
    response = await gateway.post(TASKS, json=YEARLY | fields)
    assert response.status_code == 422 and named in response.json()["detail"]
