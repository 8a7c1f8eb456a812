"""`antler sandbox install`, and the Python and git that a thread has with and without it. The packages here are made up."""

import re

import httpx
import pytest

import harness
import toolboxkit
from harness import bash, script
from toolboxkit import PackageIndex, antler, index_settings, serving
from workkit import Thread

pytestmark = pytest.mark.timeout(240)
COMMIT = "git init -q . && git commit -q --allow-empty -m first && git log -1 --format='%an on %D'"


@pytest.fixture(scope="module")
def index():
    with serving(PackageIndex) as host:
        yield host


def run(server, index, *arguments):
    return antler(server.cwd, *arguments, env=server.env | index_settings(index))


def prompt(server, model):
    text = script({"text": "hello"})
    Thread(server.url).turn(text)
    return model.agent_requests(text)[0]["messages"][0]["content"]


def skill(server, name):
    return httpx.get(f"{server.url}/api/skills/{name}").json()


def finding(server, index, subject):
    return re.search(rf"^(\w+) +{subject}: (.*)", run(server, index, "doctor").stdout, re.M).groups()


@pytest.fixture(scope="module")
def installed(tmp_path_factory, model_url, index):
    """A server that was already running when its toolbox was installed, in a folder with a space in its name."""
    home = tmp_path_factory.mktemp("installed") / "my data"
    home.mkdir()
    with toolboxkit.server(home, model_url, toolbox_packages=["extra==1.0"], allowed_hosts=[index], environment=index_settings(index)) as server:
        server.early_thread = Thread(server.url)
        assert "ModuleNotFoundError" in server.early_thread.results(bash("python -c 'import extra'"))[0]
        assert skill(server, "charts")["unmet_needs"]
        done = run(server, index, "sandbox", "install")
        assert done.returncode == 0 and "Collecting pandas" in done.stdout, done.stdout + done.stderr
        yield server


def test_without_a_toolbox_python_and_git_work_and_everyone_is_told(tmp_path, model_url, model, index):
    with toolboxkit.server(tmp_path, model_url) as server:
        own_name = "git config user.name Ann && git commit -q --allow-empty -m second && git log -1 --format=%an"
        results = Thread(server.url).results(bash("for _ in 1 2 3 4; do echo $(python -c 'print(6 * 7)' 2>&1) & done; wait"), bash(COMMIT), bash(own_name))
        assert results == ["42\n" * 4, "Antler on HEAD -> main\n", "Ann\n"]

        text = prompt(server, model)
        assert "antler sandbox install" in text and re.search(r"- charts .* Missing here: matplotlib\.\n", text)
        charts = skill(server, "charts")
        assert charts["enabled"] and charts["unmet_needs"] == "Missing here: matplotlib." and charts["description"].endswith(charts["unmet_needs"])
        assert "unmet_needs" not in skill(server, "web-apps")
        assert finding(server, index, "toolbox")[0] == "warn"


def test_an_install_reaches_the_running_server(installed, model, index):
    assert installed.early_thread.results(bash("python -c 'import extra; print(extra.VERSION)'; pandas-version")) == ["1.0\npandas 2.0\n"]
    text = prompt(installed, model)
    assert "duckdb, extra, markdown-it-py" in text and "Missing here" not in text
    assert "unmet_needs" not in skill(installed, "charts")
    assert finding(installed, index, "toolbox")[0] == "ok"
    again = run(installed, index, "sandbox", "install")
    assert again.returncode == 0 and "up to date" in again.stdout and "Collecting" not in again.stdout


def test_what_a_thread_installs_is_its_own_and_comes_before_the_toolbox(installed):
    versions = bash("extra-version; python3 -c 'import extra; print(extra.VERSION)'; own-version")
    one = Thread(installed.url)
    one.results(bash("pip install -q own && python -m pip install -q extra==2.0"))
    assert one.results(versions) == ["extra 2.0\n2.0\nown 2.0\n"]
    other, write = Thread(installed.url).results(versions, bash('touch "$TOOLBOX_DIR/bin/planted"; echo >> "$(command -v python)"'))
    assert other.startswith("extra 1.0\n1.0\n") and "own-version: command not found" in other
    assert write.count("Read-only file system") == 2


