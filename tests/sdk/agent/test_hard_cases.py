"""The agent when auxiliary calls fail, the context overflows, subagents run away, or the server dies."""

import asyncio
import json
import signal
import threading
from pathlib import Path

import pytest

import harness
from agent.rulekit import ruled_model
from agent.support import (
    PNG,
    UPLOADS,
    WORKSPACE,
    assert_calls_are_answered,
    custom_agent,
    eventually,
    image_urls,
    is_error,
    new_thread,
    of_type,
    play,
    read,
    run,
    run_options,
    skill_file,
    system_prompt,
    task,
    text_of,
    together,
    unique,
    upload,
    with_files,
    write,
)
from harness import AGENT, bash, call, say, script

pytestmark = pytest.mark.beyond

REFUSED = {"fail": {"status": 429}}
TOO_LONG = {"fail": {"status": 400, "error": {"message": "This model's maximum context length is 4096 tokens.", "code": "context_length_exceeded"}}}
TODOS = [{"content": "Measure", "status": "pending"}]


@pytest.fixture(scope="module")
def provider():
    with ruled_model() as model:
        yield model


@pytest.fixture(scope="module")
def server(tmp_path_factory, provider):
    with harness.antler(tmp_path_factory.mktemp("ruled"), provider.url, config=Path(__file__).parent / "ruled.yaml") as process:
        yield process


@pytest.fixture(scope="module")
def server_url(server):
    return server.url


@pytest.fixture
def model(provider):
    provider.reset()
    yield provider
    provider.reset()


def answering(**steps):
    """A rule that gives each named model one step."""
    return lambda request: steps.get(request["model"])


def said(request):
    return "\n".join(map(text_of, request["messages"][1:] or request["messages"]))


async def with_history(client, thread_id, turns):
    """Gives the thread `turns` earlier exchanges, and returns their texts."""
    messages = [{"type": kind, "content": f"{kind} {n} " + "filler " * 100} for n in range(turns) for kind in ("human", "ai")]
    await client.runs.wait(thread_id, AGENT, input={"messages": messages[:-1]})
    return [message["content"] for message in (await client.threads.get_state(thread_id))["values"]["messages"]]


# Titles


async def test_a_title_call_that_never_answers_gives_way_to_the_question(client, thread_id, model):
    release = threading.Event()
    model.rule = lambda request: release.wait(30) and None if request["model"] == "titler" else None
    try:
        assert (await run(client, thread_id, "Where do badgers sleep?"))["title"] == "Where do badgers sleep?"
    finally:
        release.set()


async def test_the_title_is_made_beside_the_turn_and_not_after_it(client, thread_id, model):
    title_was_asked = threading.Event()

    def rule(request):
        if request["model"] == "titler":
            title_was_asked.set()
            return {"text": "Badgers"}
        if request["messages"][-1]["role"] == "tool":
            return {"text": "in time" if title_was_asked.wait(10) else "too late"}

    model.rule = rule
    state = await run(client, thread_id, script(bash("true")))
    assert (state["title"], state["messages"][-1]["content"]) == ("Badgers", "in time")


async def test_a_thread_whose_first_turn_failed_gets_a_title_in_the_next(client, thread_id, model):
    model.rule = answering(lead=REFUSED)
    failed = await client.runs.create(thread_id, AGENT, input=say("About badgers"))
    await client.runs.join(thread_id, failed["run_id"])
    model.rule = answering(titler={"text": "Badgers"})
    assert (await run(client, thread_id, "try again"))["title"] == "Badgers"
    assert "About badgers" in said(model.asked("titler")[0])


# The model's view


