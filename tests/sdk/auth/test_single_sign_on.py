"""Single sign-on against oidc-provider, a certified OpenID provider from npm, which is set to demand PKCE."""

from contextlib import ExitStack

import httpx
import pytest

import harness
from auth.accountkit import SIGN_IN, Browser, OpenIdProvider
from auth.authkit import write_config

SECRET = "a secret: with + and %"
FAILED = "/login?error=sso_failed"


@pytest.fixture(scope="module")
def servers(tmp_path_factory, model_url):
    """A server for each kind of client. `twin` is another node of `confidential`, which has the registered address."""
    provider = OpenIdProvider(tmp_path_factory.mktemp("provider"))

    def server(client_id, more="", home=None):
        home = home or tmp_path_factory.mktemp(client_id)
        section = f"auth:\n  jwt: {{issuer: '{provider.url}', client_id: {client_id}, display_name: Corp, admins: [chief]{more}}}\n"
        return harness.antler(home, model_url, write_config(home, section))

    def registration(client_id, *names, **more):
        return {"client_id": client_id, "redirect_uris": [f"{servers[name].url}{SIGN_IN}/callback/sso" for name in names]} | more

    with_secret = f", client_secret: '{SECRET}'"
    servers = {"confidential": server("confidential", with_secret), "public": server("public"), "mistaken": server("confidential", ", client_secret: wrong")}
    servers["twin"] = server("confidential", with_secret, servers["confidential"].cwd)
    clients = [registration("confidential", "confidential", "mistaken", client_secret=SECRET), registration("public", "public", token_endpoint_auth_method="none")]
    with ExitStack() as running:
        for process in [provider.serving(*clients), *servers.values()]:
            running.enter_context(process)
        yield servers


def callback_url(browser, subject, **query):
    """Signs in and consents at the provider, and returns the address that it sends the browser back to."""
    url = browser.get(f"{SIGN_IN}/oauth/sso", params=query).next_request.url
    forms = iter([{"prompt": "login", "login": subject, "password": "any"}, {"prompt": "consent"}])
    with httpx.Client() as at_provider:
        while url.port != browser.base_url.port:
            response = at_provider.post(url, data=next(forms)) if url.path.startswith("/interaction/") else at_provider.get(url)
            assert response.is_redirect, response.text
            url = response.next_request.url
    return url


def signed_on(server, subject):
    browser = Browser(server.url)
    browser.get(callback_url(browser, subject))
    return browser


@pytest.mark.parametrize("kind", ["confidential", "public"])
def test_the_providers_user_gets_a_session(servers, kind):
    browser = Browser(servers[kind].url)
    assert browser.get(f"{SIGN_IN}/providers").json() == {"providers": [{"id": "sso", "display_name": "Corp", "type": "oidc"}]}
    back = browser.get(callback_url(browser, "erin", next="/workspace?tab=1&x=2")).next_request.url
    assert (back.path, dict(back.params)) == ("/auth/callback", {"next": "/workspace?tab=1&x=2"})
    assert browser.me().json() == {"id": "erin", "email": "erin@corp.example", "system_role": "user", "needs_setup": False, "oauth_provider": "sso"}

    thread = f"/threads/{browser.new_thread()}"
    assert [signed_on(servers[kind], subject).get(thread).status_code for subject in ("erin", "frank")] == [200, 404]
    assert browser.post(f"{SIGN_IN}/change-password", json={"current_password": "any", "new_password": "long enough"}).status_code == 400


def test_the_listed_subjects_are_admins(servers):
    assert signed_on(servers["public"], "chief").me().json()["system_role"] == "admin"


def test_another_node_can_finish_a_sign_in(servers):
    browser, twin = Browser(servers["confidential"].url), httpx.URL(servers["twin"].url)
    url = callback_url(browser, "erin", next="/console/settings")
    assert browser.get(url.copy_with(port=twin.port), headers={"host": url.netloc}).headers["location"] == "/console/settings"
    assert browser.me().json()["id"] == "erin"


def test_an_answer_works_once_and_only_in_the_browser_that_asked(servers):
    browser, fresh, midway = (Browser(servers["public"].url) for _ in range(3))
    url = callback_url(browser, "erin")
    own_state = midway.get(f"{SIGN_IN}/oauth/sso").next_request.url.params["state"]
    pending = httpx.Cookies(browser.cookies)
    assert fresh.get(url).headers["location"] == FAILED
    assert httpx.get(url, cookies=midway.cookies).headers["location"] == FAILED
    assert browser.get(url).headers["location"].startswith("/auth/callback")
    assert httpx.get(url, cookies=pending).headers["location"] == FAILED

    # With the right state, only the PKCE verifier shows that the code is another browser's.
    assert midway.get(callback_url(browser, "erin").copy_set_param("state", own_state)).headers["location"] == FAILED
    assert [fresh.me().status_code, midway.me().status_code] == [401, 401]


@pytest.mark.parametrize("target", ["https://elsewhere.example/", "//elsewhere.example", "/\\elsewhere.example", "/\t/elsewhere.example"])
def test_it_returns_only_to_a_path_on_this_site(servers, target):
    browser = Browser(servers["public"].url)
    assert browser.get(callback_url(browser, "erin", next=target)).headers["location"] == "/auth/callback?next=%2F"


def test_the_log_says_why_a_sign_in_failed(servers):
    assert signed_on(servers["mistaken"], "erin").me().status_code == 401
    assert "invalid_client" in servers["mistaken"].log.read_text()
