"""PostgreSQL behind PgBouncer, with its default settings apart from the pool mode."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest

import harness
import postgres
from faultkit import eventually
from harness import AGENT, bash, say, script

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(120)]


@contextmanager
def pgbouncer(server, **settings):
    """Yields the URI of a new database behind a PgBouncer."""
    port = harness.free_port()
    name = server.new_database().rsplit("/", 1)[1]
    users = server.folder / f"{name}.users"
    users.write_text(f'"antler" "{server.password}"\n')
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_file": users}
    config = server.folder / f"{name}.ini"
    lines = ["[databases]", f"* = host=127.0.0.1 port={server.port}", "[pgbouncer]", *(f"{key} = {value}" for key, value in settings.items())]
    config.write_text("\n".join(lines) + "\n")
    program = shutil.which("pgbouncer", path=os.pathsep.join(["/usr/sbin", os.environ["PATH"]]))
    assert program, "PgBouncer is not installed. On Debian or Ubuntu: apt-get install pgbouncer"
    uri = f"postgres://antler:{server.password}@127.0.0.1:{port}/{name}"
    with subprocess.Popen([program, "--quiet", config], **server.options) as child:
        try:
            eventually(lambda: subprocess.run([postgres.program("pg_isready"), "-q", "-d", uri], env={}).returncode == 0, "PgBouncer answers")
            yield uri
        finally:
            child.kill()


def refusal(tmp_path, model_url, uri):
    server = harness.antler(tmp_path, model_url, env={"DATABASE_URI": uri})
    done = subprocess.run(server.command, cwd=server.cwd, env=server.env, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    return done.stderr


def test_session_mode_serves_runs_across_a_restart(tmp_path, model_url, postgres_server):
    with pgbouncer(postgres_server) as uri:
        for threads in (1, 2):
            with harness.antler(tmp_path, model_url, env={"DATABASE_URI": uri}) as server, httpx.Client(base_url=server.url, timeout=30) as http:
                thread = http.post("/threads", json={}).json()["thread_id"]
                values = http.post(f"/threads/{thread}/runs/wait", json={"assistant_id": AGENT, "input": say(script(bash("echo hi")))}).json()
                assert [message["content"] for message in values["messages"][-2:]] == ["hi\n", "done"]
                assert http.post("/threads/count", json={}).json() == threads


@pytest.mark.parametrize("round_robin", [0, 1])
def test_transaction_mode_is_refused_at_the_start(tmp_path, model_url, postgres_server, round_robin):
    with pgbouncer(postgres_server, pool_mode="transaction", server_round_robin=round_robin) as uri:
        for _ in ("with an empty pool", "with idle server connections"):
            assert "transaction mode" in refusal(tmp_path, model_url, uri)


def test_a_uri_with_several_hosts_is_refused_as_such(tmp_path, model_url, postgres_server):
    assert "several hosts" in refusal(tmp_path, model_url, f"{postgres_server.uri},127.0.0.1:{postgres_server.port}/postgres")
