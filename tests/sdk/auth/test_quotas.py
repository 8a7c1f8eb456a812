"""`GET /api/usage`, and `auth.quotas`."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

import harness
from auth.accountkit import PASSWORD, SIGN_IN, Browser, add_account, signed_in
from auth.authkit import User, write_config
from faults.faultkit import at_once, eventually
from harness import AGENT, bash, say, script

NAMES = ["reported", "bystander", "tokens", "cost", "live", "unlimited", "disk", "scheduler", "asker", "steerer"]
KEYS = "".join(f"    - {{key: key-of-{name}, user: {name}, admin: {name in ('ops', 'oncall')}}}\n" for name in [*NAMES, "ops", "oncall"])
AUTH = f"""auth:
  api_keys:
{KEYS}
  accounts: {{registration: true}}
  quotas:
    max_live_runs: 2
    users:
      tokens: {{max_tokens_per_day: 1}}
      asker: {{max_tokens_per_day: 1}}
      steerer: {{max_tokens_per_day: 1}}
      cost: {{max_cost_per_day: 0.000001}}
      disk: {{max_disk_bytes: 100_000}}
      unlimited: {{max_live_runs: null}}
      scheduler: {{max_live_runs: 0}}
      Intern@example.com: {{max_tokens_per_day: 0}}
