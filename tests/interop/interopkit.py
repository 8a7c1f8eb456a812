"""What the interoperability tests share."""

import os
from pathlib import Path

from harness import AGENT, say

TOOLS = Path(os.environ["INTEROP_TOOLS"])
OPENAI = "langchain_openai:ChatOpenAI"
# For each API: the entry's own keys, and the path that its base URL has.
APIS = {
    "chat-completions": ({"use": OPENAI}, "/v1"),
    "responses": ({"use": OPENAI, "use_responses_api": True}, "/v1"),
    "messages": ({"use": "langchain_anthropic:ChatAnthropic"}, ""),
    "gemini": ({"use": "langchain_google_genai:ChatGoogleGenerativeAI"}, ""),
}


def entry(api, url, **more):
    keys, path = APIS[api]
    return {"name": api, "base_url": url + path, "max_retries": 0} | keys | more


def turn(client, thread_id, text, **context):
    """Streams a turn. Returns its new messages, and checks that the streamed text is the stored text."""
    streamed = {}
    for event in client.runs.stream(thread_id, AGENT, input=say(text), context=context, stream_mode="messages-tuple"):
        assert event.event != "error", event.data
        if event.event == "messages" and event.data[0]["type"] != "tool":
            streamed[event.data[0]["id"]] = streamed.get(event.data[0]["id"], "") + event.data[0]["content"]
    messages = client.threads.get_state(thread_id)["values"]["messages"]
    new = messages[max(at for at, message in enumerate(messages) if message["type"] == "human") :]
    assert streamed == {message["id"]: message["content"] for message in new if message["type"] == "ai"}
    return new
