"""Bearer tokens of an OpenID Connect provider, which is a folder served on loopback."""

import json
import sys
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

import harness
from auth.authkit import User, server_with
from faults.faultkit import eventually

SIGNERS = {"RS256": rsa.generate_private_key(65537, 2048), "ES256": ec.generate_private_key(ec.SECP256R1()), "EdDSA": ed25519.Ed25519PrivateKey.generate()}
SHARED_SECRET = "published, and so no secret at all"


class Provider(harness.Process):
    def __init__(self, folder):
        port = harness.free_port()
        super().__init__([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)], port, "/", folder)
        (folder / ".well-known").mkdir()
        (folder / ".well-known" / "openid-configuration").write_text(json.dumps({"jwks_uri": f"{self.url}/keys"}))
        self.publish(*SIGNERS)

    def publish(self, *algorithms):
        keys = {name: SIGNERS[name].public_key() for name in algorithms} | {"HS256": SHARED_SECRET}
        listed = [jwt.get_algorithm_by_name(name).to_jwk(key, as_dict=True) | {"kid": name} for name, key in keys.items()]
        (self.cwd / "keys").write_text(json.dumps({"keys": [{"kty": "unheard-of"}, *listed]}))

    def token(self, algorithm="RS256", signer=None, **changes):
        claims = {"iss": self.url, "aud": "antler", "sub": "oidc|1", "exp": time.time() + 600} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, signer or SIGNERS.get(algorithm), algorithm, {"kid": algorithm})

    def section(self, more=""):
        return f"auth:\n  jwt: {{issuer: '{self.url}', audience: antler, admins: [chief]{more}}}\n"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Provider(tmp_path_factory.mktemp("provider")) as running:
        yield running


@pytest.fixture(scope="module")
def locked(tmp_path_factory, model_url, provider):
    with server_with(tmp_path_factory.mktemp("tokens"), model_url, provider.section()) as server:
        yield server


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("algorithm", SIGNERS)
def test_a_tokens_subject_is_its_user(stranger, provider, algorithm):
    thread = stranger.post("/threads", headers=bearer(provider.token(algorithm))).raise_for_status().json()
    path = f"/threads/{thread['thread_id']}"
    assert stranger.get(path, headers=bearer(provider.token(aud=["other", "antler"]))).status_code == 200
    assert stranger.get(path, headers=bearer(provider.token(sub="oidc|2"))).status_code == 404


def test_the_listed_subjects_are_admins(stranger, provider):
    statuses = [stranger.put("/api/mcp/config", json={"mcp_servers": {}}, headers=bearer(provider.token(sub=sub))).status_code for sub in ("chief", "other")]
    assert statuses == [200, 403]


@pytest.mark.parametrize(
    "fault",
    [
        {"exp": 1000},
        {"exp": None},
        {"nbf": 2**33},
        {"aud": "another"},
        {"aud": None},
        {"aud": []},
        {"aud": None, "client_id": "antler"},
        {"iss": "https://elsewhere.example"},
        {"sub": None},
        {"sub": ""},
        {"signer": rsa.generate_private_key(65537, 2048)},
        {"algorithm": "HS256", "signer": SHARED_SECRET},
        {"algorithm": "none"},
    ],
    ids=lambda fault: "-".join(fault),
)
def test_a_token_with_a_fault_is_refused(stranger, provider, fault):
    assert stranger.get("/info", headers=bearer(provider.token(**fault))).status_code == 401


def test_with_a_client_id_an_access_token_needs_no_audience(tmp_path, model_url, provider):
    with server_with(tmp_path, model_url, provider.section(", client_id: our-app")) as server, User(server.url) as user:
        claims = [{"aud": None, "client_id": "our-app"}, {}, {"aud": None, "client_id": "their-app"}, {"aud": "another", "client_id": "our-app"}, {"aud": None}]
        assert [user.get("/info", headers=bearer(provider.token(**it))).status_code for it in claims] == [200, 200, 401, 401, 401]


def test_a_new_key_is_picked_up_and_an_outage_locks_nobody_out(tmp_path_factory, model_url):
    provider = Provider(tmp_path_factory.mktemp("provider"))
    section = provider.section(f", jwks_url: '{provider.url}/keys'")
    with server_with(tmp_path_factory.mktemp("rotation"), model_url, section) as server, User(server.url) as user:

        def status(algorithm):
            return user.get("/info", headers=bearer(provider.token(algorithm))).status_code

        assert status("RS256") == 503
        provider.publish("ES256")
        with provider:
            eventually(lambda: status("ES256") == 200, "the keys are fetched")
            assert status("RS256") == 401
        eventually(lambda: status("RS256") == 503, "they cannot be fetched again")
        assert status("ES256") == 200
