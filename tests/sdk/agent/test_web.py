"""web_search, web_fetch and image_search, against the loopback mock in webkit.py."""

import json
import re
from pathlib import Path

import pytest
from langgraph_sdk import get_client

import harness
from agent.documentkit import pdf
from agent.support import custom_agent, first_request, is_error, new_thread, play, tool_names
from agent.webkit import ARTICLE, HITS, IMAGES, KEY, REFUSALS, mock_web
from harness import call

pytestmark = pytest.mark.beyond

SEARCH_VENDORS = ["tavily", "firecrawl", "brave", "searxng", "duckduckgo"]


@pytest.fixture(scope="module")
def web():
    with mock_web() as mock:
        yield mock


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url, web):
    env = {vendor.upper(): f"{web.url}/{vendor}/" for vendor in [*SEARCH_VENDORS, "jina"]} | {"KEY": KEY, "TAVILY_API_KEY": KEY}
    with harness.antler(tmp_path_factory.mktemp("web"), model_url, config=Path(__file__).parent / "web.yaml", env=env) as process:
        yield process


@pytest.fixture(scope="module")
def server_url(server):
    return server.url


@pytest.fixture
def use(client, gateway, thread_id):
    """The results of `steps`, played with the tool that web.yaml puts in `group`."""

    async def results(group, *steps):
        async with custom_agent(gateway, tool_groups=[group]) as name:
            return await play(client, thread_id, *steps, agent_name=name)

    return results


def search(query, **more):
    return call("web_search", query=query, **more)


def fetch(url, **more):
    return call("web_fetch", url=url, **more)


@pytest.mark.parametrize("vendor", SEARCH_VENDORS)
async def test_every_search_gives_the_array_that_frontends_link(use, web, vendor):
    query = 'elk & "鹿" #1+2=3?'
    results = await use(f"search-{vendor}", search("elk"), search("elk", max_results=500), search(query, max_results="2"))
    assert [json.loads(result) for result in results] == [HITS[:5], HITS, HITS[:2]]
    assert query in web.requests[-1]["sent"].values()


async def test_the_configured_number_of_results_is_the_most(use):
    assert [len(json.loads(result)) for result in await use("search-two", search("elk"), search("elk", max_results=7), search("elk", max_results=1))] == [2, 2, 1]


async def test_finding_nothing_is_told_from_being_refused(use):
    assert await use("search-brave", search("nothing")) == ["[]"]
    for vendor, advice in [("duckduckgo", "refusing automated searches"), ("searxng", "search.formats")]:
        [result] = await use(f"search-{vendor}", search("nothing"))
        assert is_error(result) and advice in result


async def test_every_form_of_duckduckgos_refusal_names_the_keys(use):
    *refusals, nothing, mistake = await use("search-duckduckgo", *map(search, REFUSALS), search("unheard of"), search(" "))
    for form, result in zip(REFUSALS, refusals, strict=True):
        assert is_error(result) and all(words in result for words in ["refusing automated searches", "TAVILY_API_KEY", "BRAVE_SEARCH_API_KEY"]), form
    assert nothing == "[]" and is_error(mistake) and "API_KEY" not in mistake
    for result in await use("images-duckduckgo", call("image_search", query="status 418"), call("image_search", query="captcha")):
        assert "refusing automated searches" in result and "BRAVE_SEARCH_API_KEY" in result


@pytest.mark.parametrize("vendor", ["tavily", "firecrawl", "brave"])
async def test_a_vendors_failure_names_its_cause_but_never_the_key(use, server, vendor):
    results = await use(f"search-{vendor}", search("echo"), search("huge"), search("garbled"), search(" "))
    for result, cause in zip(results, ["401 Unauthorized", "over 16 MiB", "unexpected format", "query is empty"], strict=True):
        assert is_error(result) and cause in result
    assert "Invalid key" in results[0] and KEY not in results[0] + server.log.read_text()


async def test_a_silent_vendor_meets_the_deadline(use):
    [result] = await use("search-hasty", search("stall"))
    assert is_error(result) and "within 200ms" in result


@pytest.mark.parametrize("vendor", ["duckduckgo", "brave"])
async def test_image_search(use, vendor):
    found, failed = map(json.loads, await use(f"images-{vendor}", call("image_search", query="elk", max_results=3), call("image_search", query="echo")))
    assert (found["query"], found["total_results"], found["results"]) == ("elk", 3, IMAGES[:3])
    assert failed["query"] == "echo" and "401" in failed["error"] and KEY not in failed["error"]


async def test_image_filters_are_passed_on_or_corrected(use, web):
    _, wrong = await use("images-duckduckgo", call("image_search", query="elk", size="large", type_image="photo", layout="None"), call("image_search", query="elk", size="Vast"))
    assert web.requests[-1]["sent"]["f"] == ",size:Large,,type:photo,,"
    assert "Wallpaper" in json.loads(wrong)["error"]


