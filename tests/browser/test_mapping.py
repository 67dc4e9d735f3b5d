"""Browser tests of the mapping form."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser import page_actions
from tests.data.layout.test_repeated_columns import pivot_to_blocks
from tests.data.samples import make_sheets
from tests.server import API, get_json
from tests.surveys import ITEMS, simulate_survey_table


@pytest.fixture
def upload_ratings(page, tmp_path):
    def upload_table(table: pd.DataFrame) -> None:
        table.to_csv(tmp_path / "ratings.csv", index=False)
        page_actions.upload_file(page, tmp_path / "ratings.csv")

    return upload_table


def get_shown_dataset(page, server) -> dict:
    return get_json(server.client.get(API + page.url.removeprefix(server.url).split("#")[0]))


def test_confirmed_mapping_is_reused_for_the_next_term(page, server, upload_ratings):
    def simulate_term(seed):
        table = simulate_survey_table(seed).rename(columns={"teacher": "who\nwas it", "student": "by"})
        table[["Q2", "Q3"]] = table[["Q2", "Q3"]].replace({1: "bronze", 2: "silver", 3: "gold", 4: "platinum"})
        return table

    upload_ratings(simulate_term(1))
    expect(page.locator("#check")).to_contain_text("not complete")
    assert page_actions.fits_phone_viewport(page)
    page.locator("select[name=role]").first.select_option("target")
    page.get_by_label("Use by as").select_option("rater")
    page_actions.click_button(page, "Import")
    expect(page.locator("#check")).to_contain_text("In which order do the labels go")

    page.locator("[name=order-1]").fill("bronze\nsilver\ngold\nplatinum")
    page_actions.click_button(page, "Check again")
    expect(page.locator("#check")).to_contain_text("120 of 121 rows read")
    page_actions.confirm_import(page)
    assert get_shown_dataset(page, server)["files"][0]["report"]["item_means"] == pytest.approx(
        dict(simulate_survey_table()[ITEMS].mean())
    )

    upload_ratings(simulate_term(2))
    expect(page.get_by_text("This is the mapping that you confirmed")).to_be_visible()
    page_actions.confirm_import(page, best=None)
    assert get_shown_dataset(page, server)["counts"]["ratings"] == 240

    upload_ratings(simulate_term(2))
    page_actions.click_button(page, "Import")
    expect(page.locator("#check")).to_contain_text("This very file is already in")
    page.get_by_label("Add the file anyway").check()
    page_actions.confirm_import(page, best=None)
    assert get_shown_dataset(page, server)["counts"]["ratings"] == 360


def test_a_long_file_is_split_into_scales_and_can_be_deleted(page, server, upload_ratings):
    upload_ratings(
        simulate_survey_table()
        .assign(Q2=lambda frame: 5 - frame.Q2)
        .melt(["teacher", "student"], ITEMS, "item", "score")
    )
    page.get_by_label("Reverse 'Q2'").check()
    page_actions.click_button(page, "Check again")
    for item, scale in zip(ITEMS, ["Clarity", "Clarity", "Care & <support>"], strict=True):
        page.get_by_label(f"Scale of {item}").fill(scale)
    expect(page.get_by_label("Q2 is reversed")).to_be_checked()
    page.get_by_label("Word for who was rated").fill("coach")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_label("The highest number")).to_be_focused()  # the direction is never assumed
    page_actions.confirm_import(page, best="lowest")
    dataset = get_shown_dataset(page, server)
    assert [scale["items"] for scale in dataset["scales"]] == [["Q1", "Q2"], ["Q3"]]
    assert dataset["files"][0]["mapping"]["reverse"] == ["Q2"]
    assert dataset["scales"][0]["low_is_best"]

    page.get_by_role("link", name="Care & <support>").click()
    expect(page.get_by_text("12 coaches")).to_be_visible()
    assert (
        page_actions.read_table_rows(page, "Raw means")[0][2]
        == f"{simulate_survey_table().groupby('teacher')['Q3'].mean().iloc[0]:.2f}"
    )

    page.once("dialog", lambda dialog: dialog.accept())
    page_actions.click_button(page, "Delete data set")
    assert server.client.get(f"{API}/datasets/{dataset['id']}").status_code == 404


def test_mapping_form_maps_covariates_enrolment_and_a_missing_code(page, server, upload_ratings):
    table = simulate_survey_table().assign(
        enrolled=40, semester=[1, 2] * 60, room=[20.5, 30, -99] * 40, track=[1, 2, 3] * 40
    )
    upload_ratings(table.assign(compulsory=["yes", "no"] * 60))  # proposed as an item, with separate labels
    roles = {"enrolled": "enrolment", "semester": "term", "room": "covariate", "track": "covariate"}
    page_actions.map_columns(page, {"teacher": "target"} | dict.fromkeys(ITEMS, "item") | roles)
    page.get_by_label("semester is also a covariate").check()
    page.get_by_label("track: numbers are categories").check()
    page_actions.click_button(page, "Check again")
    page.get_by_label("Read '-99.0' as missing").check()
    page_actions.click_button(page, "Check again")
    expect(page.get_by_text("20.50 to 30.00, mean 25.25")).to_be_visible()
    page_actions.confirm_import(page)
    report = get_shown_dataset(page, server)["files"][0]["report"]
    actual = {name: (summary["mean"], list(summary["levels"])) for name, summary in report["covariates"].items()}
    assert actual == {"semester": (1.5, []), "room": (25.25, []), "track": (None, ["1", "2", "3"])}
    assert report["enrolment"]["mean"] == 40


def test_column_blocks_have_one_form_row_each_and_name_column_can_be_mapped(page, server, upload_ratings):
    blocks = pivot_to_blocks("Tutor {n}", "{item} {n}")
    for index in (1, 2, 3):
        blocks[f"Known as {index}"] = blocks[f"Tutor {index}"].map(lambda name: f"Ada {'KLMNOP'[int(name[1])] * 3}")
    upload_ratings(blocks.assign(**{"Expected grade": blocks["Q1 1"]}))
    expect(page.get_by_text("From Q2 1, Q2 2, Q2 3")).to_be_visible()
    expect(page.get_by_label("Use Expected grade as")).to_have_value("background")
    expect(page.get_by_text("Not proposed: names, ids or times")).to_be_visible()
    page.get_by_label("Use Known as as").select_option("target_name")
    page_actions.click_button(page, "Check again")
    assert page_actions.fits_phone_viewport(page)
    page_actions.confirm_import(page)
    dataset = get_shown_dataset(page, server)
    assert (dataset["counts"]["ratings"], dataset["counts"]["targets"]) == (60, 6)
    assert dataset["files"][0]["mapping"]["target_name"] == ["Known as"]


def test_changed_questionnaire_prompts_only_for_changed_items(page, server, upload_ratings):
    def simulate_term(seed):
        sheets = make_sheets(seed).rename(columns={"teacher": "lecturer"}).drop(columns="student")
        return sheets.assign(term=f"Spring 202{seed}", Q3=6 - sheets.Q3)

    upload_ratings(simulate_term(1))
    for item, scale in zip(ITEMS, ["Clarity", "Clarity", "Care"], strict=True):
        page.get_by_label(f"Scale of {item}").fill(scale)
    page.get_by_label("Q3 is reversed").check()
    page_actions.confirm_import(page)

    upload_ratings(simulate_term(2).assign(Q4=lambda frame: frame.Q1).drop(columns="Q3"))
    expect(page.locator("#check")).to_contain_text("1 thing to settle")
    expect(page.get_by_text("Not in this file")).to_be_visible()
    page.get_by_label("An item of the scale 'Clarity'").check()
    page_actions.confirm_import(page, best=None)

    upload_ratings(simulate_term(3))
    expect(page.get_by_label("Q3 is reversed")).to_be_checked()
    page_actions.confirm_import(page, best=None)
    dataset = get_shown_dataset(page, server)
    assert [scale["items"] for scale in dataset["scales"]] == [["Q1", "Q2", "Q4"], ["Q3"]]
    assert dataset["counts"]["ratings"] == 180

    upload_ratings(simulate_term(4).rename(columns={"Q1": "Q1 reworded"}))
    page.get_by_label("The same question as 'Q1'").check()
    page_actions.click_button(page, "Check again")
    expect(page.get_by_label("Items that are read from other columns")).to_be_checked()
    page_actions.confirm_import(page, best=None)
    assert list(get_shown_dataset(page, server)["files"][-1]["report"]["items"]) == ITEMS
