"""Accounts: passwords, sessions, CSRF, the limit on guessing, the first admin, and `antler users`."""

import re
import socket
from collections import Counter

import httpx
import pytest

import harness
from auth.accountkit import PASSWORD, SIGN_IN, Browser, add_account, antler_command, signed_in
from auth.authkit import AUTH, KEYS, User, server_with, write_config
from faults.faultkit import at_once, eventually

KEY_USER = "    - {key: key-of-carol, user: carol@example.com}\n"
ADMIN = {"email": "admin@example.com", "password": PASSWORD}


@pytest.fixture(scope="module")
def locked(tmp_path_factory, model_url):
    with server_with(tmp_path_factory.mktemp("accounts"), model_url, AUTH, KEY_USER, "  accounts: {registration: true}\n") as server:
        yield server


@pytest.fixture
def email(locked):
    return add_account(locked)


@pytest.fixture
def new_server(tmp_path, model_url):
    with server_with(tmp_path, model_url, "auth:\n  accounts:\n") as server:
        yield server


def cookie_attributes(response):
    cookies = [header.split("; ") for header in response.headers.get_list("set-cookie")]
    return {first.split("=")[0]: set(attributes) for first, *attributes in cookies}


def status_with(server, token):
    return httpx.get(f"{server.url}{SIGN_IN}/me", cookies={"access_token": token}).status_code


def test_signing_in_sets_the_cookies_that_the_web_app_expects(locked, email):
    browser = Browser(locked.url)
    response = browser.sign_in(f" {email.upper()} ")
    assert response.json() == {"expires_in": 86400, "needs_setup": False}
    assert cookie_attributes(response) == {"access_token": {"Path=/", "SameSite=Lax", "HttpOnly"}, "csrf_token": {"Path=/", "SameSite=Lax"}}
    me = browser.me().json()
    assert me == {"id": me["id"], "email": email, "system_role": "user", "needs_setup": False, "oauth_provider": None}

    remembered = browser.sign_in(email, remember_me="true", headers={"x-forwarded-proto": "https"})
    assert all({"Max-Age=2592000", "Secure"} <= attributes for attributes in cookie_attributes(remembered).values())


def test_a_wrong_password_and_an_unknown_address_look_the_same(locked, email):
    answers = [Browser(locked.url).sign_in(name, "wrong password") for name in (email, "nobody@example.com", "no address", "\0")]
    assert {(answer.status_code, answer.text, "set-cookie" in answer.headers) for answer in answers} == {(401, answers[0].text, False)}


def test_a_change_needs_the_sessions_own_csrf_token(locked, email):
    browser, other = signed_in(locked, email), signed_in(locked, email)
    for token in ["", "guessed", other.cookies["csrf_token"]]:
        cookies = {"access_token": browser.cookies["access_token"], "csrf_token": token}
        assert httpx.post(f"{locked.url}/threads", cookies=cookies, headers={"x-csrf-token": token}).status_code == 403
    assert browser.post_json("/threads/search") == []
    assert browser.post("/threads").status_code == 200


def test_another_sites_page_can_sign_nobody_in_or_out(locked, email):
    browser = signed_in(locked, email)
    foreign = {"origin": "https://elsewhere.example", "sec-fetch-site": "cross-site"}
    assert browser.sign_in(email, headers=foreign).status_code == 403
    for route in ["logout", "register", "initialize"]:
        assert browser.post(f"{SIGN_IN}/{route}", json=ADMIN, headers=foreign).status_code == 403
    assert browser.me().status_code == 200
    assert browser.sign_in(email, headers={"origin": "http://app.example", "x-forwarded-host": "app.example"}).status_code == 200


def test_signing_out_ends_that_session_on_the_server(locked, email):
    browser, other = signed_in(locked, email), signed_in(locked, email)
    token = browser.cookies["access_token"]
    assert browser.post(f"{SIGN_IN}/logout").json()["message"]
    assert not browser.cookies
    assert (status_with(locked, token), other.me().status_code) == (401, 200)


