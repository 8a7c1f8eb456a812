"""How a reply gets here: odd streams, timeouts, retries and fallbacks."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from providerkit import Chat, Reply, refusal, serving, sse
from wirekit import ANSWER, KEY, VENDORS, chunk

WHOLE = sse(chunk(content=ANSWER), chunk("stop"), "[DONE]")


def assert_answered(turn):
    assert (turn.error, turn.streamed, turn.messages[-1]["content"]) == (None, ANSWER, ANSWER)


def test_one_byte_at_a_time(chat, provider):
    provider.queued.append(Reply([bytes([byte]) for byte in b"".join(WHOLE)]))
    assert_answered(chat.say("openai"))


@pytest.mark.parametrize("events", [WHOLE, WHOLE[:2], WHOLE[::2]], ids=["both", "finish-reason", "done"])
@pytest.mark.parametrize("stays_open", [False, True])
def test_either_mark_completes_a_reply(chat, provider, events, stays_open):
    provider.queued.append(Reply(events + [provider.hang] * stays_open))
    assert_answered(chat.say("openai"))


def test_replies_recorded_from_llama_cpp(chat, provider):
    provider.queued += [Reply([(Path(__file__).parent / "llama.cpp" / name).read_bytes()]) for name in ("tool-call.sse", "reasoning.sse")]
    _, calling, result, answer = chat.say("openai").messages
    assert (calling["tool_calls"][0]["name"], result["status"], calling["usage_metadata"]["total_tokens"]) == ("bash", "success", 288)
    assert answer["additional_kwargs"]["reasoning_content"].startswith("Two and two")
    assert (answer["content"], answer["response_metadata"]["model_name"]) == ("2", "smol-q8.gguf")


def test_a_server_that_does_not_stream(chat, provider):
    provider.queued.append(Reply([json.dumps({"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]}, indent=2).encode()]))
    assert_answered(chat.say("openai"))


@pytest.mark.parametrize(("model", "pieces"), [("openai", ["<th", "ink>why</", "think>\n\n"]), ("mid-thought", ["why</think", ">"])])
def test_think_tags_become_reasoning(chat, provider, model, pieces):
    provider.queued.append(Reply(sse(*(chunk(content=piece) for piece in pieces)) + WHOLE))
    turn = chat.say(model)
    assert_answered(turn)
    assert turn.messages[-1]["additional_kwargs"] == {"reasoning_content": "why"}


def test_an_empty_filtered_reply_says_why_and_is_not_sent_again(chat, provider):
    provider.queued.append(Reply(sse(chunk("content_filter"), "[DONE]")))
    assert chat.say("openai").messages[-1]["response_metadata"]["finish_reason"] == "content_filter"
    assert_answered(chat.say("openai"))


@pytest.mark.parametrize("before", [[], WHOLE[:1]])
def test_silence_times_out(chat, provider, before):
    provider.queued.append(Reply([*before, provider.hang]))
    assert chat.say("impatient").error["error"] == "APITimeoutError"


def test_a_call_that_takes_longer_than_the_timeout_arrives_while_it_moves(chat, provider):
    def piece(**function):
        return sse(chunk(tool_calls=[{"index": 0, "id": "call_1", "function": function}]))

    slowly = [part for letter in '{"command":"true"}' for part in (lambda: provider.test_over.wait(0.25), *piece(arguments=letter))]
    provider.queued += [Reply([*piece(name="bash"), *slowly, *sse(chunk("tool_calls"), "[DONE]")]), Reply(WHOLE)]
    turn = chat.say("patient")
    assert_answered(turn)
    assert turn.messages[1]["tool_calls"][0]["args"] == {"command": "true"}


@pytest.mark.parametrize(
    ("reply", "kind", "cause"),
    [
        (Reply([b"<html>"], headers={"content-type": "text/html"}), "APIResponseValidationError", "base_url"),
        (Reply(sse(f"no JSON for {KEY}")), "APIResponseValidationError", "no JSON for [hidden]"),
        (Reply([b"data: " + b"x" * (17 << 20)]), "APIResponseValidationError", "16 MiB"),
        (refusal(403, f"{KEY} may not"), "PermissionDeniedError", "403 Forbidden: [hidden] may not"),
    ],
    ids=["page", "not-json", "endless-line", "forbidden"],
)
def test_a_hopeless_failure_is_explained_at_once(chat, server, provider, reply, kind, cause):
    provider.queued.append(reply)
    error = chat.say("openai").error
    assert error["error"] == kind and cause in error["message"]
    assert len(provider.requests) == 1 and KEY not in server.log.read_text()


def test_a_key_does_not_follow_a_redirect_to_another_origin(chat, provider):
    with serving(VENDORS) as other:
        provider.queued.append(refusal(307, "moved", location=f"{other.url}/anthropic/v1/messages"))
        assert "307" in chat.say("anthropic").error["message"]
        assert other.requests == []


def test_retries_are_announced(chat, provider):
    provider.queued += [refusal(429, "slow down", **{"retry-after-ms": "600"}), Reply(sse(chunk(role="assistant"))), Reply(WHOLE)]
    turn = chat.say("openai")
    assert_answered(turn)
    assert [(event["type"], event["attempt"], event["reason"]) for event in turn.custom] == [("llm_retry", 1, "RateLimitError"), ("llm_retry", 2, "APIConnectionError")]
    assert turn.custom[0]["wait_ms"] >= 600 and "slow down" in turn.custom[0]["message"]


def test_another_vendor_takes_over_in_the_middle_of_a_turn(chat, provider):
    call = {"index": 0, "id": "call_1", "function": {"name": "bash", "arguments": '{"command": "true"}'}}
    provider.queued += [Reply(sse(chunk("tool_calls", tool_calls=[call]), "[DONE]")), refusal(503, "down"), refusal(503, "down")]
    turn = chat.say("backed")
    assert_answered(turn)
    assert [event["type"] for event in turn.custom] == ["llm_retry", "llm_fallback"]
    assert (turn.custom[1]["from"], turn.custom[1]["to"], turn.messages[-1]["response_metadata"]["configured_model"]) == ("backed", "anthropic", "anthropic")


def test_when_all_fail_the_error_names_every_cause(chat, provider):
    provider.queued += [refusal(401, "first cause"), refusal(404, "second cause")]
    message = chat.say("backed").error["message"]
    assert "first cause" in message and "second cause" in message


def test_a_fallback_takes_over_from_replies_that_break_off(chat, provider):
    provider.queued += [Reply(WHOLE[:1])] * 2
    turn = chat.say("backed")
    assert (turn.error, turn.messages[-1]["content"], turn.messages[1]["response_metadata"]["configured_model"]) == (None, ANSWER, "anthropic")
    assert [event["type"] for event in turn.custom] == ["llm_retry", "llm_fallback"]


def test_no_fallback_after_an_overflow(chat, provider):
    provider.queued += [refusal(400, "This model's maximum context length is 10 tokens")] * 3
    assert chat.say("backed").error
    assert all(request.path.startswith("/openai") for request in provider.requests)


@pytest.mark.parametrize(("status", "header", "requests"), [(409, {}, 3), (400, {"x-should-retry": "true"}, 3), (500, {"x-should-retry": "false"}, 1)])
def test_the_status_or_the_providers_header_decides_on_a_retry(chat, provider, status, header, requests):
    provider.queued.append(refusal(status, "no", **header))
    chat.say("openai")
    assert len(provider.requests) == requests


@pytest.mark.parametrize(("model", "overlap"), [("openai", True), ("one-at-a-time", False)])
def test_calls_overlap_unless_limited(server, provider, model, overlap):
    both_here = threading.Barrier(2)

    def meet():
        try:
            both_here.wait(30 if overlap else 1)
        except threading.BrokenBarrierError:
            pass

    provider.queued += [Reply([meet, *WHOLE])] * 2
    with ThreadPoolExecutor() as pool:
        for turn in pool.map(lambda chat: chat.say(model), [Chat(server.url), Chat(server.url)]):
            assert_answered(turn)
    assert both_here.broken != overlap
