"""Histograms show the questionnaire's own numbers, with better to the right."""

import pytest

from raterlens.data import NumberSummary
from raterlens.presentation import Letterhead, QuestionResult, build_distribution_blocks, build_question_section
from raterlens.presentation.rendering.blocks import Document
from raterlens.presentation.rendering.pdf import render_pdf


def build_question(**fields) -> QuestionResult:
    defaults = {"name": "Q1", "text": "Clear", "kind": "scale_item", "about": "course", "scale": None}
    answers = {"answer_count": 10, "counts": (6, 3, 1), "numbers": (1, 2, 3), "labels": ("", "", ""), "mean": 1.5}
    return QuestionResult(**defaults | answers | {"is_reversed": False, "is_below_minimum": False} | fields)


def read_histogram(question: QuestionResult) -> tuple[list[str], list[str], tuple[str, str]]:
    """Return the column titles, the counts and the end labels, from left to right."""
    table = build_distribution_blocks([question])[-1]
    columns = [column for column in table.columns if column.content_type == "histogram"]
    counts = [cell.text for cell in table.rows[0] if cell.kind == "histogram"]
    return [column.title for column in columns], counts, (columns[0].left_label, columns[-1].right_label)


def test_better_is_to_the_right_whichever_number_is_best():
    assert read_histogram(build_question(best="highest")) == (["1", "2", "3"], ["6", "3", "1"], ("worse", "better"))
    assert read_histogram(build_question(best="lowest")) == (["3", "2", "1"], ["1", "3", "6"], ("worse", "better"))


def test_caption_pairs_each_label_with_its_number():
    caption, _table = build_distribution_blocks([build_question(best="lowest", labels=("agree", "", "disagree"))])
    assert caption.text == "The best answer is 1, and the worst is 3. On the questionnaire: 3 = disagree; 1 = agree."


@pytest.mark.parametrize(
    ("kind", "best", "labels", "expected_ends"),
    [
        ("bipolar", "middle", ("too slow", "", "too fast"), ("too slow", "too fast")),
        ("bipolar", "middle", ("", "", ""), ("worse", "worse")),
        ("background", None, ("low", "", "high"), ("low", "high")),
        ("background", None, ("", "", ""), ("", "")),
    ],
)
def test_unscored_questions_have_no_better_end(kind, best, labels, expected_ends):
    titles, _counts, ends = read_histogram(build_question(kind=kind, best=best, labels=labels))
    assert (titles, ends) == (["1", "2", "3"], expected_ends)


def test_caption_says_that_unlabelled_background_numbers_have_no_known_direction():
    caption, _table = build_distribution_blocks([build_question(kind="background", best=None, labels=("", "", ""))])
    assert "See the questionnaire" in caption.text


def test_questions_share_a_table_only_if_their_response_scales_agree():
    questions = [build_question(best=best) for best in ("lowest", "highest", "lowest")]
    assert [len(block.rows) for block in build_distribution_blocks(questions) if block.kind == "table"] == [2, 1]


@pytest.mark.slow
def test_every_kind_of_question_renders_to_pdf():
    questions = [
        build_question(best="lowest", scale="Structure", is_below_minimum=True),
        build_question(kind="bipolar", best="middle"),
        build_question(kind="choice", numbers=(), labels=("a", "b", "c"), mean=None),
        build_question(kind="number", counts=(), numbers=(), labels=(), summary=NumberSummary(0, 1, 2, 3, 9)),
    ]
    section = build_question_section("About the course", questions)
    assert sum(block.kind == "table" for block in section.blocks) == len(questions)
    assert render_pdf(Document("Title", "", [section], ""), Letterhead()).startswith(b"%PDF")