async def test_each_request_extends_the_one_before_and_the_transcript_stays_clean(client, gateway, thread_id, model):
    files = {"dot.png": PNG}
    await upload(gateway, thread_id, files)
    first, second = script(call("view_image", image_path=f"{UPLOADS}/dot.png"), *[bash("echo again")] * 3), script({"text": "bye"})
    await client.runs.wait(thread_id, AGENT, input={"messages": [with_files(first, files)], "todos": TODOS}, **run_options({"is_plan_mode": True}))
    state = await run(client, thread_id, second, is_plan_mode=True)

    requests = model.turns()
    for earlier, later in zip(requests, requests[1:], strict=False):
        assert json.dumps([earlier["tools"], earlier["messages"]]) == json.dumps([later["tools"], later["messages"][: len(earlier["messages"])]])
    last = requests[-1]
    assert_calls_are_answered(last)
    assert (len(image_urls(last)), said(last).count("<uploaded_files>"), said(last).count("<reminder>")) == (1, 2, 2)
    assert [text_of(message) for message in of_type(state, "human")] == [first, second]


async def test_a_file_that_only_looks_like_an_image_is_never_sent(client, gateway, thread_id, model):
    await upload(gateway, thread_id, {"page.png": b"<html>"})
    [result] = await play(client, thread_id, call("view_image", image_path=f"{UPLOADS}/page.png"))
    assert is_error(result) and image_urls(model.turns()[-1]) == []


@pytest.mark.parametrize("status", [400, 413])
async def test_an_image_that_the_provider_refuses_does_not_spoil_the_thread(client, gateway, thread_id, model, status):
    model.rule = lambda request: {"fail": {"status": status}} if image_urls(request) else None
    await upload(gateway, thread_id, {"torn.png": PNG[:20]})
    await run(client, thread_id, script(call("view_image", image_path=f"{UPLOADS}/torn.png")))
    await run(client, thread_id, "never mind")
    assert [len(image_urls(request)) for request in model.turns()] == [0, 1, 0, 0]
    assert "cannot be shown" in said(model.turns()[-1])


async def test_a_summary_leaves_the_transcript_whole_and_is_made_once(client, thread_id, model):
    model.rule = answering(summarizer={"text": "THE GIST"})
    earlier = await with_history(client, thread_id, 9)
    state = await run(client, thread_id, "and then?")
    assert [message["content"] for message in state["messages"]] == [*earlier, "and then?", "ok"]
    assert len(model.asked("summarizer")) == 1
    assert "THE GIST" in said(model.turns()[-1]) and "human 0" not in said(model.turns()[-1])


@pytest.mark.parametrize("failure", [REFUSED, {"text": " "}])
async def test_a_failed_summary_changes_nothing(client, thread_id, model, failure):
    model.rule = lambda request: None if request.get("tools") else failure
    earlier = await with_history(client, thread_id, 9)
    assert model.asked("summarizer")
    assert [text_of(message) for message in model.turns()[-1]["messages"][1:]] == earlier[:-1]


async def test_the_runs_model_stands_in_for_a_broken_summary_model(client, thread_id, model):
    model.rule = lambda request: None if request.get("tools") else answering(summarizer=REFUSED, lead={"text": "THE GIST"})(request)
    await with_history(client, thread_id, 9)
    assert "THE GIST" in said(model.turns()[-1])


async def test_a_summary_inside_a_tool_loop_keeps_the_request(client, thread_id, model):
    await run(client, thread_id, "the old question")

    def rule(request):
        if not request.get("tools"):
            return {"text": "THE GIST"}
        return bash(f"echo {len(model.turns())}") if len(model.turns()) < 20 else {"text": "finished"}

    model.rule = rule
    await run(client, thread_id, "the new question")
    assert "THE GIST" in said(model.asked("summarizer")[1])  # the second summary builds on the first
    assert "the old question" not in said(model.turns()[-1])
    for request in model.turns()[1:]:
        assert said(request).count("the new question") == 1
        assert_calls_are_answered(request)


