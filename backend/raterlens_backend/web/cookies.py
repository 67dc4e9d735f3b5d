"""The sign-in and device cookies."""

import hmac

from fastapi import Request, Response

from raterlens_backend.accounts import credentials, throttle
from raterlens_backend.accounts.management import AccountView
from raterlens_backend.accounts.throttle import Client
from raterlens_backend.storage.store import Store
from raterlens_backend.web.dependencies import get_account_settings, get_base_url, get_store

DEVICE_COOKIE_SECONDS = 365 * 24 * 3600
# Order matters: each user agent string also contains tokens of the entries after it.
BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
OPERATING_SYSTEMS = {"Android": "Android", "like Mac": "iOS", "Mac": "macOS", "Windows": "Windows", "Linux": "Linux"}


def compute_cookie_prefix(store: Store) -> str:
    """Derive a cookie name prefix for this installation, because browsers share cookies between a host's ports."""
    return "raterlens_" + hmac.new(store.directory.get_key("sign-in").encode(), b"name", "sha256").hexdigest()[:8]


def get_sign_in_secret(request: Request) -> str | None:
    return request.cookies.get(_get_cookie_name(request, "sign_in"))


def get_client(request: Request) -> Client:
    address = request.client.host if request.client else ""
    return Client(address, request.cookies.get(_get_cookie_name(request, "mark"), ""))


def set_sign_in_cookies(request: Request, response: Response, account: AccountView) -> None:
    store, hours = get_store(request), get_account_settings(request).sign_in_hours
    secret = credentials.start_sign_in(store, account.id, hours, _format_user_agent(request))
    # A session cookie is deleted when the browser closes, which protects shared computers.
    _set_cookie(request, response, "sign_in", secret, None)
    _set_cookie(request, response, "mark", throttle.create_device_token(store, account.email), DEVICE_COOKIE_SECONDS)


def clear_sign_in_cookie(request: Request, response: Response) -> None:
    _set_cookie(request, response, "sign_in", "", 0)


def is_https_request(request: Request) -> bool:
    return get_base_url(request).startswith("https://")


def _set_cookie(request: Request, response: Response, purpose: str, value: str, max_age_seconds: int | None) -> None:
    name = _get_cookie_name(request, purpose)
    response.set_cookie(name, value, max_age_seconds, httponly=True, samesite="lax", secure=is_https_request(request))


def _get_cookie_name(request: Request, purpose: str) -> str:
    # The __Host- prefix prevents a sibling subdomain from setting the cookie.
    prefix = "__Host-" if is_https_request(request) else ""
    return f"{prefix}{request.app.state.cookie_prefix}_{purpose}"


def _format_user_agent(request: Request) -> str:
    """Return the browser and operating system of the request, as a label for the sign-in."""
    agent = request.headers.get("user-agent", "")
    names = (
        next((name for token, name in names_by_token.items() if token in agent), "")
        for names_by_token in (BROWSERS, OPERATING_SYSTEMS)
    )
    return ", ".join(filter(None, names))