def test_a_new_password_ends_the_older_sessions(locked, email):
    browser, other = signed_in(locked, email), signed_in(locked, email)
    token, thread_id = browser.cookies["access_token"], browser.new_thread()

    def change(**form):
        return browser.post(f"{SIGN_IN}/change-password", json={"current_password": PASSWORD, "new_password": "another one"} | form).status_code

    assert [change(current_password="not that one"), change(new_password="short"), change(new_email=add_account(locked))] == [400, 422, 400]
    assert other.me().status_code == 200
    assert change(new_email=f"new-{email}") == 200
    assert [status_with(locked, token), other.me().status_code, browser.me().status_code] == [401, 401, 200]
    assert other.sign_in(f"new-{email}").status_code == 401
    assert signed_in(locked, f"new-{email}", "another one").get(f"/threads/{thread_id}").status_code == 200


def test_concurrent_guesses_are_limited_until_a_reset(locked, email):
    browser = signed_in(locked, email)
    with Browser(locked.url) as guesser:
        statuses = at_once(14, lambda index: guesser.sign_in(email, f"guess {index}", {"x-forwarded-for": f"192.0.2.{index}"}).status_code)
        assert Counter(statuses) == {401: 10, 429: 4}
        assert "try again in 15 minute" in guesser.sign_in(email).json()["detail"]
    assert browser.me().status_code == 200
    signed_in(locked, add_account(locked))
    antler_command(locked, "users", "reset", email, "--password-stdin", stdin=f"{PASSWORD}\r\n").check_returncode()
    signed_in(locked, email)


def test_one_client_cannot_try_many_accounts(locked, email):
    client = {"x-forwarded-for": "198.51.100.7"}
    with Browser(locked.url) as guesser:
        for index in range(100):
            assert guesser.sign_in(f"target-{index % 2}@example.com", headers=client).status_code in (401, 429)
        assert guesser.sign_in(email, headers=client).status_code == 429
        assert guesser.sign_in(email, headers={"x-forwarded-for": "198.51.100.8"}).status_code == 200


def test_registering_under_a_key_users_name_gives_none_of_their_data(locked):
    with User(locked.url, "key-of-carol") as carol:
        thread_id = carol.new_thread()
    browser = Browser(locked.url)

    def register(email="carol@example.com", password=PASSWORD):
        return browser.post(f"{SIGN_IN}/register", json={"email": email, "password": password, "system_role": "admin"})

    assert [register(email="carol").status_code, register(password="7 chars").status_code, register(password="x" * 50_000).status_code] == [422, 422, 400]
    created = register()
    assert (created.status_code, created.json()["system_role"]) == (201, "user")
    assert browser.me().json() == created.json()
    assert browser.get(f"/threads/{thread_id}").status_code == 404
    assert register(email="Carol@example.com").status_code == 400


def test_an_admin_account_has_its_own_space_and_an_admins_rights(locked, ops, email):
    browser = signed_in(locked, email)
    own, shared = browser.new_thread(), ops.new_thread()
    for role, status in [("admin", 200), ("user", 403)]:
        antler_command(locked, "users", "role", email, role).check_returncode()
        assert browser.put("/api/mcp/config", json={"mcp_servers": {}}).status_code == status
        assert [browser.get(f"/threads/{it}").status_code for it in (own, shared)] == [200, 404]


def test_a_key_comes_before_a_cookie(locked, email):
    me = signed_in(locked, email).get(f"{SIGN_IN}/me", headers={"x-api-key": KEYS["ops"]}).json()
    assert (me["id"], me["email"], me["system_role"]) == ("ops", "ops@antler.invalid", "admin")


def test_the_users_command_adds_disables_and_resets(locked):
    def users(*arguments):
        return antler_command(locked, "users", *arguments)

    def printed_password(result):
        return re.search(r"^Password: (\S{20})$", result.stdout, re.MULTILINE)[1]

    email = "dana@example.com"
    password = printed_password(users("add", email))
    browser = signed_in(locked, email, password)
    me = browser.me().json()
    assert me["needs_setup"]

    users("disable", email).check_returncode()
    assert [me["id"], "user", "disabled", email] in [line.split() for line in users("list").stdout.splitlines()]
    assert [browser.me().status_code, browser.sign_in(email, password).status_code] == [401, 401]
    users("enable", email).check_returncode()
    assert [browser.me().status_code, browser.sign_in(email, password).status_code] == [401, 200]

    replacement = printed_password(users("reset", email))
    assert [browser.me().status_code, browser.sign_in(email, password).status_code] == [401, 401]
    browser.sign_in(email, replacement).raise_for_status()
    browser.post_json(f"{SIGN_IN}/change-password", current_password=replacement, new_password=PASSWORD, new_email=email)
    assert not browser.me().json()["needs_setup"]

    for arguments, code, cause in [(("add", email), 1, "exists already"), (("reset", "no@example.com"), 1, "no account"), (("add", "dana"), 2, "not an e-mail")]:
        failed = users(*arguments)
        assert failed.returncode == code and cause in failed.stderr


