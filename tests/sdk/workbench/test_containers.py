"""The life of a thread's container. `make container-test` runs the tests that need an engine."""

import json
import signal
import subprocess
import uuid

import pytest

import harness
from harness import bash
from shellkit import ENGINE, background, sandboxed, tool_messages
from workkit import Thread, configured, until

needs_engine = pytest.mark.skipif(not ENGINE, reason="`make container-test` runs this")


def engine(*arguments):
    return subprocess.run([ENGINE, *arguments], env=harness.INHERITED, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def prefix():
    return f"antler-test-{uuid.uuid4().hex[:8]}"


def containers(prefix):
    """The names of the containers with this prefix, running or not."""
    return engine("ps", "--all", "--filter", f"name={prefix}", "--format", "{{.Names}}").split()


def test_without_an_engine_commands_fail_and_never_run_on_the_host(tmp_path, model_url):
    sandbox = {"use": "src.community.aio_sandbox:AioSandboxProvider", "engine": "/nowhere/docker", "allow_host_bash": True, "port": 8080}
    with configured(tmp_path, model_url, sandbox=sandbox) as server:
        [result] = tool_messages(Thread(server.url), bash("echo ran"))
    assert result["status"] == "error" and "`/nowhere/docker`, is not installed" in result["content"]


@needs_engine
def test_a_thread_has_one_limited_container_until_it_is_deleted(tmp_path, model_url, prefix):
    with sandboxed(tmp_path, model_url, container_prefix=prefix, cpus=0.5, max_memory_mb=128, max_processes=50, environment={"TOKEN": "canary"}) as server:
        thread = Thread(server.url)
        assert containers(prefix) == []
        assert thread.results(bash("echo $TOKEN > ../outputs/a"), bash("cat ../outputs/a"))[1] == thread.output("a").text == "canary\n"
        [name] = containers(prefix)
        description = engine("inspect", name)
        limits = json.loads(description)[0]["HostConfig"]
        assert (limits["Memory"], limits["NanoCpus"], limits["PidsLimit"], limits["NetworkMode"]) == (128 << 20, 500_000_000, 50, "none")
        assert "canary" not in description

        thread.http.delete(f"/threads/{thread.id}").raise_for_status()
        assert containers(prefix) == []


@needs_engine
def test_only_a_container_with_a_command_outlasts_the_idle_timeout(tmp_path, model_url, prefix):
    with sandboxed(tmp_path, model_url, container_prefix=prefix, idle_timeout=1) as server:
        Thread(server.url).results(background("sleep 999"))
        busy = containers(prefix)
        assert Thread(server.url).results(bash("echo hi")) == ["hi\n"]
        until(lambda: containers(prefix) == busy)


@needs_engine
def test_the_least_recently_used_of_too_many_idle_containers_goes(tmp_path, model_url, prefix):
    with sandboxed(tmp_path, model_url, container_prefix=prefix, replicas=1) as server:
        Thread(server.url).results(bash("true"))
        [first] = containers(prefix)
        Thread(server.url).results(bash("true"))
        until(lambda: first not in containers(prefix))
        assert len(containers(prefix)) == 1


@needs_engine
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_container_outlives_the_server(tmp_path, model_url, prefix, how):
    with sandboxed(tmp_path, model_url, container_prefix=prefix) as server:
        Thread(server.url).results(background("sleep 999"))
        assert len(containers(prefix)) == 1
        server.stop(how)
        until(lambda: containers(prefix) == [])


@needs_engine
def test_an_image_that_cannot_run_gives_the_engines_message(tmp_path, model_url):
    with sandboxed(tmp_path, model_url, image="Not A Name") as server:
        [result] = Thread(server.url).results(bash("true"))
    assert result.startswith("Error: the sandbox did not start") and "reference" in result
