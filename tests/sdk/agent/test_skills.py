"""The built-in skills, the user's own, and installing archives."""

import asyncio
import json
import struct
import zipfile
from pathlib import Path

import pytest

import harness
from agent.support import OUTPUTS, UPLOADS, WORKSPACE, first_request, install_skill, is_error, ls, play, read, skill_file, system_prompt, unique, upload, write, zipped
from harness import bash

SHIPPED = Path(__file__).resolve().parents[3] / "config/skills/public"
BUILT_IN = sorted(folder.name for folder in SHIPPED.iterdir())
QUERY = 'python3 "$SKILLS_DIR/public/data-analysis/scripts/query.py"'


@pytest.fixture
def server(tmp_path, model_url):
    with harness.antler(tmp_path, model_url) as server:
        yield server


@pytest.fixture
def server_url(server):
    return server.url


@pytest.fixture
def skills(server):
    return server.cwd / "skills"


def put_skill(folder, text):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(text)


async def listed(gateway):
    return (await gateway.get("/api/skills")).json()["skills"]


async def install(gateway, thread_id, path):
    return await gateway.post("/api/skills/install", json={"thread_id": thread_id, "path": path})


def member(name, mode):
    info = zipfile.ZipInfo(name)
    info.external_attr = mode << 16
    return info


async def test_the_binary_alone_has_every_shipped_file(client, gateway, thread_id, model, skills):
    assert [(skill["name"], skill["category"], skill["enabled"]) for skill in await listed(gateway)] == [(name, "public", True) for name in BUILT_IN]
    files = [path for path in SHIPPED.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    contents = await play(client, thread_id, *(read(f"/mnt/skills/public/{path.relative_to(SHIPPED)}") for path in files))
    assert contents == [path.read_text() for path in files]
    refused, shown = await play(client, thread_id, write("/mnt/skills/public/research/SKILL.md", "x"), bash("ls /mnt/skills/public"))
    assert is_error(refused) and shown.split() == BUILT_IN
    prompt = system_prompt(await first_request(client, model, is_bootstrap=True))
    assert [name for name in BUILT_IN if f"/mnt/skills/public/{name}/SKILL.md" in prompt] == ["bootstrap"]
    assert not skills.exists()


async def test_built_in_skills_give_way_to_the_users_own(client, gateway, thread_id, skills):
    put_skill(skills / "custom/mine", skill_file("research", "My way"))
    assert [(skill["name"], skill["category"]) for skill in await listed(gateway)] == [(name, "custom" if name == "research" else "public") for name in BUILT_IN]
    [listing] = await play(client, thread_id, ls("/mnt/skills"))
    assert {"/mnt/skills/custom/mine/", "/mnt/skills/public/bootstrap/"} <= set(listing.split())

    put_skill(skills / "public/theirs", skill_file("theirs"))
    assert [skill["name"] for skill in await listed(gateway)] == ["research", "theirs"]
    assert await play(client, thread_id, bash("cd /mnt/skills; echo */*"), read("/mnt/skills/public/theirs/SKILL.md")) == ["custom/mine public/theirs\n", skill_file("theirs")]


async def test_a_broken_skill_is_listed_with_its_reason(gateway, skills):
    put_skill(skills / "custom/torn", skill_file("torn", "a: b"))
    skill = (await gateway.get("/api/skills/torn")).json()
    assert skill in await listed(gateway) and skill["enabled"] is False
    assert "/mnt/skills/custom/torn/SKILL.md:3" in skill["error"] and skill["error"] in skill["description"]


async def test_switches_are_saved_together_and_leave_the_rest_of_the_file(client, gateway, server, model):
    servers = {"idle": {"enabled": False, "command": "x", "env": {"URL": "$SCRIPTED_MODEL_URL"}}}
    (real := server.cwd / "dotfiles.json").write_text(json.dumps({"mcpServers": servers}))
    (server.cwd / "extensions_config.json").symlink_to(real)
    await asyncio.gather(*(gateway.put(f"/api/skills/{name}", json={"enabled": False}) for name in BUILT_IN))
    assert json.loads(real.read_text()) == {"mcpServers": servers, "skills": dict.fromkeys(BUILT_IN, {"enabled": False})}
    assert "/mnt/skills/public" not in system_prompt(await first_request(client, model))
    assert (await gateway.put("/api/skills/research", json={"enabled": True})).json()["enabled"] is True
    assert "/mnt/skills/public/research/SKILL.md" in system_prompt(await first_request(client, model))
    assert [(await gateway.put(f"/api/skills/{name}", json=body)).status_code for name, body in [("none", {"enabled": True}), ("research", {})]] == [404, 422]


async def test_archives_as_people_make_them_are_installed(client, gateway, thread_id, skills):
    mac = {"a/": "", "a/SKILL.md": skill_file("mac"), ".DS_Store": "", "__MACOSX/a/._SKILL.md": "", member("a/run.sh", 0o104755): "echo ran", member("a/link", 0o120777): "run.sh"}
    windows = {"b\\SKILL.md": "\ufeff" + skill_file("install").replace("\n", "\r\n"), "b\\notes\\鹿.md": ""}
    for files in (mac, windows):
        assert (await install_skill(gateway, thread_id, files)).status_code == 200
    unpacked = {str(path.relative_to(skills / "custom")) for path in skills.rglob("*") if not path.is_dir()}
    assert unpacked == {"mac/SKILL.md", "mac/run.sh", "install/SKILL.md", "install/notes/鹿.md"}
    assert (skills / "custom/mac/run.sh").stat().st_mode & 0o7100 == 0o100
    assert await play(client, thread_id, bash("/mnt/skills/custom/mac/run.sh")) == ["ran\n"]
    assert (await gateway.get("/api/skills/install")).json()["description"] == "Folds paper cranes"


async def test_a_bad_archive_is_refused_with_the_reason_and_leaves_nothing(gateway, thread_id, skills):
    good = {"SKILL.md": skill_file("fine")}

    def claiming(size):
        archive = bytearray(zipped(good | {"data": "x" * 100}))
        struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 24, size)
        return bytes(archive)

    cases = [
        (b"not a zip", "no valid skill"),
        (zipped(good | {"/rooted": ""}), "outside"),
        (zipped(good | {"a\\..\\..\\b": ""}), "outside"),
        (zipped({"a/SKILL.md": skill_file("fine"), "b/other": ""}), "no SKILL.md"),
        *((zipped({"SKILL.md": skill_file(name)}), "name") for name in ("a/b", "-a", "..", "a b", "a" * 65)),
        (zipped({"SKILL.md": skill_file("fine", '""')}), "description"),
        (zipped(good | {"a": "", "a/b": ""}), "clashes"),
        (claiming(513 << 20), "512 MiB"),
        (claiming(10), "data"),
    ]
    for archive, reason in cases:
        [stored] = await upload(gateway, thread_id, {f"{unique('bad')}.skill": archive})
        response = await install(gateway, thread_id, stored["virtual_path"])
        assert response.status_code == 400 and reason in response.json()["detail"], response.text
    assert list(skills.glob("custom/*")) == []
    await upload(gateway, thread_id, {"fine.zip": zipped(good)})
    paths = [f"{UPLOADS}/fine.zip", f"{UPLOADS}/none.skill", "/mnt/user-data/../other.skill"]
    assert [(await install(gateway, thread_id, path)).status_code for path in paths] == [400, 404, 403]


