"""What a preview's URL serves: a thread's files, or a server in its sandbox, and nothing else."""

import sqlite3
from contextlib import closing

import httpx
import pytest

from harness import bash, call
from shellkit import background, id_in, local_only, manage, sandboxed
from workkit import WORKSPACE, Thread, site, until

# Answers with the request that it got, and with the headers that the query names.
ECHO = """
import json, socket, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        wanted = dict(parse_qsl(urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.send_response(302 if "location" in wanted else 200)
        for header in wanted.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps({"method": self.command, "path": self.path, "headers": dict(self.headers), "body": body}).encode() + b"\\n")
        if self.path == "/endless":
            self.rfile.read()
            open("closed", "w")
    do_PUT = do_GET

ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
ThreadingHTTPServer((sys.argv[1], 0), Echo).serve_forever()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    """With a proxy, whose port is in the sandbox too."""
    with sandboxed(tmp_path_factory.mktemp("previews"), model_url, allowed_hosts=["packages.invalid"]) as server:
        yield server


def ports_of(thread):
    return thread.http.get(f"/api/threads/{thread.id}/ports").raise_for_status().json()["ports"]


def preview(thread, **request):
    return thread.http.post(f"/api/threads/{thread.id}/previews", json=request).raise_for_status().json()


def start_echo(thread, address="127.0.0.1"):
    """Returns the command's id and its port."""
    _, started = thread.results(call("write_file", description="echo", path="echo.py", content=ECHO), background(f"exec python3 echo.py {address}"))
    until(lambda: ports_of(thread))
    [port] = ports_of(thread)
    return id_in(started), port


@pytest.fixture(scope="module")
def echo(server):
    thread = Thread(server.url)
    thread.port = start_echo(thread)[1]
    thread.root = preview(thread, port=thread.port)["url"]
    return thread


def test_a_request_reaches_the_server_without_any_credentials(echo):
    credentials = {"cookie": "access_token=secret", "authorization": "Bearer secret", "x-api-key": "secret", "x-forwarded-access-token": "secret"}
    answer = echo.http.put(f"{echo.root}a%20b/c?x-count=1", content="é" * 100_000, headers=credentials | {"origin": "null", "content-type": "text/x-note"})
    got = answer.json()
    assert (got["method"], got["path"], got["body"]) == ("PUT", "/a%20b/c?x-count=1", "é" * 100_000)
    assert (got["headers"]["host"], got["headers"]["content-type"]) == (f"localhost:{echo.port}", "text/x-note")
    assert "secret" not in answer.text and answer.headers["access-control-allow-origin"] == "null"


def test_the_server_cannot_set_headers_that_act_on_the_console_or_a_proxy(echo):
    names = ["set-cookie", "clear-site-data", "content-security-policy", "x-accel-redirect", "refresh", "link", "www-authenticate", "cache-control"]
    headers = echo.http.get(echo.root, params=dict.fromkeys(names, "planted")).headers
    assert "planted" not in str(headers.multi_items())
    assert headers["content-security-policy"].startswith("sandbox allow-scripts") and "allow-same-origin" not in headers["content-security-policy"]


def test_a_redirect_stays_inside_the_preview(echo):
    assert echo.http.get(echo.root, params={"location": "/../../../threads"}).headers["location"] == f"{echo.root}threads"
    refused = echo.http.get(echo.root, params={"location": "http://elsewhere.invalid/"})
    assert refused.status_code == 502 and "outside the preview" in refused.text and "location" not in refused.headers


def test_a_response_streams_and_its_connection_closes_with_the_browsers(echo):
    with echo.http.stream("GET", f"{echo.root}endless") as answer:
        assert "/endless" in next(answer.iter_lines())
    until(lambda: echo.http.get(f"/api/threads/{echo.id}/artifacts{WORKSPACE}/closed").is_success)


