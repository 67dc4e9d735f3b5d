"""An independent OpenID provider on loopback: npm's oidc-provider, configured by identity_provider.mjs."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from tests.requirements import require_program, skip_or_fail_test
from tests.server import API

SCRIPT = Path(__file__).with_suffix(".mjs")
# The secret has the punctuation of Entra ID's secrets and of Base64, which HTTP Basic authentication must encode.
CLIENT_SETTINGS = {"oidc_client_id": "raterlens", "oidc_client_secret": "only~for.the_tests-+/="}
REDIRECT_URI = f"http://localhost{API}/auth/oidc/callback"


@dataclass(frozen=True)
class IdentityProvider:
    url: str
    client: httpx2.Client

    def authorize_request(self, authorization_url: str, subject: str, claims: dict, state=None, **options) -> str:
        """Sign in as `subject` with the ID token `claims`, and return the callback URL, with `state` if it is given.

        The `options` are `userinfo`, the claims of that endpoint, and `error`, which ends the login instead. To get
        invalid responses, `forged_claims` and `forged_userinfo` overwrite claims afterwards, and `uses_wrong_key`
        signs a forged ID token with an unpublished key.
        """
        self.client.cookies.clear()
        interaction = self.client.get(authorization_url).next_request.url
        resumption = self.client.post(interaction, json={"subject": subject, "claims": claims} | options).next_request
        callback = self.client.send(resumption).next_request.url
        return str(callback.copy_set_param("state", state) if state else callback)


@contextmanager
def run_provider() -> Iterator[IdentityProvider]:
    require_program("node")
    if not (SCRIPT.parents[1] / "node_modules/oidc-provider").is_dir():
        skip_or_fail_test("oidc-provider is not installed. Run `npm install`.")
    command = ["node", SCRIPT, *CLIENT_SETTINGS.values(), REDIRECT_URI]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
        httpx2.Client(trust_env=False) as client,
    ):
        url = next((line.strip() for line in process.stdout if line.startswith("http://")), None)
        assert url, f"{SCRIPT.name} exited with status {process.wait()}."
        yield IdentityProvider(url, client)