@pytest.mark.sqlite
def test_neither_the_database_nor_the_log_holds_a_password_or_a_token(locked, email):
    token = signed_in(locked, email).cookies["access_token"]
    stored = b"".join(file.read_bytes() for file in [locked.log, *(locked.cwd / ".deer-flow").glob("antler.db*")] if file.is_file())
    assert b"$argon2id$" in stored and PASSWORD.encode() not in stored and token.encode() not in stored


def test_only_the_servers_own_machine_can_make_the_first_admin(new_server):
    browser = Browser(new_server.url)
    assert "antler users add" in new_server.log.read_text()
    assert browser.get(f"{SIGN_IN}/setup-status").json() == {"needs_setup": True, "registration_enabled": False}
    assert browser.post(f"{SIGN_IN}/register", json=ADMIN).status_code == 403
    remote = [{"host": "agent.example"}, {"x-forwarded-for": "192.0.2.1, 127.0.0.1"}, {"forwarded": "for=192.0.2.1"}]
    for headers in [*remote, {"origin": "http://agent.example", "sec-fetch-site": "same-origin"}]:
        refused = browser.post(f"{SIGN_IN}/initialize", json=ADMIN, headers=headers)
        assert refused.status_code == 403 and "antler users add" in refused.text
    # This is what nginx sends for a remote client if it has no settings but `proxy_pass`.
    with socket.create_connection((browser.base_url.host, browser.base_url.port)) as proxy:
        body = '{"email": "admin@example.com", "password": "long enough"}'
        proxy.sendall(f"POST {SIGN_IN}/initialize HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        assert b" 403 " in proxy.makefile("rb").readline()

    local = {"origin": "http://localhost:3000", "x-forwarded-for": "::1", "x-forwarded-host": "localhost:3000"}
    answers = at_once(4, lambda index: browser.post(f"{SIGN_IN}/initialize", json=ADMIN | {"email": f"admin{index}@example.com"}, headers=local))
    assert Counter(answer.status_code for answer in answers) == {201: 1, 409: 3}
    assert {answer.json()["detail"]["code"] for answer in answers if answer.is_error} == {"system_already_initialized"}
    assert browser.me().json()["system_role"] == "admin"
    assert not browser.get(f"{SIGN_IN}/setup-status").json()["needs_setup"]


def test_turning_accounts_off_locks_their_sessions_out(new_server):
    email = add_account(new_server)
    browser = signed_in(new_server, email)
    write_config(new_server.cwd, "auth: {api_keys: [{key: some-key, user: someone}]}\n")
    eventually(lambda: browser.me().status_code == 401, "the edit applies")
    assert browser.sign_in(email).status_code == 403


@pytest.mark.cluster
def test_sessions_and_the_limit_on_guessing_hold_across_a_cluster(tmp_path, model_url, postgres_server):
    config, env = write_config(tmp_path, "auth: {accounts: {}}\n"), {"DATABASE_URI": postgres_server.new_database()}
    with harness.antler(tmp_path, model_url, config, env) as first, harness.antler(tmp_path, model_url, config, env) as second:
        nodes = [Browser(first.url), Browser(second.url)]
        claims = at_once(4, lambda index: httpx.post(f"{nodes[index % 2].base_url}{SIGN_IN}/initialize", json=ADMIN | {"email": f"a{index}@example.com"}))
        assert Counter(claim.status_code for claim in claims) == {201: 1, 409: 3}

        email = add_account(first)
        browser = signed_in(first, email)
        token = browser.cookies["access_token"]
        assert browser.post(f"{second.url}/threads").status_code == 200
        browser.post(f"{second.url}{SIGN_IN}/logout").raise_for_status()
        assert status_with(first, token) == 401

        assert Counter(at_once(14, lambda index: nodes[index % 2].sign_in(email, "a guess").status_code)) == {401: 10, 429: 4}