def test_only_the_ports_of_the_threads_own_commands_are_reached(server, echo):
    other = Thread(server.url)
    assert other.http.get(preview(other, port=echo.port)["url"]).status_code == 502
    other.results(bash("true"))
    assert ports_of(other) == []
    with site("127.0.0.1", "outside") as outside:
        for thread, port in [(other, echo.port), (echo, 3128), (echo, httpx.URL(server.url).port), (echo, int(outside.split(":")[1]))]:
            answer = thread.http.get(preview(thread, port=port)["url"])
            assert answer.status_code == 502 and "no command of this thread listens" in answer.text, port


@local_only
def test_that_holds_too_where_the_sandbox_shares_the_machines_network(tmp_path, model_url):
    with sandboxed(tmp_path, model_url, allow_network=True) as server, site("127.0.0.1", "outside") as outside:
        thread, other = Thread(server.url), Thread(server.url)
        port, other_port = start_echo(thread)[1], start_echo(other)[1]
        ports = [port, other_port, httpx.URL(server.url).port, int(outside.split(":")[1])]
        assert [thread.http.get(preview(thread, port=port)["url"]).status_code for port in ports] == [200, 502, 502, 502]


def test_a_server_on_ipv6_is_reached_until_it_is_stopped(server):
    thread = Thread(server.url)
    command, port = start_echo(thread, "::1")
    url = preview(thread, port=port)["url"]
    assert thread.http.get(url).json()["path"] == "/"
    thread.results(manage("stop", command))
    assert (ports_of(thread), thread.http.get(url).status_code) == ([], 502)


@pytest.fixture
def pages(server):
    thread = Thread(server.url)
    thread.results(bash("mkdir -p site/docs; cd site; echo home > 'a #1.html'; echo docs > docs/index.html; echo 'p{}' > a.css; ln -s /tmp/t out; echo tmp > /tmp/t"))
    thread.link = preview(thread, path=f"{WORKSPACE}/site/a #1.html")
    thread.root = f"/console/previews/{thread.link['token']}"
    return thread


def test_files_are_served_as_by_a_static_server_and_only_the_threads_own(pages):
    assert pages.http.get(pages.link["url"]).text.endswith("</script>home\n")
    assert pages.http.get(f"{pages.root}/a.css").text == "p{}\n"
    assert pages.http.get(f"{pages.root}/docs", follow_redirects=True).text.endswith("docs\n")
    for path, status in [("/out", 403), ("/%2e%2e/%2e%2e/%2e%2e/%2e%2e/tmp/t", 403), ("/mnt/user-data/..%2fskills/none", 403), ("/none", 404)]:
        assert pages.http.get(pages.root + path).status_code == status, path
    assert pages.http.put(f"{pages.root}/a.css", content="changed").status_code == 405
    assert pages.http.get(pages.link["url"], headers={"sec-fetch-dest": "document"}).status_code == 403
    assert pages.http.get(pages.link["url"], headers={"host": "a;script-src *"}).status_code == 400


@pytest.mark.parametrize("body", [{}, {"path": "a.html"}, {"path": f"{WORKSPACE}/a.html", "port": 80}, {"port": 65536}])
def test_a_malformed_request_for_a_preview_is_refused(echo, body):
    assert echo.http.post(f"/api/threads/{echo.id}/previews", json=body).status_code == 422


def test_a_token_is_renewed_for_its_own_preview_only_and_ends_with_the_thread(pages):
    token = pages.link["token"]
    assert preview(pages, path=f"{WORKSPACE}/site/a #1.html", token=token) == pages.link
    assert preview(pages, port=80, token=token)["token"] != token
    pages.http.delete(f"/threads/{pages.id}").raise_for_status()
    assert "no such preview" in pages.http.get(pages.link["url"]).text


@pytest.mark.sqlite
def test_a_token_expires(server, pages):
    [file] = (server.cwd / ".deer-flow").glob("*.db")
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        database.execute("UPDATE previews SET expires_at = expires_at - 600e6 WHERE target LIKE '%folder%'")
    assert pages.http.get(pages.link["url"]).status_code == 404
    assert preview(pages, path=f"{WORKSPACE}/site/a #1.html", token=pages.link["token"]) != pages.link
