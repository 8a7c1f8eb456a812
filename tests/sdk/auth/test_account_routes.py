"""The routes with which an admin manages accounts and reads quotas."""

import pytest

from auth.accountkit import Browser, add_account, signed_in
from auth.authkit import AUTH, server_with


@pytest.fixture(scope="module")
def locked(tmp_path_factory, model_url):
    with server_with(tmp_path_factory.mktemp("accounts"), model_url, AUTH, "  accounts: {}\n  quotas: {max_live_runs: 3, users: {alice: {max_live_runs: 1}}}\n") as server:
        yield server


def test_an_admin_adds_changes_and_resets_an_account(locked, ops):
    added = ops.post_json("/api/accounts", email="ann@example.com")
    path = f"/api/accounts/{added['account']['id']}"
    ann = signed_in(locked, "ann@example.com", added["password"])
    assert (ann.me().json()["system_role"], ann.me().json()["needs_setup"]) == ("user", True)

    changed = ops.patch(path, json={"is_admin": True}).json()
    assert changed == added["account"] | {"is_admin": True} and changed in ann.get("/api/accounts").json()
    password = ops.post_json(f"{path}/reset-password")["password"]
    assert ann.me().status_code == 401
    ann = signed_in(locked, "ann@example.com", password)
    ops.patch(path, json={"is_disabled": True}).raise_for_status()
    assert (ann.me().status_code, Browser(locked.url).sign_in("ann@example.com", password).status_code) == (401, 401)


def test_a_user_manages_no_account_and_an_admin_not_their_own(locked):
    user, admin = signed_in(locked, add_account(locked)), signed_in(locked, add_account(locked, "--admin"))
    for caller, status in [(user, 403), (admin, 409)]:
        path = f"/api/accounts/{caller.me().json()['id']}"
        assert [caller.patch(path, json={"is_admin": caller is user}).status_code, caller.post(f"{path}/reset-password").status_code] == [status] * 2
    refused = [user.get("/api/accounts"), user.post("/api/accounts", json={"email": "new@example.com"}), user.get("/api/quotas")]
    assert [response.status_code for response in refused] == [403] * 3


def test_each_user_reads_their_own_quota_and_an_admin_all(alice, bob, ops):
    assert [user.get("/api/quota").json()["limits"]["max_live_runs"] for user in (alice, bob, ops)] == [1, 3, None]
    quotas = ops.get("/api/quotas").json()
    assert (quotas["default"]["max_live_runs"], quotas["users"]["alice"]["max_live_runs"]) == (3, 1)
