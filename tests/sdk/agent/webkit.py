"""One loopback server that mocks every web search vendor, each under its own path, and also serves web pages.

It rejects any request that the real vendor would. The queries `echo`, `huge`, `stall`, `garbled` and `nothing` trigger those faults.
"""

import html
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

KEY = "web-key-5f3a"
TOKEN = "4-1234567890"
HITS = [{"title": f"Elk & 鹿 {n}", "url": f"https://elk.test/{n}?a=1&b=2", "snippet": f"Fact {n} about <elk>."} for n in range(8)]
IMAGES = [{"title": f"Elk {n}", "image_url": f"https://elk.test/{n}.jpg", "thumbnail_url": f"https://small.test/{n}.jpg", "source_url": f"https://elk.test/{n}"} for n in range(8)]
PARAGRAPH = "<p>Elk shed their antlers each spring, and grow them again, a little larger, over the summer months that follow. " + "The velvet feeds the bone. " * 8 + "</p>"
ARTICLE = f"""<!doctype html><title>All about
  elk</title><script>track()</script><nav><a href="/shop">Shop now</a></nav>
<article><h2>Antlers</h2>{PARAGRAPH * 4}<p>See <a href="moose">the moose</a> too, which is larger and lives further north.</p></article><footer>Cookie notice</footer>"""

# The forms in which DuckDuckGo is reported to refuse a program, by the query that asks for each.
REFUSALS = {f"status {status}": (status, b"") for status in (202, 400, 403, 418, 429)} | {
    "redirect": (301, b"", {"Location": "/duckduckgo/50x.html"}),
    "captcha": (200, b'<div class="anomaly-modal__mask"><form id="challenge-form"></form></div>'),
    "script": (200, b'<script src="/anomaly.js"></script>'),
    "error page": (200, b"If this error persists, please let us know"),
    "empty page": (200, b""),
}


def hits(snippet_field, count=None):
    return [{"title": hit["title"], "url": hit["url"], snippet_field: hit["snippet"]} for hit in HITS[:count]]


