"""Store the secrets of opened one-time links in the browser's session. Each page refers to its link by id."""

from fastapi import Request

from raterlens.language import _
from raterlens_backend.errors import NotSignedInError

MAX_LINK_COUNT = 8  # the session must fit into a cookie


def save_opened_link(request: Request, link_id: str, secret: str) -> None:
    links = request.session.get("links", {}) | {link_id: secret}
    request.session["links"] = dict(list(links.items())[-MAX_LINK_COUNT:])


def resolve_link(request: Request, link_id: str | None) -> tuple[str, str]:
    """Return the link's id and secret. `link_id` may be omitted if the browser has opened only one link."""
    links: dict[str, str] = request.session.get("links", {})
    matches = [link for link in links.items() if link_id in (None, link[0])]
    if len(matches) != 1:
        raise NotSignedInError(_("This took too long. Open your link again."))
    return matches[0]
