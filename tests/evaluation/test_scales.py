"""The choice of the lead scale."""

import pytest

from raterlens.evaluation.scales import choose_lead_scale
from raterlens.evaluation.summary import Scale


@pytest.mark.parametrize(
    ("text", "is_overall"),
    [
        ("Overall, the course is good.", True),
        ("Insgesamt bin ich zufrieden.", True),
        ("Gesamteindruck", True),
        ("Ich war im gesamten Semester gut betreut.", False),
        ("The room was suitable.", False),
    ],
)
def test_lead_scale_is_the_overall_one_or_else_the_first(text, is_overall):
    scales = [
        Scale(name="structure", kind="named", text="structure", items=["q1", "q2"]),
        Scale(name="q3", kind="single_rating", text=text, items=["q3"]),
    ]
    assert choose_lead_scale(scales) is scales[is_overall]
