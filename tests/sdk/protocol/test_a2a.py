"""A2A tasks that fail, wait, are cancelled or are looked up later."""

from harness import AGENT, bash, call, script
from protokit import HOLD_MS, assert_error, collect, frames, new_id, saved
from test_system import a2a_message, rpc, rpc_body

PATH = "/a2a/bee7d354-5df5-5f26-a978-10ea053f620d"


def playing(*steps):
    return {"role": "user", "messageId": "m", "parts": [{"kind": "text", "text": script(*steps)}]}


async def send(http, message, **configuration):
    return (await rpc(http, PATH, "message/send", message=message, configuration=configuration))["result"]


async def test_the_card_points_at_where_it_was_found(http):
    behind_proxy = {"Host": "localhost:8443", "X-Forwarded-Proto": "https"}

    card = (await http.get("/api/langgraph/.well-known/agent-card.json", headers=behind_proxy)).json()

    assert card["url"] == f"https://localhost:8443/api/langgraph{PATH}"
    assert_error(await http.get(f"/a2a/{new_id()}/.well-known/agent-card.json"), 404)


async def test_the_card_has_the_scheme_that_the_first_of_several_proxies_saw(http):
    for schemes, expected in [("https, http", "https"), ("http, https", "http")]:
        behind_proxies = {"Host": "localhost:8443", "X-Forwarded-Proto": schemes}

        card = (await http.get("/.well-known/agent-card.json", headers=behind_proxies)).json()

        assert card["url"] == f"{expected}://localhost:8443{PATH}"


async def test_an_earlier_task_keeps_its_own_messages(client, http):
    first = await send(http, a2a_message("one", "1"))
    second = await send(http, a2a_message("two", "2", taskId=first["id"], messageId="one"), historyLength=1)

    assert (await rpc(http, PATH, "tasks/get", id=first["id"]))["result"] == first
    assert [message["role"] for message in first["history"]] == ["user", "agent"] and first["history"][0]["messageId"] == "one"
    assert [message["parts"][0]["text"] for message in second["history"]] == ["2"]
    assert await saved(client, first["contextId"]) == ["human: one", "ai: 1", "human: two", "ai: 2"]


async def test_a_question_is_the_reply(http):
    task = await send(http, playing(call("ask_clarification", question="Which one?", clarification_type="missing_info")))

    assert "Which one?" in task["artifacts"][0]["parts"][0]["text"]


async def test_a_tool_that_needs_approval_leaves_the_task_waiting(client, http):
    careful = await client.assistants.create(AGENT, context={"approval_tools": ["bash"]})

    task = (await rpc(http, f"/a2a/{careful['assistant_id']}", "message/send", message=playing(bash("echo hi"))))["result"]

    assert (task["status"]["state"], task["artifacts"]) == ("input-required", [])
    assert "echo hi" in task["status"]["message"]["parts"][0]["text"]


async def test_a_failed_task_says_why(http):
    task = await send(http, playing({"fail": {"status": 400}}))

    assert (task["status"]["state"], task["artifacts"]) == ("failed", [])
    assert "400" in task["status"]["message"]["parts"][0]["text"]


async def test_a_task_in_the_background_is_followed_and_cancelled(http):
    task = await send(http, playing({"wait_ms": HOLD_MS}), blocking=False)

    async with http.stream("POST", PATH, json=rpc_body("tasks/resubscribe", {"id": task["id"]})) as following:
        cancelled = (await rpc(http, PATH, "tasks/cancel", id=task["id"]))["result"]
        first, *_, last = [frame.data["result"] for frame in await collect(frames(following))]

    assert {task["status"]["state"], first["status"]["state"]} <= {"submitted", "working"}
    assert (cancelled["status"]["state"], last["status"]["state"], last["final"]) == ("canceled", "canceled", True)
    assert (await rpc(http, PATH, "tasks/cancel", id=task["id"]))["error"]["code"] == -32002


async def test_data_is_read_as_json_text(client, http):
    task = await send(http, {"role": "user", "parts": [{"kind": "text", "text": "Sum:"}, {"kind": "data", "data": {"a": 1}}]})

    assert await saved(client, task["contextId"]) == ['human: Sum:\n\n{"a":1}', "ai: ok"]


async def test_refusals(http):
    hello = a2a_message("hello", "hi")
    for path, params, code in [
        (PATH, {"message": hello | {"parts": []}}, -32602),
        (PATH, {"message": hello | {"contextId": "no-uuid"}}, -32602),
        (PATH, {"message": hello | {"parts": [{"kind": "file", "file": {"bytes": ""}}]}}, -32005),
        (PATH, {"message": hello, "configuration": {"pushNotificationConfig": {}}}, -32003),
        (f"/a2a/{new_id()}", {"message": hello}, -32602),
    ]:
        for method in ("message/send", "message/stream"):
            assert (await rpc(http, path, method, **params))["error"]["code"] == code