"""
RUN = {"assistant_id": AGENT, "input": say("hello")}
LATER = RUN | {"after_seconds": 3600}


def priced_config(home):
    path = write_config(home, AUTH, "memory: {enabled: false}\n")
    pricing = "    pricing: {currency: EUR, input_per_million: 2, output_per_million: 10}\n"
    path.write_text(path.read_text().replace("  - name: thinker\n", f"{pricing}  - name: thinker\n"))
    return path


@pytest.fixture(scope="module")
def locked(tmp_path_factory, model_url):
    home = tmp_path_factory.mktemp("quotas")
    with harness.antler(home, model_url, priced_config(home)) as server:
        yield server


@pytest.fixture
def user(locked):
    return lambda name: User(locked.url, f"key-of-{name}")


def usage(client, **period):
    return client.get("/api/usage", params=period).raise_for_status().json()["users"]


def refusal(response):
    """The setting that a 429 names."""
    assert response.status_code == 429, response.text
    return response.json()["detail"].split("(auth.quotas.")[1].split(")")[0]


def test_usage_outlives_threads_and_counts_runs_without_one(user, ops):
    reported, before = user("reported"), datetime.now(UTC)
    thread_id = reported.new_thread()
    reported.turn(thread_id, "hello")
    of_thread = reported.get(f"/api/threads/{thread_id}/token-usage").json()["usage"]
    assert of_thread["total_tokens"] and of_thread["cost"]["EUR"]
    reported.delete(f"/threads/{thread_id}").raise_for_status()
    assert usage(reported) == {"reported": of_thread}

    between = datetime.now(UTC)
    reported.post_json("/runs/wait", **RUN)
    assert usage(reported, since=before.isoformat(), until=between.isoformat()) == {"reported": of_thread}
    later = usage(reported, since=between.isoformat())["reported"]
    assert usage(ops)["reported"]["total_tokens"] == of_thread["total_tokens"] + later["total_tokens"] > of_thread["total_tokens"]
    assert usage(reported, since=str(before.date()), until="") == usage(reported)
    assert reported.get(f"/api/usage?since={before + timedelta(days=1):%FT%T}+00:00").json() == {"users": {}}
    assert reported.get("/api/usage?until=yesterday").json()["detail"].startswith("until: expected a date")


def test_an_admin_sees_everyone_by_their_own_names(locked, user, ops):
    email = add_account(locked)
    account, oncall = signed_in(locked, email), user("oncall")
    account.post_json("/runs/wait", **RUN)
    ops.post_json("/runs/wait", **RUN)
    # A delayed run is claimed from the database, which has only the owner that the admins share.
    oncall.post_json("/runs/wait", **RUN, after_seconds=0.05)
    assert list(usage(account)) == [email]
    assert {email, "ops", "oncall"} <= set(usage(ops))
    assert usage(signed_in(locked, add_account(locked, "--admin"))) == usage(ops)


@pytest.mark.parametrize("name", ["tokens", "cost"])
def test_past_a_daily_quota_only_that_user_is_refused(user, name):
    spender, once = user(name), {"idempotency-key": "once"}
    thread_id = spender.new_thread()
    first = spender.post(f"/threads/{thread_id}/runs/wait", json=RUN, headers=once).raise_for_status()
    for path in [f"/threads/{thread_id}/runs", "/runs/stream", "/runs/wait"]:
        assert refusal(spender.post(path, json=RUN)) == f"max_{name}_per_day"
    assert spender.post(f"/threads/{thread_id}/runs/wait", json=RUN, headers=once).json() == first.json()
    assert [thread["thread_id"] for thread in spender.post_json("/threads/search")] == [thread_id]
    spender.delete(f"/threads/{thread_id}").raise_for_status()
    assert refusal(spender.post("/runs", json=RUN)) == f"max_{name}_per_day"
    user("bystander").post_json("/runs/wait", **RUN)


def test_a_run_that_passes_a_quota_finishes_but_takes_no_more_messages(user):
    steerer = user("steerer")
    thread_id = steerer.new_thread()
    waiting = script(bash("until [ -e /mnt/user-data/uploads/go ]; do sleep 0.05; done"), {"text": "finished"})
    run = steerer.post_json(f"/threads/{thread_id}/runs", assistant_id=AGENT, input=say(waiting))
    eventually(lambda: usage(steerer), "the first call is counted")
    assert refusal(steerer.post(f"/threads/{thread_id}/runs", json=RUN | {"multitask_strategy": "steer"})) == "max_tokens_per_day"
    steerer.upload(thread_id, "go", b"!")
    assert steerer.get(f"/threads/{thread_id}/runs/{run['run_id']}/join").json()["messages"][-1]["content"] == "finished"


def test_suggestions_are_counted_and_refused_too(user):
    asker = user("asker")
    path, body = f"/api/threads/{asker.new_thread()}/suggestions", {"messages": [{"role": "user", "content": "hello"}]}
    asker.post(path, json=body).raise_for_status()
    assert [entry["caller"] for entry in usage(asker)["asker"]["breakdown"]] == ["suggestions"]
    assert refusal(asker.post(path, json=body)) == "max_tokens_per_day"


def test_live_runs_are_limited_however_they_are_started(user, ops):
    live = user("live")
    assert refusal(live.post("/runs/batch", json=[LATER] * 3)) == "max_live_runs"
    assert live.post_json("/threads/search") == []
    threads = [live.new_thread() for _ in range(6)]
    answers = at_once(6, lambda index: live.post(f"/threads/{threads[index]}/runs", json=LATER))
    assert Counter(answer.status_code for answer in answers) == {200: 2, 429: 4}

    busy = next(f"/threads/{answer.json()['thread_id']}/runs" for answer in answers if answer.is_success)
    assert refusal(live.post(busy, json=RUN | {"multitask_strategy": "enqueue"})) == "max_live_runs"
    live.post_json(f"{busy}/wait", **RUN, multitask_strategy="interrupt")
    live.post_json("/runs", **LATER)
    for exempt in [user("unlimited"), ops]:
        exempt.post("/runs/batch", json=[LATER] * 3).raise_for_status()


def test_a_cron_skips_its_slot_while_its_user_is_over_quota(locked, user):
    scheduler = user("scheduler")
    cron = scheduler.post_json("/runs/crons", **RUN, schedule="* * * * * *")
    eventually(lambda: "auth.quotas.max_live_runs" in locked.log.read_text(), "the run is refused")
    scheduler.delete(f"/runs/crons/{cron['cron_id']}").raise_for_status()
    assert usage(scheduler) == {}


def test_a_full_folder_takes_no_upload_and_no_run_until_files_are_deleted(user):
    disk = user("disk")
    thread_id = disk.new_thread()
    disk.upload(thread_id, "fits.bin", b"x" * 60_000)
    assert refusal(disk.post(f"/api/threads/{thread_id}/uploads", files={"files": ("more.bin", b"x" * 60_000)})) == "max_disk_bytes"
    assert disk.get(f"/api/threads/{thread_id}/uploads/list").json()["count"] == 1

    disk.turn(thread_id, script(bash("head -c 60000 /dev/zero > /mnt/user-data/workspace/big")))
    assert refusal(disk.post("/runs/wait", json=RUN)) == "max_disk_bytes"
    disk.delete(f"/threads/{thread_id}").raise_for_status()
    eventually(lambda: disk.post("/runs/wait", json=RUN).is_success, "there is room again")


def test_an_accounts_exception_can_be_neither_claimed_nor_escaped(locked):
    email = "intern@example.com"
    assert Browser(locked.url).post(f"{SIGN_IN}/register", json={"email": email, "password": PASSWORD}).status_code == 403
    other, intern = signed_in(locked, add_account(locked)), signed_in(locked, add_account(locked, email=email))
    assert refusal(intern.post("/runs", json=RUN)) == "max_tokens_per_day"
    for browser, new_email, status in [(intern, "free@example.com", 403), (other, email, 403), (intern, email, 200)]:
        change = {"current_password": PASSWORD, "new_password": PASSWORD, "new_email": new_email}
        assert browser.post(f"{SIGN_IN}/change-password", json=change).status_code == status


@pytest.mark.cluster
def test_quotas_hold_across_a_cluster(tmp_path, model_url, postgres_server):
    config, env = priced_config(tmp_path), {"DATABASE_URI": postgres_server.new_database()}
    with harness.antler(tmp_path, model_url, config, env) as first, harness.antler(tmp_path, model_url, config, env) as second:
        nodes = [User(node.url, "key-of-live") for node in (first, second)]
        assert Counter(at_once(12, lambda index: nodes[index % 2].post("/runs", json=LATER).status_code)) == {200: 2, 429: 10}
        User(first.url, "key-of-tokens").post_json("/runs/wait", **RUN)
        assert refusal(User(second.url, "key-of-tokens").post("/runs", json=RUN)) == "max_tokens_per_day"
