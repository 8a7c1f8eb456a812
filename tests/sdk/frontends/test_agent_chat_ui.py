"""The requests of LangChain's Agent Chat UI, which calls the server directly from another origin."""

import uuid

import pytest

from frontkit import Tab, human, named, streamed_text, without_thread, words
from harness import AGENT, bash, script

ORIGIN = "http://localhost:3000"
RUN = {"stream_mode": ["values", "messages-tuple", "custom"], "stream_subgraphs": True, "stream_resumable": True, "on_disconnect": "continue"}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@pytest.fixture
async def tab(http):
    http.headers.update({"Origin": ORIGIN, "X-Auth-Scheme": "langsmith-api-key"})
    tab = Tab(http, "", RUN)
    await tab.create()
    return tab


def question(*steps):
    return human(script(*steps), id=str(uuid.uuid4()))


async def checkpoint_before(tab, message_id):
    """Where an edit or a regeneration starts: the parent of the oldest loaded checkpoint that holds the message."""
    holders = [state for state in await tab.history(10) if message_id in [message["id"] for message in state["values"].get("messages", [])]]
    return without_thread(holders[-1]["parent_checkpoint"])


async def transcript(tab):
    return (await tab.history(10))[0]["values"]["messages"]


async def test_the_browser_is_let_in(tab, http):
    wanted = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type,x-api-key,x-auth-scheme"}

    preflight = (await http.options(f"{tab.thread}/runs/stream", headers=wanted)).raise_for_status().headers
    info = (await http.get("/info")).raise_for_status().headers

    assert preflight["access-control-allow-origin"] == info["access-control-allow-origin"] == ORIGIN
    assert "x-api-key" in preflight["access-control-allow-headers"] and "x-auth-scheme" in preflight["access-control-allow-headers"]
    assert {"content-location", "location"} <= set(info["access-control-expose-headers"].replace(" ", "").split(","))


async def test_a_chat_and_the_thread_list(tab):
    asked = question(bash("echo hi"), {"text": "It said hi"})

    seen = await tab.send(input={"messages": [asked], "context": {"artifact": "open"}})

    history = await tab.history(10)
    ids = [state["checkpoint"]["checkpoint_id"] for state in history]
    assert streamed_text(seen) == "It said hi" and history[0]["values"]["messages"][0]["id"] == asked["id"]
    assert history[0]["next"] == [] and ids == sorted(ids, reverse=True)
    assert [state["parent_checkpoint"]["checkpoint_id"] for state in history[:-1]] == ids[1:]
    for metadata in ({"graph_id": AGENT}, {"assistant_id": (await tab.get(tab.run))["assistant_id"]}):
        assert tab.thread_id in [thread["thread_id"] for thread in await tab.post("/threads/search", metadata=metadata, limit=100)]


async def test_editing_the_first_question(tab):
    first, edited = question({"text": "old"}), question({"text": "new"})
    await tab.send(first)

    await tab.send(edited, checkpoint=await checkpoint_before(tab, first["id"]))

    asked, answer = await transcript(tab)
    assert (asked["id"], answer["content"]) == (edited["id"], "new")


async def test_regenerating_an_answer(tab):
    await tab.send(question({"text": "an answer"}))
    asked, old = await transcript(tab)

    seen = await tab.send(checkpoint=await checkpoint_before(tab, old["id"]))

    same, new = await transcript(tab)
    assert same == asked and new["id"] != old["id"] and streamed_text(seen) == "an answer"


async def test_attachments_reach_a_vision_model(tab, model):
    text = script({"text": "A dot"})
    image = {"type": "image", "mimeType": "image/png", "data": PNG, "metadata": {"name": "dot.png"}}
    pdf = {"type": "file", "mimeType": "application/pdf", "data": "JVBERi0xLjQK", "metadata": {"filename": "a.pdf"}}

    await tab.send({"type": "human", "content": [{"type": "text", "text": text}, image, pdf]}, context={"model_name": "seer"})

    sent = str(model.agent_requests(text)[0]["messages"][-1])
    assert f"data:image/png;base64,{PNG}" in sent and "data:application/pdf;base64,JVBERi0xLjQK" in sent
    assert (await transcript(tab))[0]["content"][1:] == [image, pdf]


async def test_stop_only_hangs_up_so_the_next_message_waits_its_turn(tab):
    await tab.send_and_disconnect(question({"tokens": 20, "gap_ms": 20}), "w2")

    await tab.send(question({"text": "next"}))

    assert [message["content"] for message in (await transcript(tab))[1::2]] == [words(20), "next"]


@pytest.fixture
async def paused(tab):
    """The head of a thread that waits for approval."""
    seen = await tab.send(question(bash("echo approved")), context={"approval_tools": ["bash"]})
    head = (await tab.history(10))[0]
    assert named(seen, "values")[-1]["__interrupt__"] == head["tasks"][-1]["interrupts"] != []
    return head


async def test_approving_a_call(tab, paused):
    request = paused["tasks"][-1]["interrupts"][0]["value"]
    assert [(action["name"], action["args"]["command"]) for action in request["action_requests"]] == [("bash", "echo approved")]
    assert [config["action_name"] for config in request["review_configs"] if "approve" in config["allowed_decisions"]] == ["bash"]

    seen = await tab.send(input={}, command={"resume": {"decisions": [{"type": "approve"}]}}, checkpoint=await tab.checkpoint())

    assert [message["content"].strip() for message in named(seen, "values")[-1]["messages"][2:]] == ["approved", "done"]


async def test_marking_a_question_as_resolved(tab, paused):
    await tab.send(input={}, command={"goto": "__end__"}, checkpoint=await tab.checkpoint())

    head = (await tab.history(10))[0]
    assert (head["next"], head["interrupts"], head["values"]["messages"]) == ([], [], paused["values"]["messages"])


async def test_writing_on_with_an_invented_result(tab, paused, model):
    call = paused["values"]["messages"][-1]["tool_calls"][0]
    invented = {"type": "tool", "id": f"do-not-render-{uuid.uuid4()}", "tool_call_id": call["id"], "name": call["name"], "content": "Handled."}
    asked = question({"text": "moving on"})

    assert streamed_text(await tab.send(invented, asked)) == "moving on"

    [request] = model.agent_requests(asked["content"][0]["text"])
    assert [message["content"] for message in request["messages"] if message["role"] == "tool"] == ["Handled."]
