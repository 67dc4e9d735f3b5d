import pytest

from raterlens.data import Mapping
from raterlens.errors import InputError
from tests.cli.test_inspect import get_json_report, run_inspect
from tests.data.identity_samples import IdentitySample

QUESTIONS = {
    "spellings": ("teacher", ["Quill, Ada", "Ada Quill", "Una O'Dell", "Una O Dell"], ""),
    "departments": ("teacher,department", [("Lund, Kim", "Law = Art"), ("Lund, Kim", "Art")], ""),
    "id column": ("teacher,Staff ID", [("Kim Lund", "P1"), ("Kim Lund", "P2")], ""),
    "ids": ("id,teacher", [("P1", "Kim Lund"), ("P2", "Kim Lund")], "--target-name teacher"),
    "term names": ("teacher,term", [("T1", "WS 24/25"), ("T1", "WiSe 25")], ""),
    "term order": ("teacher,term", [("T1", "after, late"), ("T1", "before")], ""),
    "occasions": (
        "teacher,lesson,phase",
        [(teacher, lesson, lesson > 1) for teacher in ("T1", "T2", "T3") for lesson in range(4)],
        "--occasion lesson --covariates phase",
    ),
}
FIELDS = {"ids": {"target_name": "teacher"}, "occasions": {"occasion": "lesson", "covariates": ["phase"]}}


@pytest.mark.parametrize("kind", QUESTIONS)
def test_choice_option_is_equivalent_to_its_mapping_change(tmp_path, kind):
    header, rows, options = QUESTIONS[kind]
    sample = IdentitySample(tmp_path, header, rows, **FIELDS.get(kind, {}))
    options += f" --target {header.split(',')[0]} --items q1,q2"
    options += "".join(f" --{role} {role}" for role in ("department", "term") if role in header)
    original, outcomes = sample.mapping, []
    for choice in sample.get_problems()[0].question.choices:
        with pytest.raises(InputError) as error:
            run_inspect(sample.path, options)
        assert choice.option in str(error.value)
        from_option = Mapping.parse(get_json_report(sample.path, f"{options} {choice.option}")["mapping"])
        results = []
        for sample.mapping in (from_option, original.changed(choice.change)):
            ratings = sample.import_ratings()
            results.append(({role: facet.labels for role, facet in ratings.facets.items()}, ratings.term_order))
        assert results[0] == results[1] not in outcomes
        outcomes.append(results[0])


@pytest.mark.parametrize(
    "option", ["--same-target A", "--namesake-id A,B", "--term-order A,A", "--occasions x", "--shared-names x"]
)
def test_malformed_option_is_rejected(tmp_path, option):
    with pytest.raises(InputError):
        run_inspect(IdentitySample(tmp_path, "teacher", ["T1"]).path, f"--target teacher --items q1,q2 {option}")
