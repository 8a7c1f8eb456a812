"""`sandbox.allowed_hosts`, with the real curl, git, pip and npm, against HTTP and HTTPS sites on loopback."""

import hashlib
import io
import json
import ssl
import subprocess
import tarfile
import threading
import zipfile
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

import harness
from harness import bash, script
from shellkit import local_only, sandboxed
from workkit import Thread, until

ALLOWED, OTHER = "127.0.0.2", "127.0.0.3"
CERTIFICATE = "/mnt/trust/cert.pem"


class Files(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        """Answers with the request's `Host` and the length of its body."""
        reply = f"{self.headers['Host']} {len(self.rfile.read(int(self.headers['Content-Length'])))}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, address, tls=None):
    with ThreadingHTTPServer((address, 0), partial(Files, directory=folder)) as site:
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{address}:{site.server_port}"
        finally:
            site.shutdown()


def publish(folder, url):
    """A page, a Git repository, a Python package and an npm package."""
    (folder / "page").write_text("packages\n")
    git = "git init -q . && git add page && git -c user.name=a -c user.email=a@example.com commit -qm first && git clone -q --bare . repo.git && git -C repo.git update-server-info"
    subprocess.run(git, shell=True, cwd=folder, env=harness.INHERITED, check=True)

    (folder / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(folder / "simple/tiny/tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('from pip')")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")

    package = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(folder / "tiny.tgz", "w:gz") as archive:
        for name, text in [("package.json", json.dumps(package)), ("index.js", "console.log('from npm')")]:
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    dist = {"tarball": f"{url}/tiny.tgz", "shasum": hashlib.sha1((folder / "tiny.tgz").read_bytes()).hexdigest()}
    (folder / "tiny").write_text(json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package | {"dist": dist}}}))


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder, trust = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("trust")
    # Through a tunnel, Node checks the certificate of an address against the name `localhost`.
    names = f"IP:{ALLOWED},IP:{OTHER},DNS:localhost"
    request = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=site -addext subjectAltName={names}"
    subprocess.run(request.split(), cwd=trust, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(trust / "cert.pem", trust / "key.pem")
    with ExitStack() as stack:
        wanted = {"http": (ALLOWED, None), "https": (ALLOWED, tls), "other": (OTHER, tls), "other_port": (OTHER, None), "loopback": ("127.0.0.1", None)}
        urls = {name: stack.enter_context(serving(folder, *where)) for name, where in wanted.items()}
        publish(folder, urls["https"])
        yield SimpleNamespace(trust=trust, **urls)


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url, sites):
    mounts = [{"host_path": str(sites.trust), "container_path": "/mnt/trust", "read_only": True}]
    with sandboxed(tmp_path_factory.mktemp("hosts"), model_url, allowed_hosts=[ALLOWED, f"{OTHER}:1", "localhost"], mounts=mounts) as server:
        yield server


def run(server, command):
    return Thread(server.url).results(bash(command))[0]


def test_curl_fetches_and_posts(server, sites):
    pages = f"curl -sS --cacert {CERTIFICATE} {sites.http}/page {sites.http}/page {sites.https}/page"
    post = f"head -c 3000000 /dev/zero | curl -sS -H 'Host: elsewhere' --data-binary @- {sites.http}"
    assert run(server, f"{pages}; {post}") == "packages\n" * 3 + f"{sites.http.removeprefix('http://')} 3000000"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_git_clones(server, sites, scheme):
    assert run(server, f"GIT_SSL_CAINFO={CERTIFICATE} git clone -q {getattr(sites, scheme)}/repo.git && cat repo/page") == "packages\n"


def test_pip_installs(server, sites):
    # Debian's Python has pip only as the wheel that it makes virtual environments with.
    pip = "PYTHONPATH=$(echo /usr/share/python-wheels/pip-*.whl) python3 -m pip"
    install = f"{pip} install -q --disable-pip-version-check --cert {CERTIFICATE} --index-url {sites.https}/simple --target lib tiny"
    assert run(server, f"{install} && python3 lib/tiny.py").endswith("from pip\n")


@local_only
def test_npm_installs(server, sites):
    install = f"npm install --silent --fetch-retries 0 --no-audit --no-update-notifier --cafile {CERTIFICATE} --registry {sites.https} tiny"
    assert run(server, f"{install} && node -e 'require(\"tiny\")'") == "from npm\n"


def test_a_refusal_names_the_setting_even_if_the_program_is_silent(server, sites):
    for url in [sites.other, sites.other_port]:
        result = run(server, f"curl -sf --cacert {CERTIFICATE} {url}/page")
        assert f"{url.split('/')[2]} is not in sandbox.allowed_hosts" in result and "packages" not in result


def test_an_allowed_name_does_not_lead_to_a_private_address(server, sites):
    result = run(server, f"curl -s --noproxy '' localhost:{httpx.URL(sites.loopback).port}/page")
    assert "private address" in result and "packages" not in result


def test_the_prompt_names_the_hosts(server, model):
    text = script({"text": "hello"})
    Thread(server.url).turn(text)
    assert f"{ALLOWED}, {OTHER}:1, localhost" in model.agent_requests(text)[0]["messages"][0]["content"]


def test_listing_loopback_opens_everything_on_it_but_the_api_until_the_entry_is_removed(tmp_path, model_url, sites):
    with sandboxed(tmp_path, model_url, allowed_hosts=["localhost", "127.0.0.1"]) as server:
        thread, port = Thread(server.url), httpx.URL(server.url).port
        fetch = bash(f"curl -s --noproxy '' localhost:{httpx.URL(sites.loopback).port}/page")
        assert thread.results(fetch) == ["packages\n"]
        for how in [f"localhost:{port}", f"--proxytunnel 127.0.0.1:{port}", f"'[::ffff:127.0.0.1]:{port}'"]:
            [result] = thread.results(bash(f"curl -s --noproxy '' {how}/openapi.json"))
            assert "own API" in result and '"paths"' not in result

        config = tmp_path / "config.yaml"
        config.write_text(config.read_text().replace("  - 127.0.0.1\n", ""))
        until(lambda: "has changed" in server.log.read_text())
        assert "private address" in thread.results(fetch)[0]


@local_only
def test_landlock_says_that_it_gives_no_network(tmp_path, model_url, model, monkeypatch):
    monkeypatch.setitem(harness.INHERITED, "PATH", str(tmp_path))
    with sandboxed(tmp_path, model_url, allowed_hosts=[ALLOWED]) as server:
        if "confined by Landlock" not in server.log.read_text():
            pytest.skip("this kernel has no Landlock")
        assert "Landlock cannot enforce sandbox.allowed_hosts" in server.log.read_text()
        text = script(bash("echo proxy=$http_proxy"))
        assert Thread(server.url).turn(text)[1]["content"] == "proxy=\n"
        assert "no network" in model.agent_requests(text)[0]["messages"][0]["content"]
