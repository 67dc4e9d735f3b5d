"""Responses for file downloads."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from raterlens.presentation import sanitize_file_name

MEDIA_TYPES = {
    ".csv": "text/csv",
    ".pdf": "application/pdf",
    ".html": "text/html",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".zip": "application/zip",
}


def build_download(content: bytes | Iterator[bytes], title: str, filename: str) -> Response:
    """Return `content` as an attachment named after the user-supplied `title` and a `filename` such as "report.pdf"."""
    name = quote(f"{sanitize_file_name(title)} {filename}", safe="")
    headers = {"Content-Disposition": f"attachment; filename=\"{filename}\"; filename*=UTF-8''{name}"}
    media_type = MEDIA_TYPES[PurePath(filename).suffix]
    if isinstance(content, bytes):
        return Response(content, media_type=media_type, headers=headers)
    return StreamingResponse(content, media_type=media_type, headers=headers)


def declare_file_types(*suffixes: str) -> dict[str, Any]:
    """Return the route arguments that declare a download with one of `suffixes` in the OpenAPI document."""
    content: dict[str, Any] = {MEDIA_TYPES[suffix]: {} for suffix in suffixes}
    return {"response_class": Response, "responses": {200: {"content": content}}}
