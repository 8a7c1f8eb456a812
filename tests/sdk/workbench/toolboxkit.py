"""The real toolbox, built once, and a package index and a git server for the agent's shell to reach."""

import functools
import io
import os
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

import harness

# The shell reaches 127.0.0.1 directly, in its own network. Any other address goes through the server's proxy.
ADDRESS = "127.0.0.2"
LOCAL_SANDBOX = {"use": "src.sandbox.local:LocalSandboxProvider"}
MODULE = """
import html

VERSION = "{version}"

def paragraph(text):
    return f"<p>{{html.escape(text)}}</p>"

def main():
    print("{module} {version}")
"""


def antler(home, *arguments, env):
    return subprocess.run([os.environ["ANTLER_BIN"], *arguments], cwd=home, env=harness.INHERITED | env, capture_output=True, text=True)


def real_toolbox(scratch):
    """Installs from the index that pip is set up to use here. The folder lies beside the binary, so all workers and later runs share it."""
    folder = Path(os.environ["ANTLER_BIN"]).parent / "toolbox"
    pip_settings = {name: value for name, value in os.environ.items() if name.upper().startswith(("PIP_", "SSL_CERT_")) or name.upper().endswith(("_PROXY", "_CA_BUNDLE"))}
    done = antler(scratch, "sandbox", "install", env=pip_settings | {"ANTLER_TOOLBOX_PATH": str(folder)})
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


def server(home, model_url, env=None, **sandbox):
    (home / "config.yaml").write_text(yaml.safe_dump(yaml.safe_load(harness.CONFIG.read_text()) | {"sandbox": LOCAL_SANDBOX | sandbox}))
    return harness.antler(home, model_url, home / "config.yaml", env)


@contextmanager
def serving(handler):
    with ThreadingHTTPServer((ADDRESS, 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        try:
            yield f"{ADDRESS}:{running.server_port}"
        finally:
            running.shutdown()


def wheel(module, version):
    """A package with one module, and a command named MODULE-version."""
    info = f"{module}-{version}.dist-info"
    files = {
        f"{module}.py": MODULE.format(module=module, version=version),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {module}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{module}-version = {module}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


class PackageIndex(BaseHTTPRequestHandler):
    """Has versions 1.0 and 2.0 of a made-up package under every name but `absent`."""

    def do_GET(self):
        _, kind, name = self.path.rstrip("/").split("/")
        if name == "absent":
            return self.send_error(404)
        if kind == "simple":
            files = [f"{name.replace('-', '_')}-{version}-py3-none-any.whl" for version in ("1.0", "2.0")]
            body = ("<!DOCTYPE html>" + "".join(f'<a href="/files/{file}">{file}</a>' for file in files)).encode()
        else:
            body = wheel(*name.split("-")[:2])
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if kind == "simple" else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def index_settings(host):
    return {"PIP_INDEX_URL": f"http://{host}/simple", "PIP_TRUSTED_HOST": host}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True, check=True).stdout


def git_server(folder):
    """Serves the bare repositories in `folder`, over git's plain HTTP protocol."""
    return serving(functools.partial(SimpleHTTPRequestHandler, directory=folder))
