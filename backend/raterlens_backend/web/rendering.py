"""Render the templates of the frontend package."""

from typing import Any
from urllib.parse import quote, urlencode

import jinja2
import pandas as pd
from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates

from raterlens import language, nouns, number_formats
from raterlens.data import DEFAULT_MIN_RATERS, MAX_FILE_MEGABYTES
from raterlens.models import MODELS
from raterlens.presentation import (
    STYLES,
    describe_model,
    explain_circumstance,
    format_circumstance_title,
    format_span,
    render_sections,
    render_table,
)
from raterlens_backend.datasets.uploads import MAX_FILE_BYTES
from raterlens_backend.web import form_keys, formatting


def _format_scale_query(scale: str | None) -> str:
    """Return the query string that selects `scale`, or "" for None."""
    return f"?{urlencode({'scale': scale})}" if scale else ""


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("raterlens_frontend"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    extensions=["jinja2.ext.i18n", form_keys.FormKeyExtension],
)
_environment.policies["ext.i18n.trimmed"] = True
_environment.install_gettext_callables(language.gettext, language.ngettext, newstyle=True)  # type: ignore[attr-defined]
_environment.filters |= {
    "number": number_formats.format_number,
    "short": number_formats.format_compact,
    "signed": number_formats.format_signed,
    "percent": number_formats.format_percent,
    "chance": number_formats.format_probability,
    "capitalize": nouns.capitalize_first_letter,
    "plural": nouns.get_plural,
    "counted": nouns.format_count,
    "day": formatting.format_day,
    "utc_time": formatting.format_utc_time,
    "duration": formatting.format_duration,
    "circumstance_explanation": explain_circumstance,
    "circumstance_title": format_circumstance_title,
    "model_description": describe_model,
}
_environment.tests["known"] = pd.notna  # neither None nor NaN
_environment.globals |= {
    "create_form_key": form_keys.create_form_key,
    "current_language": language.get_language,
    "enumerate": enumerate,
    "field_labels": formatting.get_field_labels,
    "render_sections": render_sections,
    "render_table": render_table,
    "role_names": formatting.get_role_names,
    "span": format_span,
    "scale_query": _format_scale_query,
    "DOCUMENT_STYLES": STYLES,
    "MINIMUM_RATERS": DEFAULT_MIN_RATERS,
    "MODELS": MODELS,
    "MAX_FILE_BYTES": MAX_FILE_BYTES,
    "MAX_FILE_MEGABYTES": MAX_FILE_MEGABYTES,
}
_templates = Jinja2Templates(env=_environment)


def compile_report_templates() -> None:
    """Compile the templates of the readers' pages, for which the first requests would otherwise wait."""
    for name in _environment.list_templates():
        if name.startswith("releases/") or "/" not in name:
            _environment.get_template(name)
    render_sections([])


def render_page(request: Request, template: str, **context: Any) -> Response:
    """Render `template` with `context` and the variables that every page needs."""

    def build_link(**changes: object) -> str:
        """Return the current page's query string with `changes` applied."""
        return "?" + urlencode(dict(request.query_params) | changes)

    form_keys.rendering_account_id.set(form_keys.get_account_id(request))
    shared = {"link_with": build_link, "this_page": _get_return_path(request)}
    return _templates.TemplateResponse(request, template, context | shared)


def _get_return_path(request: Request) -> str:
    """Return the path to which the language switch redirects: the current page for GET, otherwise the home page."""
    if request.method != "GET":
        return "/"
    query = urlencode(request.query_params.multi_items())
    return quote(request.scope["path"]) + (f"?{query}" if query else "")


def build_redirect(path: str) -> RedirectResponse:
    return RedirectResponse(path, status_code=303)
