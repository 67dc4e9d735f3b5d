"""Validate the host and origin of a request, and authenticate its sender."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from raterlens.language import _
from raterlens_backend.accounts.credentials import SIGN_IN_KINDS, TOKEN_KINDS, Caller, identify_caller
from raterlens_backend.errors import ForbiddenError
from raterlens_backend.web.cookies import get_sign_in_secret
from raterlens_backend.web.dependencies import API, get_account_settings, get_base_url, get_store

HEALTH_PATH = f"{API}/health"


def check_host(request: Request) -> None:
    """Reject a Host header that is not allowed, to prevent DNS rebinding and forged links."""
    allowed_hosts = list(get_store(request).settings.allowed_hosts)
    if public_url := get_account_settings(request).public_url:
        allowed_hosts.append(_parse_host_name(public_url))
    host = request.headers.get("host", "")
    name = _parse_host_name(f"//{host}")
    # Health checks connect by IP address. DNS rebinding requires a host name, so other names are still rejected.
    is_health_check = request.scope["path"] == HEALTH_PATH and _is_ip_or_localhost(name)
    if "@" in host or not (name in allowed_hosts or is_health_check):
        raise HTTPException(400, _("This host name is not in RATERLENS_ALLOWED_HOSTS."))


def check_origin(request: Request) -> None:
    """Reject a cross-site write request, using headers that browsers set and page scripts cannot."""
    if request.method in ("GET", "HEAD"):
        return
    host = request.headers["host"]
    if site := request.headers.get("sec-fetch-site"):
        is_trusted = site == "same-origin"
    elif origin := request.headers.get("origin"):
        is_trusted = origin in (get_base_url(request), f"https://{host}")
    else:
        # A non-browser client is trusted unless it uses the cookie, which a forged request would carry too.
        is_trusted = _get_bearer_token(request) is not None or get_sign_in_secret(request) is None
    if not is_trusted:
        raise ForbiddenError(_("A page of another site may not change anything here."))


def find_caller(request: Request) -> Caller | None:
    """Authenticate the bearer token or, if there is none, the sign-in cookie. Return None if anonymous."""
    if (token := _get_bearer_token(request)) is not None:
        return identify_caller(get_store(request), token, TOKEN_KINDS)
    secret = get_sign_in_secret(request)
    return identify_caller(get_store(request), secret, SIGN_IN_KINDS) if secret else None


def _get_bearer_token(request: Request) -> str | None:
    scheme, _space, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _is_ip_or_localhost(host_name: str) -> bool:
    try:
        ip_address(host_name)
    except ValueError:
        return host_name == "localhost"
    return True


def _parse_host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
