import pytest

from raterlens.data import Mapping
from raterlens.errors import InputError
from raterlens_backend.web.forms.identity_form import IdentityForm


def test_identity_fields_round_trip_through_form():
    fields = {
        "target_aliases": {"Quill, Ada": "Ada Quill", 'A; "B"': "Ada Quill", "Eli Fox": "Eli Fox"},
        "target_by_department": {"Kim Lund": {"Law; Art": "Kim Lund (Law; Art)", "Music": "P2", "X": "Kim Lund"}},
        "term_aliases": {"Winter 2024": "WS 24/25"},
        "term_order": ["B;", "A"],
    }
    assert IdentityForm.from_mapping_fields(fields).parse_identity_fields() == fields


def test_form_accepts_irregular_lines_but_requires_namesake_department():
    form = IdentityForm(target_aliases='"Eli Fox\r\n\r\n Anna Becker ; Anna Sommer;', target_by_department="Kim Lund")
    fields = form.parse_identity_fields()
    assert fields["target_aliases"] == {"Eli Fox": "Eli Fox", "Anna Sommer": "Anna Becker"}
    with pytest.raises(InputError, match=r"Kim Lund.*blank"):
        Mapping.parse({"target": "t", "items": ["q"], **fields})
