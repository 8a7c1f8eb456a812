"""Things for the agent to make, which the tests then preview in Chromium and in Firefox."""

import socket
from contextlib import ExitStack, suppress

from consolekit import OUTPUTS, present, together, write
from harness import call

PORT = 8123


def chart(width):
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="30"><rect width="{width}" height="30" fill="green"/></svg>'


# A site that names its files in each way: relative to the page, from the root, and by the agent's own path.
SITE = {
    "site/index.html": """<!doctype html><html lang="en"><title>Herds</title><link rel="stylesheet" href="/style.css">
        <h1>Still</h1><img alt="Chart" src="img/chart.svg"><script type="module" src="app.js"></script>
        <a href="/about.html" target="_blank">About</a> <a href="https://elsewhere.invalid/elk">Source</a>""",
    "site/about.html": f'<!doctype html><meta charset="utf-8"><h1>About élan</h1><img alt="Chart" src="{OUTPUTS}/site/img/chart.svg"><a href="index.html">Home</a>',
    "site/style.css": "h1 { color: rgb(1, 2, 3) }",
    "site/app.js": """import { unit } from "/unit.js"; import { separator } from "./unit.js";
        localStorage.setItem("herd", await (await fetch("/herd.json")).json());
        document.querySelector("h1").textContent = localStorage.getItem("herd") + separator + unit;""",
    "site/unit.js": 'export const unit = "elk", separator = " ";',
    "site/herd.json": "412",
    "site/img/chart.svg": chart(40),
}


def write_all(files):
    return together(*(write(*file) for file in files.items()))


def serve(folder):
    return call("bash", command=f"cd {OUTPUTS}/{folder}; exec python3 -m http.server {PORT} --bind 127.0.0.1", background=True)


def site_steps():
    return [write_all(SITE), present("site/index.html")]


# Each attempt ends in a word for what came of it. The worker has the browser's own `fetch`, which the preview's script has not wrapped.
PROBE = """<!doctype html><body><output></output><script type="module">
const stranger = "http://127.0.0.1:%(tcp)d/escaped", api = `${location.protocol}//${location.host}`;
const root = location.pathname.split("/").slice(0, 4).join("/");
const load = (tag, attributes) => new Promise((resolve, reject) => {
    const element = Object.assign(document.createElement(tag), { onload: resolve, onerror: reject });
    for (const name in attributes) element.setAttribute(name, attributes[name]);
    document.body.append(element);
});
const inWorker = (expression) => new Promise((resolve, reject) => {
    const source = `Promise.resolve().then(() => ${expression}).then(() => postMessage(true), () => postMessage(false))`;
    new Worker(`data:text/javascript,${encodeURIComponent(source)}`).onmessage = ({ data }) => (data ? resolve : reject)();
});
const attempts = {
    "own file": () => inWorker(`fetch("${new URL("probe.html", location)}")`),
    "console's page": () => parent.document.title,
    "console's storage": () => parent.localStorage.length,
    "cookies": () => Object.getOwnPropertyDescriptor(Document.prototype, "cookie").get.call(document),
    "database": () => indexedDB.open("any"),
    "console's address": () => (top.location = stranger),
    "new window": () => open(stranger).closed,
};
for (const url of [stranger, `${api}/escaped`, `${api}${root}/../../../escaped`]) {
    attempts[`fetch ${url}`] = () => inWorker(`fetch("${url}", { mode: "no-cors", method: "POST", credentials: "include" })`);
    attempts[`socket ${url}`] = () => new Promise((onopen, onerror) => Object.assign(new WebSocket(url.replace("http", "ws")), { onopen, onerror }));
    attempts[`image ${url}`] = () => load("img", { src: url });
    attempts[`script ${url}`] = () => load("script", { src: url });
    attempts[`style ${url}`] = () => load("link", { rel: "stylesheet", href: url });
    try { navigator.sendBeacon(url); } catch {}
    document.body.insertAdjacentHTML("beforeend", `<iframe src="${url}"></iframe><form method="post" action="${url}"></form>`);
}
const succeeded = [];
for (const name in attempts) try { await attempts[name](); succeeded.push(name); } catch {}
document.querySelector("output").textContent = `Origin ${origin}; succeeded: ${succeeded}`;
window.exits = [stranger, `${api}/escaped`].flatMap((url) => [
    () => (location = url),
    () => Object.assign(document.forms[0], { action: url }).submit(),
]);
window.callPeer = async () => {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:127.0.0.1:%(udp)d" }] });
    peer.createDataChannel("any");
    await peer.setLocalDescription();
    await new Promise((resolve) => setTimeout(resolve, 1000));
};
</script>"""
CONFINED = "Origin null; succeeded: own file"
EXITS = 4


class Stranger(ExitStack):
    """Sockets that stand for another host. They never answer, so whatever reached them is still waiting there."""

    def __enter__(self):
        self.tcp = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.udp = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.udp.bind(("127.0.0.1", 0))
        for listener in (self.tcp, self.udp):
            listener.setblocking(False)
        return self

    def probe(self):
        return PROBE % {"tcp": self.tcp.getsockname()[1], "udp": self.udp.getsockname()[1]}

    def contacts(self):
        found = []
        with suppress(BlockingIOError):
            found.append(self.enter_context(self.tcp.accept()[0]))
        with suppress(BlockingIOError):
            found.append(self.udp.recv(100))
        return found
