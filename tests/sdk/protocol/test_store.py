"""The key-value store."""

import pytest

from protokit import new_id, parse_time, refused


@pytest.fixture
def root():
    """A first namespace label that no other test uses."""
    return new_id()


async def keys(client, prefix, **query):
    return sorted(item["key"] for item in (await client.store.search_items(prefix, **query))["items"])


async def test_put_get_replace_delete(client, root):
    namespace, value = [root, "notes 鹿"], {"text": "héllo", "nested": {"list": [1, 2.5, None]}}

    await client.store.put_item(namespace, "a key/with.marks", value)
    first = await client.store.get_item(namespace, "a key/with.marks")
    await client.store.put_item(namespace, "a key/with.marks", {"other": 1}, index=False, ttl=60)
    second = await client.store.get_item(namespace, "a key/with.marks", refresh_ttl=True)
    await client.store.delete_item(namespace, "a key/with.marks")

    assert (first["namespace"], first["key"], first["value"]) == (namespace, "a key/with.marks", value)
    assert second["value"] == {"other": 1}
    assert parse_time(second["updated_at"]) >= parse_time(first["updated_at"]) >= parse_time(first["created_at"])
    assert await keys(client, [root]) == []


async def test_writes_answer_204_and_a_missing_item_is_null(http, root):
    item = {"namespace": [root], "key": "k"}

    assert (await http.put("/store/items", json=item | {"value": {}})).status_code == 204
    for _ in range(2):
        assert (await http.request("DELETE", "/store/items", json=item)).status_code == 204
    missing = await http.get("/store/items", params={"namespace": root, "key": "k"})
    assert (missing.status_code, missing.json()) == (200, None)


async def test_search_prefix_matches_whole_labels(client, root):
    for key, labels in {"top": [], "ann": ["ann"], "deep": ["ann", "pets"], "anna": ["anna"]}.items():
        await client.store.put_item([root, *labels], key, {})

    assert await keys(client, [root]) == ["ann", "anna", "deep", "top"]
    assert await keys(client, [root, "ann"]) == ["ann", "deep"]
    [item] = (await client.store.search_items([root, "anna"]))["items"]
    assert item.items() >= {"namespace": [root, "anna"], "value": {}, "score": None}.items()


async def test_search_filters(client, root):
    for size, colour in enumerate(["red", "red", "blue"]):
        await client.store.put_item([root], f"k{size}", {"size": size, "colour": colour, "box": {"open": size == 1}})

    assert await keys(client, [root], filter={"colour": "red"}) == ["k0", "k1"]
    assert await keys(client, [root], filter={"colour": "red", "size": 0}) == ["k0"]
    assert await keys(client, [root], filter={"box": {"open": True}}) == ["k1"]
    assert await keys(client, [root], filter={"size": {"$gte": 1, "$lt": 2}}) == ["k1"]
    assert await keys(client, [root], filter={"colour": {"$ne": "red"}}) == ["k2"]


async def test_search_pages_and_ignores_a_query_without_an_index(client, root):
    expected = [f"k{n:02}" for n in range(12)]
    for key in expected:
        await client.store.put_item([root], key, {})

    first, second = await keys(client, [root]), await keys(client, [root], offset=10)

    assert (len(first), sorted(first + second)) == (10, expected)
    assert await keys(client, [root], query="anything", limit=50) == expected


@pytest.mark.beyond
async def test_search_without_a_prefix_covers_everything(client, http, root):
    """The prefix is optional in the schema of LangChain's server, but leaving it out gives a 500."""
    await client.store.put_item([root], "k", {"mark": root})

    response = await http.post("/store/items/search", json={"filter": {"mark": root}})

    assert response.status_code == 200
    assert [item["namespace"] for item in response.json()["items"]] == [[root]]


async def test_list_namespaces(client, root):
    for labels in [["b", "x"], ["a", "y"], ["a", "x"]]:
        await client.store.put_item([root, *labels], "k", {})

    async def listed(*prefix, **query):
        return ["/".join(labels[1:]) for labels in (await client.store.list_namespaces([root, *prefix], **query))["namespaces"]]

    assert await listed() == ["a/x", "a/y", "b/x"]
    assert await listed(suffix=["x"]) == await listed("*", "x") == ["a/x", "b/x"]
    assert await listed(max_depth=2) == ["a", "b"]
    assert await listed(limit=1, offset=1) == ["a/y"]


async def test_invalid_items_are_refused(http, root):
    valid = {"namespace": [root], "key": "k", "value": {}}
    for change in [{"namespace": [root, "a.b"]}, {"namespace": [root, ""]}, {"namespace": []}, {"value": 3}, {"key": None}]:
        with refused(400, 422):
            (await http.put("/store/items", json=valid | change)).raise_for_status()
    with refused(400, 422):
        (await http.get("/store/items", params={"namespace": root})).raise_for_status()