async def test_an_overflow_is_met_with_a_summary_and_another_try(client, thread_id, model):
    await with_history(client, thread_id, 6)
    model.rule = lambda request: {"text": "THE GIST"} if not request.get("tools") else TOO_LONG if len(said(request)) > 5000 else None
    assert (await run(client, thread_id, "and then?"))["messages"][-1]["content"] == "ok"
    *_, refused, accepted = model.turns()
    assert "THE GIST" not in said(refused) and "THE GIST" in said(accepted) and said(accepted).endswith("and then?")


async def test_one_huge_result_does_not_spoil_a_thread(client, thread_id, model):
    model.rule = lambda request: TOO_LONG if request.get("tools") and len(said(request)) > 10_000 else None
    state = await run(client, thread_id, script(bash("seq 1 3500")))
    assert state["messages"][-1]["content"] == "done" and "\n1750\n" in of_type(state, "tool")[0]["content"]
    before = len(model.turns())
    assert (await run(client, thread_id, "thanks"))["messages"][-1]["content"]
    assert len(model.turns()) == before + 1


async def test_an_overflow_that_nothing_can_mend_fails_the_run(client, thread_id, model):
    model.rule = answering(lead=TOO_LONG)
    with pytest.raises(Exception, match="maximum context length"):
        await run(client, thread_id, "hello")
    assert len(model.turns()) == 1


# Clarification and todos


@pytest.mark.parametrize("arguments", [{"question": "Sure?"}, {"context": "no question"}, '{"question": oops'])
@pytest.mark.parametrize("order", [1, -1])
async def test_nothing_runs_beside_a_question(client, thread_id, arguments, order):
    path = f"{WORKSPACE}/early.txt"
    steps = [{"tool_calls": [{"name": "ask_clarification", "args": arguments}]}, write(path, "x")]
    assert len(await play(client, thread_id, together(*steps[::order]))) == 2
    assert is_error((await play(client, thread_id, read(path)))[0])


async def test_two_todo_lists_in_one_reply_are_both_refused(client, thread_id):
    twice = together(call("write_todos", todos=[]), call("write_todos", todos=[]))
    state = await run(client, thread_id, script(call("write_todos", todos=json.dumps(TODOS)), twice), is_plan_mode=True)
    assert [is_error(message["content"]) for message in of_type(state, "tool")] == [False, True, True]
    assert state["todos"] == TODOS


# Subagents


async def test_a_subagent_that_repeats_itself_is_stopped(client, thread_id, model):
    [result] = await play(client, thread_id, task(script(*[bash("echo half-$((6 * 7))")] * 9)), subagent_enabled=True)
    assert result.startswith("Task failed.") and "half-42" in result
    assert len(model.turns()) == 2 + 5


async def test_a_subagent_out_of_turns_hands_back_its_work(client, thread_id, model):
    job = script(*(bash(f"echo found-$(({n} + 10))") for n in range(9)))
    [result] = await play(client, thread_id, task(job, max_turns=3), subagent_enabled=True)
    assert result.startswith("Task failed.") and "found-12" in result and "found-13" not in result


async def test_tasks_beyond_the_limits_wait_or_are_told(client, thread_id):
    jobs = [task(script(bash(f"echo {n} >> order"), bash(f"echo {n} >> order"), {"text": f"job {n}"})) for n in range(6)]
    *results, order = await play(client, thread_id, together(*jobs[:2]), together(*jobs[2:]), bash("cat order"), subagent_enabled=True, max_concurrent_subagents=1)
    assert results[:5] == [f"Task Succeeded. Result: job {n}" for n in range(5)] and results[5].startswith("Task failed.")
    assert "".join(order.split()) == "0011223344"


async def test_tasks_of_two_threads_may_share_a_call_id(client, model):
    both_at_work = threading.Barrier(2)
    model.rule = lambda request: both_at_work.wait(30) and None if request.get("tools") and said(request).startswith("job") else None

    async def delegate(word):
        [one] = task(script({"text": word}, note="job"))["tool_calls"]
        return await play(client, await new_thread(client), {"tool_calls": [one | {"id": "call_0"}]}, subagent_enabled=True)

    assert await asyncio.gather(delegate("oak"), delegate("ash")) == [["Task Succeeded. Result: oak"], ["Task Succeeded. Result: ash"]]


