"""What users do for themselves, unseen by others: their own skills, and their memory."""

import pytest

from agent.support import read, skill_file, system_prompt, text_of, unique, zipped
from harness import bash, script


def install(user, files, **fields):
    thread_id = user.new_thread()
    user.upload(thread_id, "a.skill", zipped(files))
    return user.post("/api/skills/install", json={"thread_id": thread_id, "path": "/mnt/user-data/uploads/a.skill"} | fields)


def results(user, *steps):
    return [text_of(message) for message in user.turn(user.new_thread(), script(*steps))["messages"] if message["type"] == "tool"]


def request_for(user, model, note=""):
    text = script({"text": "hello"}, note=note)
    user.turn(user.new_thread(), text)
    return model.agent_requests(text)[0]


def test_a_personal_skill_is_its_users_alone(alice, bob, ops, model):
    name = unique("origami")
    folder = f"/mnt/personal-skills/custom/{name}"
    assert install(alice, {"SKILL.md": skill_file(name), "fold.sh": "echo folded"}).is_success
    assert install(bob, {"SKILL.md": skill_file(unique("knots"))}).is_success

    assert alice.get(f"/api/skills/{name}").json().items() >= {"category": "custom", "personal": True, "enabled": True}.items()
    assert f"{folder}/SKILL.md" in system_prompt(request_for(alice, model))
    steps = [read(f"{folder}/SKILL.md"), bash(f"bash {folder}/fold.sh"), bash(f"touch {folder}/x || echo refused")]
    instructions, ran, written = results(alice, *steps)
    assert "Crease" in instructions and ran.strip() == "folded" and "refused" in written
    for other in (bob, ops):
        assert name not in other.get("/api/skills").text + system_prompt(request_for(other, model))
        assert not any("Crease" in result or "folded" in result for result in results(other, *steps))
        assert other.delete(f"/api/skills/custom/{name}").status_code == 404


def test_a_user_updates_switches_and_deletes_a_skill(alice, model):
    name = unique("origami")
    source = f"/api/skills/custom/{name}"
    install(alice, {"SKILL.md": skill_file(name), "old.txt": ""})

    assert install(alice, {"SKILL.md": skill_file(name, "Second")}).status_code == 409
    assert install(alice, {"SKILL.md": skill_file(name, "Second")}, replace=True).is_success
    assert results(alice, bash(f"ls /mnt/personal-skills/custom/{name}"))[0].split() == ["SKILL.md"]
    assert [alice.put(source, json={"content": text}).status_code for text in ("no front matter", skill_file("renamed"))] == [400, 400]
    assert alice.get(source).json()["content"] == skill_file(name, "Second")
    assert alice.put(source, json={"content": skill_file(name, "Third")}).json()["description"] == "Third"

    assert "Crease the sheet" in str(request_for(alice, model, f"/{name} a crane"))
    assert alice.put(f"/api/skills/{name}", json={"enabled": False}).json()["enabled"] is False
    disabled = request_for(alice, model, f"/{name} a crane")
    assert name not in system_prompt(disabled) and "Crease the sheet" not in str(disabled)
    assert alice.delete(source).is_success and alice.get(source).status_code == 404


def test_a_personal_skill_hides_a_shared_one_which_only_an_admin_changes(alice, bob, ops):
    name = unique("origami")
    source = f"/api/skills/custom/{name}"
    install(ops, {"SKILL.md": skill_file(name, "Shared")})
    install(alice, {"SKILL.md": skill_file(name, "Own")})

    assert [user.get(f"/api/skills/{name}").json()["description"] for user in (alice, bob)] == ["Own", "Shared"]
    assert [alice.delete(source).status_code for _ in range(2)] == [200, 403]
    assert alice.put(source, json={"content": skill_file(name)}).status_code == 403
    assert ops.delete(source).is_success and ops.delete("/api/skills/custom/research").status_code == 409


def test_an_edit_of_memory_reaches_the_next_prompt_and_no_other_user(alice, bob, model):
    content = unique("Keeps bees")
    fact = alice.post_json("/api/memory/facts", content=content)["facts"][-1]

    assert content in system_prompt(request_for(alice, model)) and content not in bob.get("/api/memory").text
    assert bob.delete(f"/api/memory/facts/{fact['id']}").status_code == 404
    assert bob.delete("/api/memory").is_success and fact in alice.get("/api/memory").json()["facts"]


def test_a_custom_agents_memory_is_edited_apart(bob):
    bob.post_json("/api/agents", name="clerk")

    [fact] = bob.post("/api/memory/facts?agent_name=clerk", json={"content": "Likes sums"}).json()["facts"]

    assert fact not in bob.get("/api/memory").json()["facts"]
    assert bob.post("/api/memory/facts?agent_name=nobody", json={"content": "x"}).status_code == 404


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [("facts", {"content": " "}, 422), ("facts", {"content": "x", "confidence": 2}, 422), ("import", {"name": "x"}, 422), ("import", {"facts": [{"content": "x"}] * 101}, 409)],
    ids=["blank", "confidence", "other file", "too many"],
)
def test_a_bad_edit_of_memory_changes_nothing(bob, route, body, status):
    before = bob.post_json("/api/memory/import", facts=[{"content": "a"}, {"content": "b"}])["facts"]

    assert bob.post(f"/api/memory/{route}", json=body).status_code == status

    ids = [fact["id"] for fact in bob.get("/api/memory").json()["facts"]]
    assert ids == [fact["id"] for fact in before] and len(set(ids)) == 2
