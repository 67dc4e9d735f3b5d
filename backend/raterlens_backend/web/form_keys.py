"""Add a hidden idempotency key to each rendered POST form, for middleware/idempotency.py."""

import re
import secrets
from contextvars import ContextVar

from fastapi import Request
from jinja2.ext import Extension

FORM_KEY_FIELD = "idempotency_key"
# The start tag of a POST form, which may contain template expressions. Signing in and out and the
# language switch are exempt: they create nothing, and work for whichever account is signed in.
POST_FORM_TAG = re.compile(
    r'<form\b(?![^>]*action="/(?:api/|language))(?=[^>]*method="post")(?:\{\{.*?\}\}|\{%.*?%\}|[^>])*>'
)
# Without autocomplete="off", Firefox restores the previous key when the page is reloaded.
HIDDEN_INPUT = f'<input type="hidden" name="{FORM_KEY_FIELD}" value="{{{{ create_form_key() }}}}" autocomplete="off">'

# Imported macros cannot access the template context, so `render_page` passes the account id in this variable.
rendering_account_id: ContextVar[str] = ContextVar("rendering_account_id", default="")


class FormKeyExtension(Extension):
    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return POST_FORM_TAG.sub(lambda tag: tag[0] + HIDDEN_INPUT, source)


def create_form_key() -> str:
    """Return a new random key, prefixed by the id of the account for which the page is rendered."""
    return f"{rendering_account_id.get()}.{secrets.token_hex(16)}"


def get_account_id(request: Request) -> str:
    """Return the id of the caller's account, or "" for an anonymous request."""
    caller = getattr(request.state, "caller", None)
    return caller.account.id if caller else ""