async def test_cancelling_the_run_stops_its_subagent(client, thread_id, model):
    asked, cancelled = threading.Event(), threading.Event()

    def is_from_subagent(request):
        return request.get("tools") and said(request).startswith("job")

    def rule(request):
        if is_from_subagent(request):
            asked.set()
            cancelled.wait(30)

    model.rule = rule
    job = script(bash("true"), {"text": "too late"}, note="job")
    started = await client.runs.create(thread_id, AGENT, input=say(script(task(job))), **run_options({"subagent_enabled": True}))
    assert await asyncio.to_thread(asked.wait, 30)
    await client.runs.cancel(thread_id, started["run_id"], wait=True)
    cancelled.set()
    await asyncio.sleep(1)  # time for a subagent that is still alive to ask again
    assert len(list(filter(is_from_subagent, model.requests))) == 1


async def test_after_a_crash_a_subagent_goes_on_from_its_last_step(client, server, thread_id, model):
    reached, restarted = threading.Event(), threading.Event()

    def rule(request):
        if text_of(request["messages"][-1]) == "pause\n":
            reached.set()
            restarted.wait(30)

    model.rule = rule
    job = script(bash("echo once >> log"), bash("echo pause"), {"text": "through"})
    started = await client.runs.create(thread_id, AGENT, input=say(script(task(job), bash("cat log"))), **run_options({"subagent_enabled": True}))
    assert await asyncio.to_thread(reached.wait, 30)
    server.stop(signal.SIGKILL)
    restarted.set()
    server.start()
    state = await client.runs.join(thread_id, started["run_id"])
    assert [message["content"] for message in of_type(state, "tool")] == ["Task Succeeded. Result: through", "once\n"]


# Memory


def learning(request):
    """A memory model that adds the user's last word to the summary that it was shown."""
    if request["model"] == "rememberer" and "User: remember " in said(request):
        memory = json.loads(said(request).split("<memory>")[1].split("</memory>")[0])
        word = said(request).split("User: remember ")[-1].split()[0]
        return {"text": json.dumps({"user": {"workContext": {"summary": f"{memory['user']['workContext']['summary']} {word}", "shouldUpdate": True}}})}


async def remembered(gateway, words):
    async def all_are_in_memory():
        memory = (await gateway.get("/api/memory")).text
        return all(word in memory for word in words)

    await eventually(all_are_in_memory)


async def test_simultaneous_memory_updates_are_all_kept(client, gateway, model):
    model.rule, words = learning, [unique("word") for _ in range(6)]
    await asyncio.gather(*[run(client, await new_thread(client), f"remember {word}") for word in words])
    await remembered(gateway, words)


async def test_a_queued_memory_update_survives_a_crash(client, gateway, server, thread_id, model):
    model.rule, word = learning, unique("word")
    await run(client, thread_id, f"remember {word}")
    server.stop(signal.SIGKILL)
    server.start()
    await remembered(gateway, [word])


@pytest.mark.parametrize("route", ["runs", "runs/wait", "runs/stream"])
@pytest.mark.parametrize("has_thread", [True, False])
async def test_a_turn_is_remembered_however_it_was_started(gateway, thread_id, model, route, has_thread):
    model.rule, word = learning, unique("word")
    await gateway.post(f"/threads/{thread_id}/{route}" if has_thread else f"/{route}", json={"assistant_id": AGENT, "input": say(f"remember {word}")})
    await remembered(gateway, [word])


async def test_think_tags_stay_out_of_titles_and_memory(client, gateway, thread_id, model):
    word = unique("word")

    def rule(request):
        step = {"text": "Badgers"} if request["model"] == "titler" else learning(request)
        return step and {"text": "<think>Perhaps {}?</think>" + step["text"]}

    model.rule = rule
    assert (await run(client, thread_id, f"remember {word}"))["title"] == "Badgers"
    await remembered(gateway, [word])


