import pytest

from raterlens.language import speaking
from raterlens_backend.web.formatting import get_field_labels
from tests.backend.helpers import get_error
from tests.server import API, import_survey


@pytest.mark.parametrize(
    ("accepted", "language"),
    [
        ("de-CH, en;q=0.9", "de"),
        ("fr, en;q=0.5, DE;q=0.8", "de"),
        ("en-GB, de;q=0.9", "en"),
        ("fr, de;q=0", "en"),
        (";;q=x,*", "en"),
    ],
)
def test_accept_language_header_selects_language(client, accepted, language):
    assert f'<html lang="{language}">' in client.get("/", headers={"Accept-Language": accepted}).text


def test_language_switch_overrides_header_and_redirects_back(client):
    form = {"language": "de", "back": "/jobs?a=1"}
    response = client.post("/language", data=form, headers={"Accept-Language": "en"})
    assert response.url.raw_path == b"/jobs?a=1"
    assert "Zurzeit läuft nichts" in response.text


@pytest.mark.parametrize("back", ["//example.org", "/\\example.org", "/\t/example.org", "https://example.org"])
def test_language_switch_redirects_only_to_local_paths(anonymous_client, back):
    response = anonymous_client.post("/language", data={"language": "de", "back": back}, follow_redirects=False)
    assert response.headers["location"] == "/"


@pytest.mark.parametrize(
    ("form", "sentence"),
    [
        ({"interval": "90"}, "Der Wert darf höchstens 0,99 betragen."),
        ({"seed": "1.5"}, "Geben Sie eine ganze Zahl an."),
        ({"budget": "0"}, "Der Wert muss mindestens 1 betragen."),
        ({"calibration_use": "often"}, "Dieser Wert ist nicht verwendbar."),
    ],
)
def test_validation_error_is_translated_to_german(client, form, sentence):
    url, headers = f"/datasets/{import_survey(client)['id']}/analyses", {"Accept-Language": "de"}
    (field,) = form
    with speaking("de"):
        label = get_field_labels().get(field, field)
    assert f"{label}: {sentence}" in client.post(url, data=form, headers=headers).text
    error = get_error(client.post(API + url, json=form, headers=headers), 422)
    assert error["message"] == f"{field}: {sentence}"