def duckduckgo_page():
    def result(kind, href, title, snippet):
        link, title, snippet = html.escape(href), html.escape(title), html.escape(snippet).replace("Fact", "<b>Fact</b>")
        heading = f'<h2 class="result__title">\n<a class="result__a" href="{link}">{title}</a></h2>'
        return f'<div class="result {kind}"><div class="result__body">{heading}<a class="result__snippet" href="{link}">{snippet}</a></div></div>'

    adverts = result("result--ad", "https://shop.test/", "Buy", "") + result("web-result", "https://duckduckgo.com/y.js?ad_domain=shop.test", "Buy", "")
    links = [f"//duckduckgo.com/l/?uddg={quote(hit['url'], safe='')}&rut=1" if n % 2 else hit["url"] for n, hit in enumerate(HITS)]
    return adverts + "".join(result("web-result", link, hit["title"], hit["snippet"]) for link, hit in zip(links, HITS, strict=True))


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        sent = json.loads(body) if self.headers.get("Content-Type") == "application/json" else dict(parse_qsl(body or url.query))
        self.server.requests.append({"path": url.path, "sent": sent, "headers": self.headers})
        with suppress(ConnectionError):
            if url.path in self.server.pages:
                self.answer(*self.server.pages[url.path])
            else:
                self.answer(*(self.fault(sent) or self.vendor(url.path, sent)))

    do_GET = do_POST = serve

    def do_CONNECT(self):
        """Plays a proxy that refuses every tunnel, so that a request for a real vendor ends here."""
        self.server.requests.append({"path": self.path, "sent": {}, "headers": self.headers})
        self.answer(403, b"")

    def fault(self, sent):
        asked = sent.get("query") or sent.get("q") or (sent.get("urls") or [sent.get("url", "")])[0].rpartition("/")[2]
        match asked:
            case "echo":
                return 401, {"detail": {"error": f"Invalid key in {self.headers.get('Authorization') or self.headers.get('X-Subscription-Token')}"}}
            case "huge":
                return 200, b" " * (17 << 20)
            case "garbled":
                return 200, {"results": 1, "web": 1}
            case "stall":
                self.server.closing.wait()
                return 200, b""

    def vendor(self, path, sent):
        has_key = KEY == self.headers.get("X-Subscription-Token") if path.startswith("/brave") else self.headers.get("Authorization") == f"Bearer {KEY}"
        if path.startswith(("/tavily", "/firecrawl", "/brave")) and not has_key:
            return 401, {"error": "no key"}
        match self.command, path, sent:
            case "POST", "/tavily/search", {"query": query, "max_results": int(count)}:
                return 200, {"query": query, "answer": None, "results": [hit | {"score": 0.9, "raw_content": None} for hit in hits("content", count)]}
            case "POST", "/tavily/extract", {"urls": [url]} if url.endswith("nothing"):
                return 200, {"results": [], "failed_results": [{"url": url, "error": "404 page not found"}]}
            case "POST", "/tavily/extract", {"urls": [url]}:
                return 200, {"results": [{"url": url, "title": "All about elk", "raw_content": "Elk shed their antlers"}], "failed_results": []}
            case "POST", "/firecrawl/v2/search", {"query": _, "limit": int(count)}:
                return 200, {"success": True, "data": {"web": hits("description", count)}}
            case "POST", "/firecrawl/v2/scrape", {"url": url, "formats": ["markdown"]}:
                metadata = {"title": "All about elk", "sourceURL": url, "statusCode": 404 if url.endswith("nothing") else 200}
                return 200, {"success": True, "data": {"markdown": "Elk shed their antlers", "metadata": metadata}}
            case "POST", "/jina/", {"url": url} if url.endswith("nothing"):
                return 422, {"code": 422, "message": "the page gave 404"}
            case "POST", "/jina/", {"url": _} if self.headers["X-Return-Format"] == "html" and self.headers["X-Timeout"] == "10":
                return 200, ARTICLE.encode(), {"Content-Type": "text/plain; charset=utf-8"}
            case "GET", "/brave/res/v1/web/search", {"q": "nothing"}:
                return 200, {"type": "search"}
            case "GET", "/brave/res/v1/web/search", {"q": _, "count": count, "text_decorations": "false"} if int(count) <= 20:
                return 200, {"type": "search", "web": {"type": "search", "results": hits("description", int(count))}}
            case "GET", "/brave/res/v1/images/search", {"q": _, "count": count}:
                found = [{"title": i["title"], "url": i["source_url"], "thumbnail": {"src": i["thumbnail_url"]}, "properties": {"url": i["image_url"]}} for i in IMAGES]
                return 200, {"type": "images", "results": found[: int(count)]}
            case "GET", "/searxng/search", {"q": "nothing"}:
                return 403, b"Forbidden"
            case "GET", "/searxng/search", {"q": query, "format": "json"}:
                return 200, {"query": query, "results": [{"title": "Trap", "url": "javascript:trap()"}, *hits("content")], "unresponsive_engines": []}
            case _, "/duckduckgo/html/" | "/duckduckgo/", {"q": "nothing"}:
                return 202, b'<form id="challenge-form"></form>'
            case _, "/duckduckgo/html/" | "/duckduckgo/", {"q": query} if query in REFUSALS:
                return REFUSALS[query]
            case "POST", "/duckduckgo/html/", {"q": "unheard of"}:
                return 200, b'<div class="result result--no-result"><div class="no-results">No results.</div></div>'
            case "POST", "/duckduckgo/html/", {"q": _}:
                return 200, duckduckgo_page().encode()
            case "GET", "/duckduckgo/", {"q": _}:
                return 200, f'<script>vqd="{TOKEN}"</script>'.encode()
            case "GET", "/duckduckgo/i.js", {"q": _, "o": "json", "vqd": token} if token == TOKEN and self.headers["Referer"]:
                return 200, {"results": [{"title": i["title"], "image": i["image_url"], "thumbnail": i["thumbnail_url"], "url": i["source_url"]} for i in IMAGES]}
        return 404, {"error": f"no vendor takes {self.command} {path} {sent}"}

    def answer(self, status, body, headers=None):
        kind, data = ("text/html; charset=utf-8", body) if isinstance(body, bytes) else ("application/json", json.dumps(body).encode())
        self.send_response(status)
        for name, value in ({"Content-Type": kind, "Content-Length": len(data)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.pages = {}
        self.closing = threading.Event()

    def page(self, path, body, status=200, **headers):
        """Serves a page at `path`, and returns its URL."""
        self.pages[path] = (status, body, {name.replace("_", "-").title(): value for name, value in headers.items()})
        return self.url + path

    def asked_for(self, path):
        return [request for request in self.requests if request["path"] == path]


@contextmanager
def mock_web():
    with Web() as web:
        threading.Thread(target=web.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield web
        finally:
            web.closing.set()
            web.shutdown()