def test_a_threads_own_virtual_environment_starts_empty(installed):
    [result] = Thread(installed.url).results(bash("python -m venv --without-pip .venv && . .venv/bin/activate && python -c 'import extra'"))
    assert "No module named 'extra'" in result


def test_a_failed_install_changes_nothing(installed, tmp_path, model_url, index):
    toolbox = installed.cwd / ".deer-flow/toolbox"
    changed = toolboxkit.server(tmp_path, model_url, {"ANTLER_TOOLBOX_PATH": str(toolbox)}, toolbox_packages=["absent"])
    done = run(changed, index, "sandbox", "install")
    assert done.returncode == 1 and "absent" in done.stderr and "was not changed" in done.stderr and "sandbox.toolbox_packages" in done.stderr
    assert sorted(path.name for path in toolbox.iterdir()) == ["current", "install.lock"]
    assert Thread(installed.url).results(bash("extra-version")) == ["extra 1.0\n"]
    assert finding(changed, index, "toolbox") == ("warn", "the list of packages has changed since it was installed")


def test_the_toolbox_works_without_bubblewrap(installed, tmp_path, model_url):
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs/bwrap").symlink_to("/bin/false")
    env = {"ANTLER_TOOLBOX_PATH": str(installed.cwd / ".deer-flow/toolbox"), "PATH": f"{tmp_path}/programs:/usr/local/bin:/usr/bin:/bin"}
    with toolboxkit.server(tmp_path, model_url, env, allow_host_bash=True) as server:
        thread = Thread(server.url)
        thread.http.post(f"/api/threads/{thread.id}/uploads", files={"files": ("own-1.0-py3-none-any.whl", toolboxkit.wheel("own", "1.0"))})
        folder, version, commit = thread.results(bash("pwd"), bash("pip install -q ../uploads/*.whl; extra-version; own-version"), bash(COMMIT))
    assert folder.startswith(str(tmp_path)) and version == "extra 1.0\nown 1.0\n" and "on HEAD -> main" in commit


@pytest.mark.sqlite
def test_a_backup_leaves_the_toolbox_out(installed, tmp_path, index):
    assert run(installed, index, "backup", tmp_path / "backup").returncode == 0
    assert (tmp_path / "backup/threads").is_dir() and not (tmp_path / "backup/toolbox").exists()


@pytest.mark.parametrize(
    ("needs", "unmet"),
    [
        ("{packages: [Python_Docx, extra], programs: [git, extra-version], variables: [PIP_INDEX_URL]}", None),
        ("{packages: [scipy], programs: [no-such-program], variables: [TOKEN]}", "Missing here: scipy, no-such-program, TOKEN."),
        ("", None),
        ("patience", 'Its `needs` cannot be read: invalid type: string "patience", expected `packages`, `programs` or `variables`.'),
    ],
)
def test_a_skill_says_which_of_its_needs_are_not_met(installed, needs, unmet):
    folder = installed.cwd / "skills/custom/needy"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\nname: needy\ndescription: Asks a lot.\nneeds: {needs}\n---\n")
    listed = skill(installed, "needy")
    (folder / "SKILL.md").unlink()
    assert listed["enabled"] and listed.get("unmet_needs") == unmet


def test_without_a_shell_the_skills_that_need_one_say_so(tmp_path, model_url, model):
    (tmp_path / "config.yaml").write_text(re.sub(r"  - \{name: bash.*\n", "", harness.CONFIG.read_text()))
    with harness.antler(tmp_path, model_url, tmp_path / "config.yaml") as server:
        assert skill(server, "web-apps")["unmet_needs"] == "Missing here: a shell."
        assert re.search(r"- web-apps .* Missing here: a shell\.", prompt(server, model))
