"""Select the language of a request from the language cookie or the Accept-Language header."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from raterlens.language import LANGUAGES, Language
from raterlens_backend.accounts.management import set_account_language
from raterlens_backend.web.dependencies import get_store
from raterlens_backend.web.rendering import build_redirect

LANGUAGE_COOKIE = "raterlens_language"
COOKIE_SECONDS = 365 * 24 * 3600
ACCEPT_LANGUAGE_PATTERN = re.compile(r"([a-z]+)[\w-]*\s*(?:;\s*q=([01](?:\.\d*)?))?")
# Browsers interpret //host and /\host as another site, after stripping whitespace.
LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

router = APIRouter(include_in_schema=False)


def select_language(request: Request) -> Language:
    accepted = ACCEPT_LANGUAGE_PATTERN.findall(request.headers.get("accept-language", "").lower())
    weighted = sorted(((name, float(weight or 1)) for name, weight in accepted), key=lambda pair: -pair[1])
    preferences = [request.cookies.get(LANGUAGE_COOKIE), *(name for name, weight in weighted if weight)]
    return next((language for code in preferences for language in LANGUAGES if language == code), LANGUAGES[0])


@router.post("/language")
def switch_language(
    request: Request, language: Annotated[Language, Form()], back: Annotated[str, Form()] = "/"
) -> Response:
    if caller := request.state.caller:
        set_account_language(get_store(request), caller.account.id, language)
    response = build_redirect(back if LOCAL_PATH.fullmatch(back) else "/")
    response.set_cookie(LANGUAGE_COOKIE, language, COOKIE_SECONDS, httponly=True, samesite="lax")
    return response
