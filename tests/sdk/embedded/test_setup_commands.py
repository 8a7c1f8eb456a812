"""`antler init`, `doctor` and `completions`."""

import json
import subprocess
import sys

import pexpect
import pytest

import harness
from agent.webkit import KEY


def findings(done):
    """Each subject's verdict."""
    return {line[6:].split(":")[0]: line[:4].strip() for line in done.stdout.splitlines() if not line.startswith(" ")}


def test_init_writes_a_configuration_that_works_and_overwrites_nothing(folder):
    folder.config.unlink()
    assert folder.run("init", "--provider", "openai", "--model", "local", "--base-url", f"{folder.model_url}/v1").returncode == 0
    written = folder.config.read_text()
    assert folder.run("chat", "hi").stdout == "ok\n"
    warnings = {"toolbox": "warn", "skills": "warn", "search with DuckDuckGo": "warn", "tool calls of local": "warn"}
    assert findings(folder.run("doctor")) == {"configuration": "ok", "database": "ok", "sandbox": "ok", "model local": "ok"} | warnings

    again = folder.run("init", "--provider", "anthropic")
    assert (again.returncode, folder.config.read_text()) == (1, written) and "exists already" in again.stderr
    assert sorted(file.name for file in folder.path.iterdir()) == [".deer-flow", "config.yaml"]


def test_init_asks_for_the_provider(folder):
    folder.config.unlink()
    with folder.terminal("init") as terminal:
        for answer in ["acme", "Anthropic"]:
            terminal.expect_exact("Which provider")
            terminal.sendline(answer)
        terminal.expect_exact("PyPI and npm")
        terminal.sendline("y")
        terminal.expect(pexpect.EOF)
    assert 'allowed_hosts: ["pypi.org:443"' in folder.config.read_text()
    done = folder.run("doctor")
    assert (done.returncode, findings(done)) == (1, {"configuration": "FAIL"}) and "ANTHROPIC_API_KEY" in done.stdout


def test_doctor_tries_every_part_and_gives_each_failure_a_remedy(folder):
    model = {"use": "langchain_openai:ChatOpenAI", "model": "m", "api_key": "sk-secret-key"}
    models = [model | {"name": "up", "base_url": "$SCRIPTED_MODEL_URL"}, model | {"name": "down", "base_url": f"http://127.0.0.1:{harness.free_port()}", "fallbacks": ["up"]}]
    folder.config.write_text(json.dumps({"models": models}))
    servers = {"kit": {"command": sys.executable, "args": [str(harness.HERE / "agent/mcpkit.py")]}, "absent": {"command": "./absent"}}
    folder.write("extensions_config.json", json.dumps({"mcpServers": servers}))
    folder.env.pop("DATABASE_URI", None)
    (folder.path / ".deer-flow").mkdir()
    folder.write(".deer-flow/antler.db", "no database " * 100)

    done = folder.run("doctor")
    failed = {"database": "FAIL", "toolbox": "warn", "skills": "warn", "MCP server absent": "FAIL", "search with DuckDuckGo": "warn", "model down": "FAIL", "tool calls of up": "warn"}
    assert findings(done) == {"configuration": "ok", "sandbox": "ok", "MCP server kit": "ok", "model up": "ok"} | failed
    assert done.returncode == 1 and done.stdout.count("\n      ") == len(failed) and "sk-secret" not in done.stdout


@pytest.mark.parametrize(("variable", "vendor", "host"), [("TAVILY_API_KEY", "Tavily", "api.tavily.com"), ("BRAVE_SEARCH_API_KEY", "Brave", "api.search.brave.com")])
def test_with_no_config_file_a_key_chooses_the_search_vendor(folder, web, variable, vendor, host):
    folder.config.unlink()
    folder.write(".env", f"{variable}={KEY}\n")
    done = folder.run("doctor")
    assert (done.returncode, findings(done)[f"search with {vendor}"]) == (1, "FAIL") and KEY not in done.stdout
    assert web.requests[-1]["path"] == f"{host}:443"


def test_doctor_tries_each_search_and_names_the_keys_when_duckduckgo_refuses(folder, web):
    def tool(vendor, **more):
        return {"name": "web_search", "group": vendor, "use": f"deerflow.community.{vendor}.tools:web_search_tool", **more}

    refusing = web.page("/refusing/html/", b"", 202).removesuffix("/html/")
    folder.config.write_text(json.dumps({"tools": [tool("tavily", base_url=f"{web.url}/tavily", api_key=KEY), tool("ddg_search", base_url=refusing)]}))
    done = folder.run("doctor")
    assert findings(done).items() >= {"search with Tavily": "ok", "search with DuckDuckGo": "warn"}.items()
    assert done.returncode == 0 and all(words in done.stdout for words in ["202", "TAVILY_API_KEY", "BRAVE_SEARCH_API_KEY"])


def test_bash_completes_commands(folder):
    completing = 'COMP_WORDS=(antler do); COMP_CWORD=1; _antler antler do antler; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", folder.run("completions", "bash").stdout + completing], text=True) == "doctor\n"
