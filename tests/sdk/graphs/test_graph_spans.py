"""The spans of a Python graph's run: its nodes, and the calls inside them."""

from harness import call, say, script


async def spans_of(client, http, thread_id, graph_id, run_input):
    """The run, and each span as its path of names with its outcome."""
    run_id = (await client.runs.create(thread_id, graph_id, input=run_input))["run_id"]
    await client.runs.join(thread_id, run_id)
    spans = (await http.get(f"/api/threads/{thread_id}/runs/{run_id}/spans")).json()["spans"]
    paths = {None: ""}
    for span in spans:
        paths[span["id"]] = f"{paths[span.get('parent_id')]}/{span.get('name')}"
    return await client.runs.get(thread_id, run_id), [span | {"path": paths[span["id"]]} for span in spans if span["kind"] != "setup"]


async def test_calls_nest_under_their_nodes(client, http, thread_id):
    run, spans = await spans_of(client, http, thread_id, "chat", say(script(call("add", a=1, b=2), {"text": "Three."})))

    asking = [("node", "/model"), ("model", "/model/scripted-plain")]
    assert [(span["kind"], span["path"]) for span in spans] == [*asking, ("node", "/tools"), ("tool", "/tools/add"), *asking]
    assert {span["outcome"] for span in spans} == {"success"}
    assert sum(span.get("output_tokens", 0) for span in spans) == run["usage"]["output_tokens"]


async def test_an_interrupt_in_a_subgraph(client, http, thread_id):
    run, spans = await spans_of(client, http, thread_id, "nested", {"item": "pen"})

    assert [(span["path"], span["outcome"]) for span in spans] == [("/shop", "interrupted"), ("/shop/quote", "success"), ("/shop/confirm", "interrupted")]
    assert run["stop_reason"] == "interrupt"


async def test_a_failed_node_has_its_error(client, http, thread_id, gate):
    _, spans = await spans_of(client, http, thread_id, "flaky", gate.input | {"log": []})

    assert {span["path"]: span.get("error") for span in spans} == {"/steady": None, "/shaky": "ValueError: the gate is shut"}
