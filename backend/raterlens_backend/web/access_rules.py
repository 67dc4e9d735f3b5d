"""Role-based access rules. A rule is attached where a router is included; a route without one is denied."""

from dataclasses import dataclass
from typing import get_args

from fastapi import Depends, Request
from fastapi.routing import RouteContext

from raterlens.language import _
from raterlens_backend.datasets.uploads import MAX_FILE_BYTES
from raterlens_backend.errors import ForbiddenError
from raterlens_backend.viewers import Role
from raterlens_backend.web.dependencies import API, require_caller

MAX_FORM_BYTES = 64 * 1024
METRICS_PATH = f"{API}/metrics"


@dataclass(frozen=True)
class AccessRule:
    roles: tuple[Role, ...] | None  # None allows anonymous requests
    max_body_bytes: int

    async def __call__(self, request: Request) -> None:
        """Raise unless the caller may use the route.

        The guard middleware calls this before the body is read. FastAPI calls it again for the route that it actually
        dispatches to.
        """
        if self.roles is None:
            return
        caller = require_caller(request)
        if caller.credential.kind == "metrics-token" and request.scope["path"] != METRICS_PATH:
            raise ForbiddenError(_("This token can read only the metrics."))
        if caller.account.role not in self.roles:
            raise ForbiddenError(_("Your account's role does not allow this."))


PUBLIC = Depends(AccessRule(None, MAX_FORM_BYTES))
# The handler must check that the viewer may access the requested object.
SIGNED_IN = Depends(AccessRule(get_args(Role), MAX_FORM_BYTES))
OFFICE = Depends(AccessRule(("admin", "analyst"), MAX_FILE_BYTES + MAX_FORM_BYTES))
ADMIN = Depends(AccessRule(("admin",), MAX_FILE_BYTES + MAX_FORM_BYTES))
DENY_ALL = AccessRule((), 0)


def get_access_rules(route: RouteContext) -> list[AccessRule]:
    """Return the rules of `route`, all of which must pass, or `DENY_ALL` if it has none."""
    dependencies = [depends.dependency for depends in getattr(route, "dependencies", [])]
    return [rule for rule in dependencies if isinstance(rule, AccessRule)] or [DENY_ALL]
