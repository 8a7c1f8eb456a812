"""The shell can serve, wait, and reach what it is allowed to."""

import re

import httpx

from harness import bash, call
from workkit import WORKSPACE, Thread, configured, site, until

SERVE = call("bash", description="serve", command="echo homepage > index.html; exec python3 -m http.server 8123", background=True)
FETCH = bash("curl -s --retry 20 --retry-connrefused --retry-delay 1 localhost:8123/index.html")


def test_a_background_server_answers_in_a_later_turn_of_its_own_thread_only(server_url):
    thread = Thread(server_url)
    thread.results(SERVE)
    assert "homepage" in thread.results(FETCH)[0]
    assert "homepage" not in Thread(server_url).results(bash("curl -s localhost:8123/index.html"))[0]


def test_a_call_says_that_it_ended_what_was_left_running(server_url):
    [result] = Thread(server_url).results(bash("nohup sleep 100 >/dev/null 2>&1 &"))
    assert "background" in result


def test_a_call_sets_its_own_timeout(server_url):
    thread, results = Thread(server_url), []

    def timed_out_after_its_first_output():
        """On a busy machine, the one-second timeout can expire before the shell starts."""
        results.extend(thread.results(call("bash", description="wait", command="echo early; touch ../outputs/began; sleep 8; echo late-$((6*7))", timeout=1)))
        return thread.output("began").is_success

    until(timed_out_after_its_first_output)
    assert "early" in results[-1] and "late-42" not in results[-1]


def test_the_middle_of_a_long_output_is_saved(server_url):
    thread = Thread(server_url)
    [result] = thread.results(bash("seq 1 40000"))
    saved = re.search(rf"{WORKSPACE}/[\w./-]*\w", result)
    assert saved, result[-300:]
    assert thread.results(bash(f"grep -x 20000 {saved[0]}"))[0].strip() == "20000"


def test_output_and_errors_keep_their_order(server_url):
    [result] = Thread(server_url).results(bash("echo one; echo two >&2; echo three"))
    assert re.search(r"one\s+two\s+three", result), result


def test_the_shell_reaches_allowed_hosts_and_no_others(tmp_path, model_url):
    with site("127.0.0.2", "packages") as allowed, site("127.0.0.3", "payroll") as other:
        sandbox = {"use": "src.sandbox.local:LocalSandboxProvider", "allowed_hosts": [allowed]}
        with configured(tmp_path, model_url, sandbox=sandbox) as server:
            own = f"127.0.0.1:{httpx.URL(server.url).port}"
            fetches = [f"curl -sm 5 {allowed}", f"curl -sm 5 {other}", f"curl -sm 5 --noproxy '*' {other}", f"curl -sm 5 --noproxy '' {own}/openapi.json"]
            good, refused, direct, api = Thread(server.url).results(*map(bash, fetches))
    assert "packages" in good
    assert "payroll" not in refused + direct and "allowed_hosts" in refused
    assert '"paths"' not in api
