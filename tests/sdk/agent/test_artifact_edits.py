"""Saving a user's edit of a file that the agent made."""

import asyncio
import hashlib

from agent.support import OUTPUTS, UPLOADS, play, write
from harness import AGENT, bash, say


async def save(gateway, thread_id, path, content, expected):
    return await gateway.put(f"/api/threads/{thread_id}/artifacts{path}", json={"content": content, "expected_sha256": expected})


async def etag(gateway, thread_id, path):
    return (await gateway.get(f"/api/threads/{thread_id}/artifacts{path}")).headers["etag"].strip('"')


async def test_of_simultaneous_saves_one_wins_and_a_byte_order_mark_stays(client, gateway, thread_id):
    path = f"{OUTPUTS}/a.csv"
    await play(client, thread_id, bash(r"printf '\xef\xbb\xbfold\r\n' > ../outputs/a.csv"))
    opened = await etag(gateway, thread_id, path)

    saves = await asyncio.gather(*(save(gateway, thread_id, path, f"new {n}\r\n", opened) for n in range(5)))

    assert sorted(one.status_code for one in saves) == [200, 412, 412, 412, 412]
    [(winner, saved)] = [(n, one.json()) for n, one in enumerate(saves) if one.is_success]
    content = (await gateway.get(f"/api/threads/{thread_id}/artifacts{path}")).content
    assert content == f"\ufeffnew {winner}\r\n".encode()
    assert saved == {"path": path, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


async def test_what_cannot_be_saved(client, gateway, thread_id):
    await play(client, thread_id, write(f"{OUTPUTS}/a.md", "a"), write(f"{UPLOADS}/a.md", "a"), bash(r"printf '\xff' > ../outputs/b.bin"))
    opened = await etag(gateway, thread_id, f"{OUTPUTS}/a.md")

    for status, path, content in [(422, f"{UPLOADS}/a.md", "b"), (404, f"{OUTPUTS}/none.md", "b"), (415, f"{OUTPUTS}/b.bin", "b"), (413, f"{OUTPUTS}/a.md", "b" * (2**21 + 1))]:
        assert (await save(gateway, thread_id, path, content, opened)).status_code == status, path
    await client.runs.create(thread_id, AGENT, input=say("later"), after_seconds=3600)
    assert (await save(gateway, thread_id, f"{OUTPUTS}/a.md", "b", opened)).status_code == 409
