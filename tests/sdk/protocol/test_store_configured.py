"""The store where langgraph.json gives it times to live and an index."""

import asyncio
import signal
import sys

import pytest
from langgraph_sdk import get_client

from loopbackkit import configured, service
from protokit import assert_error, eventually, new_id, parse_time
from stored_rows import stored_rows

WORDS = ["cat", "dog", "fish"]
KEY = "sk-embedding-test"


def embed(request):
    """A text's vector counts each of WORDS in it."""
    texts = request.body["input"]
    if texts == ["refuse"]:
        return 401, {"error": {"message": f"bad key {KEY}"}}
    words = WORDS[:2] if texts == ["too few numbers"] else WORDS
    data = [{"index": index, "embedding": [text.count(word) for word in words]} for index, text in enumerate(texts)]
    return 200, {"data": data[::-1]}


@pytest.fixture(scope="module")
def embedder():
    with service(embed) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url, embedder):
    store = {"index": {"embed": "openai:counter", "dims": 3, "fields": ["text"]}, "ttl": {"default_ttl": 60, "refresh_on_read": False, "sweep_interval_minutes": 0.002}}
    with configured(tmp_path_factory.mktemp("store"), model_url, {"store": store}, OPENAI_API_KEY=KEY, OPENAI_BASE_URL=f"{embedder.url}/v1") as running:
        yield running


@pytest.fixture
def server_url(server):
    return server.url


@pytest.fixture
def root():
    return new_id()


async def ranked(client, root, query, **options):
    items = (await client.store.search_items([root], query=query, **options))["items"]
    return [(item["key"], item["score"] and round(item["score"], 2)) for item in items]


def expiry(server, root):
    """When each item under `root` expires, in microseconds. The API does not tell."""
    select = f"SELECT key, expires_at FROM store_items WHERE namespace = '{root}.'"
    return {key: int(at) if at else None for key, at in stored_rows(server, select)}


async def test_a_query_ranks_by_meaning_and_survives_a_crash(client, server, embedder, root):
    for key, text in {"both": "cat and dog", "cats": "cat cat", "fish": "fish"}.items():
        await client.store.put_item([root], key, {"text": text, "note": "dog", "furry": key != "fish"})
    await client.store.put_item([root], "unindexed", {"text": "cat"}, index=False)
    server.stop(signal.SIGKILL)
    server.start()

    assert await ranked(client, root, "cat") == [("cats", 1), ("both", 0.71), ("fish", 0), ("unindexed", None)]
    assert await ranked(client, root, "cat", limit=1, offset=1) == [("both", 0.71)]
    assert await ranked(client, root, "cat", filter={"furry": False}) == [("fish", 0)]
    assert await ranked(client, root, None, limit=2) == [("unindexed", None), ("fish", None)]
    request = embedder.requests[-1]
    assert (request.path, request.headers["Authorization"], request.body["model"]) == ("/v1/embeddings", f"Bearer {KEY}", "counter")


async def test_an_item_may_name_its_own_fields_and_a_put_replaces_its_vectors(client, root):
    value = {"text": "cat", "parts": [{"body": "dog"}] * 40 + [{"body": "fish"}]}

    await client.store.put_item([root], "k", value, index=["parts[*].body"])
    assert [await ranked(client, root, word) for word in WORDS] == [[("k", 0)], [("k", 1)], [("k", 1)]]

    await client.store.put_item([root], "k", value, index=False)
    assert await ranked(client, root, "dog") == [("k", None)]


async def test_a_failed_embedding_says_why_and_changes_nothing(client, http, root):
    await client.store.put_item([root], "k", {"text": "cat"})

    for text, cause in [("refuse", "401"), ("too few numbers", "`dims` is 3")]:
        response = await http.put("/store/items", json={"namespace": [root], "key": "k", "value": {"text": text}})
        assert_error(response, 502)
        assert cause in response.text and KEY not in response.text
    assert (await client.store.get_item([root], "k"))["value"] == {"text": "cat"}


async def test_an_expired_item_is_hidden_and_swept(client, server, root):
    await client.store.put_item([root], "brief", {}, ttl=0.005)
    await client.store.put_item([root], "lasting", {})

    await eventually(lambda: client.store.get_item([root], "brief"), None)

    assert await ranked(client, root, None) == [("lasting", None)]
    await eventually(lambda: asyncio.to_thread(lambda: list(expiry(server, root))), ["lasting"])
    written = parse_time((await client.store.get_item([root], "lasting"))["updated_at"])
    assert expiry(server, root)["lasting"] / 1e6 == pytest.approx(written.timestamp() + 3600, abs=0.01)


async def test_a_read_refreshes_the_time_to_live_only_if_asked(client, server, root):
    await client.store.put_item([root], "k", {})
    moments = [expiry(server, root)["k"]]

    for refresh_ttl in [None, True]:
        for read in [client.store.get_item([root], "k", refresh_ttl=refresh_ttl), client.store.search_items([root], refresh_ttl=refresh_ttl)]:
            await read
            moments.append(expiry(server, root)["k"])

    assert moments[0] == moments[1] == moments[2] < moments[3] < moments[4]


async def test_an_item_that_awaits_the_sweep_is_gone_already(tmp_path, model_url):
    with configured(tmp_path, model_url, {}) as server:
        async with get_client(url=server.url, api_key=None) as client:
            await client.store.put_item(["a"], "k", {}, ttl=0.001)

            await eventually(client.store.list_namespaces, {"namespaces": []})

            assert (await client.store.get_item(["a"], "k"), await ranked(client, "a", None)) == (None, [])
            await client.store.put_item(["a"], "k", {})
            item = await client.store.get_item(["a"], "k")
            assert item["created_at"] == item["updated_at"]


async def test_a_refusal_names_its_field(http):
    item = {"namespace": ["a"], "key": "k", "value": {}}
    cases = [("PUT", "/store/items", item, change) for change in [{"ttl": 0}, {"ttl": "soon"}, {"index": "text"}, {"index": ["a["]}, {"namespace": []}]]
    cases += [("POST", "/store/items/search", {}, change) for change in [{"filter": {"n": {"$near": 1}}}, {"limit": -1}, {"namespace_prefix": ["a.b"]}]]
    for method, path, valid, change in [*cases, ("POST", "/store/namespaces", {}, {"max_depth": 0})]:
        response = await http.request(method, path, json=valid | change)
        assert_error(response, 422)
        assert response.json()["detail"].startswith(*change)


@pytest.mark.parametrize("embed_with, cause", [("./absent.py:embed", "cannot be imported"), ("openai:counter", "OPENAI_API_KEY")])
def test_an_index_that_cannot_work_stops_the_start(tmp_path, model_url, embed_with, cause):
    with pytest.raises(RuntimeError, match=f"store.index.embed.*{cause}"):
        configured(tmp_path, model_url, {"store": {"index": {"embed": embed_with, "dims": 3}}}, ANTLER_PYTHON=sys.executable).start()
