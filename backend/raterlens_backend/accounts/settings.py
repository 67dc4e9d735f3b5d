"""Authentication settings, each read from an environment variable RATERLENS_<NAME>."""

import re
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from raterlens_backend.settings import LOOPBACK_HOSTS, EnvironmentSettings, PublicUrl

DISCOVERY_PATH = "/.well-known/openid-configuration"
# These endpoints state the template "{tenantid}" as their issuer, which no ID token matches.
ENTRA_MULTITENANT_PATTERN = re.compile(r"https://[\w.]+\.microsoftonline\.\w+/(common|organizations)(/|$)", re.I)


class AccountSettings(EnvironmentSettings):
    public_url: PublicUrl | None = None  # None: the request's URL
    sign_in_hours: float = Field(12, gt=0, le=24 * 90)
    invitation_days: float = Field(14, gt=0, le=365)
    keep_audit_days: float = Field(730, ge=1, le=36_500)

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_name: str | None = None  # label of the sign-in button
    oidc_trust_email: bool = False  # for a provider that verifies addresses but sends no claim about it
    oidc_only: bool = False  # only admins may use passwords

    @field_validator("oidc_issuer")
    @classmethod
    def _validate_issuer(cls, issuer: str | None) -> str | None:
        if issuer and not issuer.startswith("https://") and urlsplit(issuer).hostname not in LOOPBACK_HOSTS:
            raise ValueError("The provider's address must start with https://")
        if issuer and ENTRA_MULTITENANT_PATTERN.match(issuer):
            raise ValueError("Name your own tenant, as in https://login.microsoftonline.com/TENANT-ID/v2.0")
        # The consoles of Entra ID and Keycloak show the discovery document's URL instead of the issuer.
        return issuer and issuer.removesuffix(DISCOVERY_PATH)

    @model_validator(mode="after")
    def _require_complete_provider(self) -> Self:
        parts = (self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret)
        if (any(parts) or self.oidc_only) and not all(parts):
            raise ValueError(
                "OpenID Connect needs RATERLENS_OIDC_ISSUER, RATERLENS_OIDC_CLIENT_ID and RATERLENS_OIDC_CLIENT_SECRET"
            )
        return self

    def allows_password(self, role: str) -> bool:
        return role == "admin" or not self.oidc_only
