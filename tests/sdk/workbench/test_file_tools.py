"""What the file tools offer beyond DeerFlow's."""

import json

import pytest

import harness
from harness import bash, call, script
from workkit import WORKSPACE, Thread, configured, site


@pytest.fixture(scope="module")
def server_url(tmp_path_factory, model_url):
    tools = [{"name": name, "group": "files", "use": f"deerflow.sandbox.tools:{name}_tool"} for name in ["bash", "read_file", "str_replace", "grep"]]
    tools.append({"name": "web_fetch", "group": "web", "use": "antler.web:web_fetch_tool", "allow_hosts": ["127.0.0.1"]})
    with configured(tmp_path_factory.mktemp("tools"), model_url, tools=tools) as server:
        yield server.url


def test_line_numbers_start_where_the_range_does(server_url):
    _, numbered = Thread(server_url).results(bash("seq 11 15 > a"), call("read_file", path="a", start_line=3, end_line=4, line_numbers=True))
    assert numbered == "3\t13\n4\t14\n"


def test_grep_shows_each_context_line_once_and_within_its_file(server_url):
    _, found = Thread(server_url).results(bash("printf 'a\\nb\\nX\\nc\\nX\\n' > one; printf 'd\\ne\\nX\\nf\\ng\\n' > two"), call("grep", pattern="X", context=1))
    expected = ["one-2- b", "one:3: X", "one-4- c", "one:5: X", "two-2- e", "two:3: X", "two-4- f"]
    assert found.replace(f"{WORKSPACE}/", "").splitlines()[1:] == expected


def test_several_edits_are_made_all_or_none(server_url):
    def edits(*pairs):
        first, *more = ({"old_str": old, "new_str": new} for old, new in pairs)
        return call("str_replace", path="a", **first, more_edits=more)

    steps = bash("echo one two > a"), edits(("one", "1"), ("three", "3")), edits(("one", "1"), ("1 two", "1 2")), call("read_file", path="a")
    _, missed, made, text = [message for message in Thread(server_url).turn(script(*steps)) if message["type"] == "tool"]
    assert (missed["status"], made["status"], text["content"]) == ("error", "success", "1 2\n")
    assert "edit 2" in missed["content"]


def test_web_fetch_saves_a_file_in_the_threads_folders_only(server_url):
    with site("127.0.0.1", "a,b\n1,2\n") as address:
        saves = [call("web_fetch", url=f"http://{address}/x.csv", save_to=path) for path in ["data/x.csv", "/mnt/skills/x"]]
        saved, refused, text = Thread(server_url).results(*saves, bash("cat data/x.csv"))
    assert "8 bytes" in saved and refused.startswith("Error") and text == "a,b\n1,2\n"


def test_the_fixed_prompt_and_tools_stay_under_3500_tokens(tmp_path, model_url, model):
    (tmp_path / "config.yaml").write_text(f"models: [{{name: m, use: 'langchain_openai:ChatOpenAI', model: m, base_url: '{model_url}/v1', api_key: k}}]")
    text = script({"text": "ok"})
    with harness.antler(tmp_path, model_url, tmp_path / "config.yaml") as server:
        Thread(server.url).turn(text)
    [request] = model.agent_requests(text)
    size = len(request["messages"][0]["content"]) + len(json.dumps(request["tools"], separators=(",", ":")))
    assert size // 4 < 3500
