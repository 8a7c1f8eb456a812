"""Looking through a thread's files: folders, their archives, and the pages of a PDF."""

import io
import zipfile

import pytest

from agent.documentkit import pdf
from harness import bash
from workkit import WORKSPACE, Thread

UPLOADS = "/mnt/user-data/uploads"


def get(thread, route, path, **query):
    return thread.http.get(f"/api/threads/{thread.id}/{route}{path}", params=query)


@pytest.fixture(scope="module")
def thread(server_url):
    thread = Thread(server_url)
    thread.results(bash("mkdir -p café/node_modules many; echo é > café/a.txt; echo b > café/node_modules/b; ln -s /tmp café/link; cd many; touch $(seq 2001)"))
    return thread


def test_a_folder_is_listed_whole_up_to_a_limit(server_url, thread):
    listing = get(thread, "folders", f"{WORKSPACE}/café").json()
    assert [(entry["name"], entry["is_folder"]) for entry in listing["entries"]] == [("a.txt", False), ("link", False), ("node_modules", True)]
    assert (listing["entries"][0]["size"], listing["is_truncated"]) == (3, False)
    many = get(thread, "folders", f"{WORKSPACE}/many").json()
    assert (len(many["entries"]), many["is_truncated"]) == (2000, True)
    assert get(Thread(server_url), "folders", "/mnt/user-data").json()["entries"] == []


def test_an_archive_unpacks_to_the_folder_and_names_what_it_lacks(thread):
    answer = get(thread, "archives", f"{WORKSPACE}/café/")
    archive = zipfile.ZipFile(io.BytesIO(answer.content))
    assert archive.namelist() == ["café/a.txt", "café/node_modules/b", "left-out.txt"]
    assert archive.read("café/a.txt").decode() == "é\n" and b"link leads outside" in archive.read("left-out.txt")
    assert answer.headers["content-disposition"].endswith("caf%C3%A9.zip")
    assert get(thread, "archives", f"{WORKSPACE}/café/%2e%2e").status_code == 422


@pytest.mark.parametrize("route", ["folders", "archives", "documents", "pages"])
def test_no_route_leaves_the_threads_folders(thread, route):
    for path, status in [(f"{WORKSPACE}/café/link", 403), ("/tmp", 400), ("/mnt/skills", 400), (f"{WORKSPACE}/none", 404)]:
        assert get(thread, route, path).status_code == status, path


def test_a_pdf_is_drawn_a_page_at_a_time(thread):
    files = [("files", ("two.pdf", pdf("Elk", "Moose"))), ("files", ("torn.pdf", b"%PDF-1.4 torn"))]
    thread.http.post(f"/api/threads/{thread.id}/uploads", files=files).raise_for_status()
    first, second = (get(thread, "pages", f"{UPLOADS}/two.pdf", **query).json() for query in [{}, {"page": 2}])
    assert first["page_count"] == 2 and "<path" in first["svg"] and first["svg"] != second["svg"]
    assert "Moose" in get(thread, "documents", f"{UPLOADS}/two.pdf").json()["markdown"]
    for name, page, reason in [("two.pdf", 3, "no page 3"), ("two.pdf", 0, "page:"), ("torn.pdf", 1, "damaged")]:
        refused = get(thread, "pages", f"{UPLOADS}/{name}", page=page)
        assert refused.status_code == 422 and reason in refused.text
