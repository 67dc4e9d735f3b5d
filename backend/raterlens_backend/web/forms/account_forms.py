"""Shared parts of the account forms."""

from typing import Annotated, Any

from fastapi import Form, Request, Response
from pydantic import BaseModel, Field

from raterlens_backend.web.errors import ERROR_HEADERS, convert_exception
from raterlens_backend.web.rendering import render_page

FormText = Annotated[str, Form()]


class ProfileForm(BaseModel):
    """The unvalidated profile fields, so that an invalid form can be rendered again."""

    email: str = ""
    name: str = ""
    role: str = "teacher"
    target: str = ""  # a search text, or the id of a person who is not imported yet
    searched: str = ""  # the `target` for which the choices of `person_id` were listed
    person_id: str = Field("", pattern=r"^\w*$")
    department_ids: list[str] = []
    units: str = ""  # further departments, one per line
    skip_mail: bool = False

    def parse_profile_fields(self) -> dict[str, Any]:
        """Return the fields of a `Profile`. A chosen person takes precedence unless `target` was edited afterwards."""
        is_chosen = self.person_id and self.target.strip() in ("", self.searched.strip())
        person = {"person_id": self.person_id} if is_chosen else {"target": self.target}
        common = self.model_dump(include={"email", "name", "role", "department_ids"})
        return common | person | {"units": self.units.splitlines()}


def render_form_error(request: Request, exception: Exception, template: str, **context: Any) -> Response:
    """Render the form `template` again, with the message and status of `exception`."""
    error = convert_exception(exception, is_page=True)
    response = render_page(request, template, error_message=error.message, **context)
    response.status_code = error.status
    response.headers.update(ERROR_HEADERS.get(error.status, {}))
    return response
