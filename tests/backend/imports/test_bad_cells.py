"""Import questions about answers, and the download of invalid cells, through the API."""

import csv

from tests.backend.html_forms import load_form
from tests.data.questionnaires import get_items, mirror_items, simulate_sheets
from tests.server import API, get_json

TRUTH = simulate_sheets(size=60)
MAPPING = {"target": "teacher", "items": get_items(TRUTH)}


def upload_table(client, table):
    response = client.post(f"{API}/uploads", files={"file": ("a.csv", table.to_csv(index=False))})
    return f"{API}/uploads/{get_json(response)['id']}"


def test_bad_cells_download_lists_all_cells_without_rater_ids(client):
    table = TRUTH.assign(Q2=TRUTH.Q2.mask(TRUTH.index < 12, 44), student="secret" + TRUTH.index.astype(str))
    url, request = upload_table(client, table), {"mapping": MAPPING | {"rater": "student"}}
    [problem] = get_json(client.post(f"{url}/dry-run", json=request))["problems"]
    assert problem["cells"] == [{"row": row, "column": "Q2", "value": "44"} for row in range(2, 12)]
    response = client.post(f"{url}/bad-cells", json=request).raise_for_status()
    rows = list(csv.DictReader(response.content.decode("utf-8-sig").splitlines()))
    assert [(row["row"], row["column"], row["value"]) for row in rows] == [(str(n), "Q2", "44") for n in range(2, 14)]
    assert "attachment" in response.headers["content-disposition"]
    assert "secret" not in response.text


def test_reverse_coded_item_blocks_import_until_question_is_answered(client):
    url = upload_table(client, mirror_items(TRUTH, ["Q3"]))
    assert client.post(f"{url}/import", json={"mapping": MAPPING}).status_code == 422
    [problem] = get_json(client.post(f"{url}/dry-run", json={"mapping": MAPPING}))["problems"]
    dataset = get_json(
        client.post(f"{url}/import", json={"mapping": MAPPING | problem["question"]["choices"][0]["change"]})
    )
    assert [name for name, item in dataset["files"][0]["report"]["items"].items() if item["reversed"]] == ["Q3"]


def test_mapping_screen_escapes_listed_cells(client):
    url = upload_table(client, TRUTH.assign(Q2=TRUTH.Q2.mask(TRUTH.index < 2, "<b>")))
    screen = client.get(url.removeprefix(API)).raise_for_status().text
    assert "row 3, column &#39;Q2&#39;: &#39;&lt;b&gt;&#39;" in screen
    assert f'formaction="{url.removeprefix(API)}/bad-cells"' in screen


def test_download_from_mapping_screen_uses_the_import_to_replace(client):
    dataset = get_json(client.post(f"{upload_table(client, TRUTH)}/import", json={"mapping": MAPPING}))
    page = upload_table(client, TRUTH.assign(Q2=TRUTH.Q2.mask(TRUTH.index < 2, 44))).removeprefix(API)
    form = load_form(client, f"{page}?dataset={dataset['id']}&replace={dataset['files'][0]['id']}", page)
    form.action = f"{page}/bad-cells"
    assert form.submit(client).raise_for_status().text.count('"Q2","44"') == 2
    assert form.submit(client, replace_import="unknown").status_code == 404
