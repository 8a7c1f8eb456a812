"""Skills and settings as people write them."""


import pytest

from documentkit import zipped
from harness import call, script
from inputkit import skill


@pytest.mark.parametrize("more", ['argument-hint: "[crop]"\nuser-invocable: true\n', "required-secrets:\n  - SEED_TOKEN\n"], ids=["other-agents-keys", "deerflows-key"])
def test_a_skill_that_loads_from_the_folder_also_installs(start, more):
    """Keys of the front matter that mean nothing here do not stop an installation."""
    app = start()
    thread = app.thread()
    stored = app.upload(thread, "beds.skill", zipped({"beds/SKILL.md": skill("beds", more)}))
    response = app.http.post("/api/skills/install", json={"thread_id": thread, "path": stored["virtual_path"]})
    assert response.status_code == 200, response.text


@pytest.mark.parametrize("linked", ["beds", "beds/SKILL.md"], ids=["folder", "file"])
def test_a_linked_skill_can_be_read_or_is_listed_as_broken(start, tmp_path, linked):
    """A skill that is a link to a shared copy neither vanishes nor is offered in vain."""
    (tmp_path / "shared/beds").mkdir(parents=True)
    (tmp_path / "shared/beds/SKILL.md").write_text(skill("beds"))
    (link := tmp_path / "skills/custom" / linked).parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "shared" / linked)
    app = start()
    listed = [one for one in app.http.get("/api/skills").json()["skills"] if one["name"] == "beds"]
    assert listed, "the skill is not listed"
    assert listed[0].get("error") or "Sow in rows" in app.play(call("read_file", path="/mnt/skills/custom/beds/SKILL.md"))[0]


def test_a_bare_no_in_extra_body_is_sent_as_false(start, model):
    """config.yaml means what it means to DeerFlow."""
    app = start(more="    extra_body:\n      enable_thinking: no")
    text = script({"text": "hello"})
    app.run(app.thread(), text)
    assert model.agent_requests(text)[0]["enable_thinking"] is False


def test_a_name_without_a_value_in_dotenv_does_not_stop_the_start(start, tmp_path):
    """python-dotenv's syntax allows such a line."""
    (tmp_path / ".env").write_text("FIRST=1\nNOT_YET_SET\nLAST=2\n")
    assert start().http.get("/ok").is_success


@pytest.mark.parametrize(
    "header",
    ["name: Plan_beds.v2\ndescription: Use <b>beds</b> " + "x" * 2000, "argument-hint: [crop] [season]\nname: beds\nhooks:\n  a: b: c\ndescription: >\n  Plans beds"],
    ids=["name-and-description", "invalid-yaml-in-other-keys"],
)
def test_a_skill_as_other_agents_take_it_installs_and_is_offered(start, header):
    app = start()
    stored = app.upload(thread := app.thread(), "beds.skill", zipped({"SKILL.md": f"---\n{header}\n---\nSow."}))
    name = app.http.post("/api/skills/install", json={"thread_id": thread, "path": stored["virtual_path"]}).json()["skill_name"]
    assert app.http.get(f"/api/skills/{name}").json()["enabled"] is True


def test_a_relative_link_within_the_skills_folder_works(start, tmp_path):
    (tmp_path / "skills/custom/.store/beds").mkdir(parents=True)
    (tmp_path / "skills/custom/.store/beds/SKILL.md").write_text(skill("beds"))
    (tmp_path / "skills/custom/beds").symlink_to(".store/beds")
    app = start()
    assert app.http.get("/api/skills/beds").json()["enabled"] is True
    assert "Sow in rows" in app.play(call("read_file", path="/mnt/skills/custom/beds/SKILL.md"))[0]