@pytest.mark.parametrize("vendor", ["tavily", "firecrawl", "jina"])
async def test_every_fetch_gives_a_heading_and_the_text(use, web, vendor):
    page, missing, refused = await use(f"fetch-{vendor}", *(fetch(f"{web.url}/{path}") for path in ["elk", "nothing", "echo"]))
    assert page.startswith("# All about elk\n\n") and "Elk shed their antlers" in page and "<p>" not in page
    assert is_error(missing) and "404" in missing
    assert is_error(refused) and "Invalid key" in refused and KEY not in refused


async def test_the_built_in_fetcher_keeps_the_article_and_its_links(use, web):
    web.page("/deer/elk", ARTICLE.encode())
    [page] = await use("fetch-private", fetch(web.page("/moved", b"", 301, location="/deer/elk")))
    assert page.startswith("# All about elk\n\n## Antlers\n\nElk shed") and f"[the moose]({web.url}/deer/moose)" in page
    assert not re.search("track|Shop now|Cookie", page)


async def test_it_reads_what_is_no_article(use, web):
    pages = {
        web.page("/table", b"<table><tr><th>Kind<th>Legs<tr><td>Elk<td>4</table>"): r"\| Elk +\| 4",
        web.page("/gbk", "<p>麋鹿".encode("gbk"), content_type="text/html; charset=GBK"): "麋鹿",
        web.page("/data", {"legs": "<4>"}): '{"legs": "<4>"}',
        web.page("/paper", pdf("Elk shed their antlers each spring."), content_type="application/pdf"): "Elk shed",
        web.page("/deep", b"<span>" * 20_000 + b"bottom"): "bottom",
    }
    for (url, text), result in zip(pages.items(), await use("fetch-private", *map(fetch, pages)), strict=True):
        assert result.startswith(f"# {url}\n\n") and re.search(text, result)


async def test_it_says_why_it_cannot(use, web):
    causes = {
        web.page("/gone", b"Sorry", 410): "410 Gone",
        web.page("/circle", b"", 302, location="/circle"): "redirects more than",
        web.page("/to-file", b"", 302, location="file:///nothing"): "no web page",
        web.page("/photo", b"GIF89a", content_type="image/gif"): "image/gif",
        web.page("/app", b"<script>start()</script>"): "no text",
        web.page("/vast", b" " * (17 << 20)): "over 16 MiB",
        "file:///nothing": "not an http",
    }
    for cause, result in zip(causes.values(), await use("fetch-private", *map(fetch, causes)), strict=True):
        assert is_error(result) and cause in result


async def test_a_long_page_is_read_to_its_end_with_one_request(use, web):
    text = "".join(f"鹿{n}." for n in range(4000))
    url, start, stretches = web.page("/long", text.encode(), content_type="text/plain"), 0, []
    while start is not None:
        [result] = await use("fetch-private", fetch(url, start=start))
        assert start or len(result) <= 4096
        _, stretch, *note = result.split("\n\n")
        stretches.append(stretch)
        start = int(re.search(r"start=(\d+)", note[0])[1]) if note else None
    assert len(stretches) > 2 and "".join(stretches) == text and len(web.asked_for("/long")) == 1
    assert await use("fetch-private", fetch(url, start=len(text))) == [f"Error: the page has only {len(text)} characters"]


async def test_loopback_is_refused_however_it_is_spelled(use, web):
    web.page("/inside", b"secret")
    results = await use("fetch-public", *(fetch(f"http://{host}:{web.server_port}/inside") for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]))
    assert len(results) == 4 and all(is_error(result) and "loopback" in result for result in results)
    assert not web.asked_for("/inside")


async def test_each_redirect_is_judged_anew(use, web):
    allowed = web.page("/to-listed", b"", 302, location=web.page("/listed", b"welcome"))
    web.page("/unlisted", b"secret")
    refused = web.page("/to-unlisted", b"", 302, location=f"http://localhost:{web.server_port}/unlisted")
    first, second = await use("fetch-listed", fetch(allowed), fetch(refused))
    assert first.endswith("welcome") and is_error(second) and "loopback" in second
    assert web.asked_for("/to-unlisted") and not web.asked_for("/unlisted")


def test_only_a_vendor_that_cannot_run_is_named_at_start(server):
    [warning] = [line for line in server.log.read_text().splitlines() if "cannot run" in line]
    assert "deerflow.community.exa.tools:web_search_tool" in warning


async def test_with_no_config_file_the_keyless_tools_are_offered(tmp_path, model, model_url, web):
    """The search is never called here, since it would reach the real DuckDuckGo."""
    home = tmp_path / "home"
    home.mkdir()
    with harness.antler(home, model_url, config="", env={"OPENAI_BASE_URL": f"{model_url}/v1"}) as server:
        async with get_client(url=server.url, api_key=None) as client:
            assert tool_names(await first_request(client, model)) >= {"web_search", "web_fetch", "image_search"}
            [result] = await play(client, await new_thread(client), fetch(web.page("/ours", b"secret")))
    assert is_error(result) and not web.asked_for("/ours")