async def test_a_memory_update_does_not_bring_a_deleted_agent_back(client, gateway, server, thread_id, model):
    asked, deleted = threading.Event(), threading.Event()

    def rule(request):
        if request["model"] == "rememberer" and "remember hives" in said(request):
            asked.set()
            deleted.wait(30)
        return learning(request)

    model.rule = rule
    async with custom_agent(gateway) as name:
        await run(client, thread_id, "remember hives", agent_name=name)
        assert await asyncio.to_thread(asked.wait, 30)
    deleted.set()
    later = unique("word")
    await run(client, await new_thread(client), f"remember {later}")
    await remembered(gateway, [later])
    assert not (server.cwd / ".deer-flow/agents" / name).exists()


async def test_an_unusable_memory_reply_shows_in_the_status(client, gateway, thread_id, model):
    model.rule = answering(rememberer={"text": "I would rather not"})
    await run(client, thread_id, "hello")

    async def last_error():
        return (await gateway.get("/api/memory/status")).json()["last_error"]

    assert "JSON" in await eventually(last_error)


# Files that feed the prompt


async def test_a_bad_change_to_an_agent_changes_nothing(client, gateway, thread_id):
    changes = [{}, {"soul": "null", "skills": "None"}, {"soul": " ", "description": "New"}, {"model": "nobody", "description": "New"}]
    async with custom_agent(gateway, soul="You keep bees", description="Keeper") as name:
        before = (await gateway.get(f"/api/agents/{name}")).json()
        results = await play(client, thread_id, together(*(call("update_agent", **change) for change in changes)), agent_name=name)
        assert (await gateway.put(f"/api/agents/{name}", json={"description": "New", "tool_groups": "bash"})).status_code == 422
        assert (await gateway.get(f"/api/agents/{name.upper()}")).json() == before
    assert list(map(is_error, results)) == [True] * 4
    assert (await gateway.get("/api/agents/under_score")).status_code == 422


async def test_edits_by_hand_count_from_the_next_run(client, server, thread_id, model):
    home, skills = server.cwd / ".deer-flow", server.cwd / "skills/custom"
    for name in ("good", "broken"):
        (skills / name).mkdir(parents=True)
    (skills / "broken/SKILL.md").write_text(skill_file("broken", "a: b"))
    for word in ("first", "later"):
        (home / "USER.md").write_text(f"\ufeffuser {word}\r\n")
        (home / "SOUL.md").write_text(f"soul {word}")
        (skills / "good/SKILL.md").write_text(skill_file("good", f"skill {word}").replace("\n", "\r\n"))
        await run(client, thread_id, "hello")
        prompt = system_prompt(model.turns()[-1])
        assert all(f"{kind} {word}\n" in prompt for kind in ("user", "soul", "skill")) and "\ufeff" not in prompt
        assert "/mnt/skills/custom/good/SKILL.md" in prompt and "custom/broken" not in prompt


async def test_a_skills_list_of_tools_takes_none_away(client, server, thread_id, model):
    folder = server.cwd / "skills/custom/narrow"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: narrow\ndescription: Only reads\nallowed-tools: [read_file]\n---\n")
    assert await play(client, thread_id, bash("echo ran")) == ["ran\n"]
    assert "Only reads" in system_prompt(model.turns()[0])


async def test_a_custom_agents_settings_reach_the_provider(client, gateway, server, thread_id, model):
    async with custom_agent(gateway) as name:
        (server.cwd / ".deer-flow/agents" / name / "config.yaml").write_text("model_settings: {temperature: 0.5}\ntool_groups: []\n")
        await run(client, thread_id, "hello", agent_name=name)
    [request] = model.turns()
    assert request["temperature"] == 0.5 and "bash" not in json.dumps(request["tools"])
