"""Target identities across the files of a data set."""

from tests.backend.accounts.test_accounts import post_invitations
from tests.server import API, get_json, import_survey, upload_content

MAPPING = {"target": "teacher", "department": "department", "term": "term", "items": ["Q1", "Q2"]}


def create_csv(*offerings):
    rows = [f"{offering},{answer},{answer}" for offering in offerings for answer in range(1, 6)]
    return "\n".join(["teacher,department,term,Q1,Q2", *rows]).encode()


def test_identity_answers_apply_to_later_imports(client):
    first = create_csv("Kim Lund,Law,WS 24/25", "Jan Möhle,Law,WS 24/25")
    request = {"dataset_id": import_survey(client, first, mapping=MAPPING)["id"], "mapping": dict(MAPPING)}
    second = create_csv("Kim Lund,Art,SS25", "Jan Moehle,Law,SS25")
    upload_id = upload_content(client, second)
    for name in ("Jan Moehle", "Kim Lund"):
        [problem] = get_json(client.post(f"{API}/uploads/{upload_id}/dry-run", json=request))["problems"]
        assert problem["value"] == name
        request["mapping"] |= problem["question"]["choices"][0]["change"]
    assert import_survey(client, second, **request)["counts"]["targets"] == 3

    third = create_csv("Kim Lund,Art,WS2526", "Kim Lund,Law,WS2526", "Jan Moehle,Law,WS2526")
    counts = import_survey(client, third, **request | {"mapping": MAPPING})["counts"]
    assert (counts["targets"], counts["ratings"]) == (3, 35)


def test_account_linked_by_name_gets_id_suggestion(client):
    mapping = {"target": "department", "target_name": "teacher", "items": ["Q1", "Q2"]}
    import_survey(client, create_csv("Jan Möhle,P1,x", "Kim Lund,P2,x"), mapping=mapping)
    [invited] = get_json(post_invitations(client, 'email,teacher\na@x.org,"Moehle, Jan"'))["invited"]
    assert "The closest is “P1”." in invited["warnings"]
