"""The mapping screen's download of invalid cells."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from raterlens.data import MAX_COLUMNS
from raterlens_backend.web.api import bad_cells
from raterlens_backend.web.dependencies import Id, Storage
from raterlens_backend.web.forms.mapping_form import MappingForm

router = APIRouter(prefix="/uploads")


@router.post("/{upload_id}/bad-cells", form_limits={"max_fields": 4 * MAX_COLUMNS})
def download_bad_cells(store: Storage, upload_id: Id, form: Annotated[MappingForm, Form()]) -> Response:
    """Download the invalid cells under the mapping in `form`, without applying answers to import questions."""
    return bad_cells.download_bad_cells(store, upload_id, form.build_request(form.build_mapping([])))
