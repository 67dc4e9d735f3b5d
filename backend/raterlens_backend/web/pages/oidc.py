"""Sign in through the institution's OpenID Connect provider: the code flow with PKCE, state and nonce."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.errors import InvalidIDTokenError, MismatchingStateError
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from raterlens.language import _
from raterlens_backend.accounts.federation import UnverifiedEmailError, resolve_oidc_account
from raterlens_backend.accounts.settings import DISCOVERY_PATH, AccountSettings
from raterlens_backend.errors import ForbiddenError, NotFoundError, NotSignedInError
from raterlens_backend.mail.password_reset import queue_verification_link
from raterlens_backend.web.authentication import complete_sign_in
from raterlens_backend.web.dependencies import AUTH, AccountOptions, BaseUrl, Storage
from raterlens_backend.web.middleware.auditing import add_audit_event
from raterlens_backend.web.opened_links import resolve_link

log = logging.getLogger(__name__)
router = APIRouter(prefix=f"{AUTH}/oidc")

MAX_RETURN_PATH_LENGTH = 1000  # the path is stored in a cookie, whose size is limited
# Keycloak answers a wrong client secret with unauthorized_client.
CLIENT_ERROR_CODES = ("invalid_client", "unauthorized_client")


def create_oidc_client(settings: AccountSettings) -> StarletteOAuth2App | None:
    if not (settings.oidc_issuer and settings.oidc_client_secret):
        return None
    return OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=settings.oidc_client_secret.get_secret_value(),
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}{DISCOVERY_PATH}",
        client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "timeout": 15},
    )


@router.get("")
async def start_sign_in(
    request: Request, base_url: BaseUrl, back: str = "/", invited: bool = False, link_id: str | None = None
) -> Response:
    provider, callback_url = _require_oidc_client(request), f"{base_url}{AUTH}/oidc/callback"
    # Stored under this flow's `state`, so that another tab cannot overwrite them.
    flow = {
        "link": resolve_link(request, link_id)[1] if invited else None,
        "back": back if len(back) <= MAX_RETURN_PATH_LENGTH else "/",
    }
    with _convert_provider_errors():
        authorization = await provider.create_authorization_url(callback_url)
        await provider.save_authorize_data(request, redirect_uri=callback_url, **flow, **authorization)
    return RedirectResponse(authorization["url"], status_code=302)


@router.get("/callback")
async def finish_sign_in(request: Request, store: Storage, settings: AccountOptions, state: str = "") -> Response:
    flow = await _require_oidc_client(request).framework.get_state_data(request.session, state) or {}
    with _convert_provider_errors():
        claims = await _fetch_claims(request)
    try:
        account = await run_in_threadpool(resolve_oidc_account, store, settings, claims, flow.get("link"))
    except ForbiddenError as error:
        add_audit_event(request, "failed-sign-in")
        message = str(error)
        if isinstance(error, UnverifiedEmailError):
            log.warning("An OpenID Connect sign-in had neither email_verified nor xms_edov set to true.")
            if store.settings.mail_settings.is_enabled:
                await run_in_threadpool(queue_verification_link, store, error.email)
                message = _describe_verification_link(error.email)
        raise NotSignedInError(message) from None
    return await run_in_threadpool(complete_sign_in, request, account, flow.get("back", "/"))


def _describe_verification_link(email: str) -> str:
    """Return the message about `queue_verification_link`, which does not reveal whether `email` has an account."""
    message = _(
        "Your institution has not confirmed that {email} is your address. If it has an account here, a link is on its "
        "way to it: open that once, and sign in from there. If no mail comes, ask the evaluation office for a link."
    )
    return message.format(email=email)


async def _fetch_claims(request: Request) -> dict[str, Any]:
    token = await _require_oidc_client(request).authorize_access_token(request)
    if "userinfo" not in token:
        raise AuthlibBaseError("missing_id_token")
    claims = dict(token["userinfo"])
    # Some providers, such as Shibboleth, omit the e-mail address from the ID token.
    if "email" not in claims and "userinfo_endpoint" in _require_oidc_client(request).server_metadata:
        return dict(await _require_oidc_client(request).userinfo(token=token)) | claims
    return claims


def _require_oidc_client(request: Request) -> StarletteOAuth2App:
    provider: StarletteOAuth2App | None = request.app.state.provider
    if provider is None:
        raise NotFoundError(_("This server has no sign-in through an institution."))
    return provider


@contextmanager
def _convert_provider_errors() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, httpx2.HTTPError, ValueError) as error:
        message, log_text = _describe_provider_error(error)
        log.warning("Signing in through OpenID Connect failed: %s", log_text)
        raise NotSignedInError(message) from None


def _describe_provider_error(error: Exception) -> tuple[str, str]:
    """Return the cause and remedy of `error` for the user, and for the log.

    The provider's `error_description` can name the user, so only the error codes of Entra ID are taken from it.
    """
    if isinstance(error, MismatchingStateError):
        message = _("This sign-in was used already, took too long, or began in another browser. Sign in again.")
        return message, "the state is unknown. If this recurs, check that users open RATERLENS_PUBLIC_URL."
    if not isinstance(error, AuthlibBaseError):
        message = _(
            "Signing in through your institution did not work, because its server gave no usable answer. Try again "
            "later. If it happens again, tell the evaluation office."
        )
        return message, f"{error!r:.200}. Check RATERLENS_OIDC_ISSUER, and that this server can reach it."
    codes = ", ".join([f"{error.error!r:.40}", *re.findall(r"AADSTS\d+", str(error.description))[:1]])
    if error.error == "access_denied":
        message = _(
            "The sign-in was cancelled, or your institution does not let you use this service. Try again, or ask "
            "the evaluation office."
        )
        return message, f"{codes}. Check that the provider lets this user use the client."
    if error.error in CLIENT_ERROR_CODES:
        message = _(
            "Your institution does not accept this server's credentials. Ask the evaluation office to renew them."
        )
        return message, f"{codes}. Check RATERLENS_OIDC_CLIENT_ID, and RATERLENS_OIDC_CLIENT_SECRET and its expiry."
    # The page omits `codes`, because anybody can put text into the callback's `error` parameter.
    message = _(
        "Signing in through your institution did not work, because its answer was an error or invalid. Try again. If "
        "it happens again, tell the evaluation office, whose server has logged the cause."
    )
    if isinstance(error, InvalidIDTokenError):
        return message, f"{error!r:.200}. Check RATERLENS_OIDC_ISSUER and this server's clock."
    return message, f"{codes}. See the provider's log."