async def test_of_simultaneous_installs_one_wins(gateway, thread_id):
    [stored] = await upload(gateway, thread_id, {"one.skill": zipped({"SKILL.md": skill_file("one")})})
    responses = await asyncio.gather(*(install(gateway, thread_id, stored["virtual_path"]) for _ in range(4)))
    assert sorted(response.status_code for response in responses) == [200, 409, 409, 409]


async def test_what_the_authoring_skill_packs_can_be_installed(client, gateway, thread_id):
    pack = 'python3 "$SKILLS_DIR/public/skill-authoring/scripts/pack.py" cranes ../outputs'
    await play(client, thread_id, write(f"{WORKSPACE}/cranes/SKILL.md", skill_file("cranes")), bash(pack))
    assert (await install(gateway, thread_id, f"{OUTPUTS}/cranes.skill")).json()["skill_name"] == "cranes"


async def test_the_analysis_script_profiles_and_joins_files(client, gateway, thread_id):
    rows = '<row><c r="A1" t="s"><v>0</v></c><c r="C1" t="inlineStr"><is><t>Town</t></is></c></row><row><c r="A2" t="s"><v>1</v></c><c r="C2" t="s"><v>2</v></c></row>'
    workbook = {
        "xl/workbook.xml": '<workbook xmlns="m" xmlns:r="r"><sheets><sheet name="One" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": '<Relationships xmlns="p"><Relationship Id="a" Target="worksheets/sheet1.xml"/></Relationships>',
        "xl/sharedStrings.xml": '<sst xmlns="m"><si><t>Zip</t></si><si><t>007</t></si><si><r><t>Kö</t></r><r><t>ln</t></r></si></sst>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="m"><sheetData>{rows}</sheetData></worksheet>',
    }
    orders = "\ufeffZip,Net Amount\r\n007,1.5\r\n007,2\r\n007,2\r\n008,n/a\r\n009,\r\n"
    await upload(gateway, thread_id, {"orders.csv": orders.encode(), "towns.xlsx": zipped(workbook), "rates.json": b'[{"zip": "007", "rate": 2}]'})
    sql = "SELECT town, SUM(net_amount * rate) AS due FROM orders JOIN towns USING (zip) JOIN rates USING (zip)"
    profile, joined = await play(client, thread_id, bash(f"{QUERY} ../uploads/orders.csv"), bash(f"{QUERY} ../uploads/*.{{csv,xlsx,json}} --sql '{sql}'"))
    assert "5 rows, 1 of them repeats" in profile and "net_amount,3,1,1,3," in profile
    assert joined == "town,due\nKöln,11.0\n(1 rows)\n"
