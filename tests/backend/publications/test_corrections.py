"""Releases of corrected, appended, re-imported and deleted ratings, through the API."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from raterlens_backend.errors import ConflictError
from raterlens_backend.publications import releases, reports
from raterlens_backend.publications.releases import ReleaseRequest, release_analysis
from tests.accounts import create_viewer
from tests.backend.helpers import on_both_databases
from tests.backend.people.helpers import apply_change
from tests.byte_search import find_files_containing
from tests.server import API, get_json, import_survey
from tests.stub_analysis import install_unfitted_analysis

SPRING, AUTUMN = "Spring 2026", "Autumn 2026"
ITEMS = ["Q1", "Q2", "Q3", "Q4"]
TEACHERS = [f"Teacher{number}" for number in range(1, 7)]
FIRST_TEACHER, SECOND_TEACHER = TEACHERS[:2]
MIN_RATER_COUNT = 5


def draw_sheets(generator, teacher, course, term, count):
    """Simulate `count` answer sheets. 65% of the answers are above the midpoint, so few groups are masked."""
    answers = generator.choice([1, 2, 3, 4, 5], (count, len(ITEMS)), p=[0.04, 0.06, 0.25, 0.35, 0.3])
    department = "Law" if teacher in TEACHERS[:3] else "Music"
    ids = {"teacher": teacher, "department": department, "course": f"{teacher} {course}", "term": term}
    return pd.DataFrame(answers, columns=ITEMS).assign(**ids, sheet=generator.integers(2**62, size=count))


def draw_term(term=SPRING, seed=1, teachers=TEACHERS):
    generator = np.random.default_rng(seed)
    return pd.concat(draw_sheets(generator, teacher, course, term, 10) for teacher in teachers for course in "AB")


def add_late_sheets(table, count=1, teacher=FIRST_TEACHER):
    return pd.concat([table, draw_sheets(np.random.default_rng(9), teacher, "A", SPRING, count)])


def import_table(client, table, items=ITEMS, rater=None, **request):
    roles = {role: role for role in ("course", "term", "department")}
    mapping = roles | {
        "target": "teacher",
        "items": items,
        "rater": rater,
        "scale_range": [1, 5],
        "keep_direction": items,
    }
    content = table.rename(columns=dict(zip(ITEMS, items, strict=True))).to_csv(index=False).encode()
    return import_survey(client, content, mapping=mapping, **request)["id"]


def release_dataset(client, store, dataset_id):
    analysis = install_unfitted_analysis(store, dataset_id)
    return get_json(client.post(f"{API}/analyses/{analysis.id}/releases", json={}))["id"]


def read_report(client, release_id, target=FIRST_TEACHER):
    return get_json(client.get(f"{API}/reports/{release_id}/target", params={"target": target}))


def get_answer_counts(report):
    return [item["result"]["counts"] for item in report["items"]]


@pytest.mark.parametrize("variant", ["headers", "rater ids and order", "deleted", "replaced", "withdrawn"])
def test_single_late_sheet_is_not_disclosed_after_report_was_opened(client, store, variant):
    table = draw_term()
    dataset = import_table(client, table, rater="sheet" if variant == "rater ids and order" else None)
    first = release_dataset(client, store, dataset)
    before, late, request = read_report(client, first), add_late_sheets(table), {}
    if variant == "headers":
        request = {"items": ["Clear", "Fair", "Lively", "Useful"]}
    elif variant == "rater ids and order":
        late, request = late.sample(frac=1, random_state=1).assign(sheet=range(len(late))), {"rater": "sheet"}
    elif variant == "deleted":
        client.delete(f"{API}/datasets/{dataset}").raise_for_status()
    else:
        request = {"dataset_id": dataset, "recurring": "replace"}
    if variant == "withdrawn":
        get_json(client.post(f"{API}/releases/{first}/withdraw"))
    second = release_dataset(client, store, import_table(client, late, **request))

    after = read_report(client, second)
    assert (get_answer_counts(after), after["result"]["ratings"]) == (get_answer_counts(before), 20)
    assert after["result"]["adjusted"] == before["result"]["adjusted"]
    assert after["stands_since"]
    analysis_id = get_json(client.get(f"{API}/releases/{second}"))["analysis_id"]
    preview = get_json(client.get(f"{API}/analyses/{analysis_id}/release-preview"))
    assert [(entry["target"], entry["stands"]) for entry in preview["withheld"]] == [(FIRST_TEACHER, True)]
    assert read_report(client, second, SECOND_TEACHER)["stands_since"] is None
    department = get_json(client.get(f"{API}/reports/{second}/department?department=Law"))
    assert sum(get_answer_counts(department)[0]) == department["result"]["ratings"] == 60


def test_unopened_withdrawn_release_does_not_restrict_later_release(client, store):
    table = draw_term()
    dataset = import_table(client, table)
    first = release_dataset(client, store, dataset)
    for url in ("/reports", f"{API}/reports", f"{API}/reports/{first}", f"/releases/{first}"):
        client.get(url).raise_for_status()
    get_json(client.post(f"{API}/releases/{first}/withdraw"))
    import_table(client, add_late_sheets(table), dataset_id=dataset, recurring="replace")
    report = read_report(client, release_dataset(client, store, dataset))
    assert (report["result"]["ratings"], report["stands_since"]) == (21, None)


@pytest.mark.parametrize(
    "url",
    [
        f"/reports/ID/target?target={FIRST_TEACHER}",
        "/reports/ID/department?department=Law&search=nobody",
        f"{API}/reports/ID/target.pdf?target={FIRST_TEACHER}",
        f"{API}/reports/ID/targets",
        f"{API}/reports/ID/department",
        f"{API}/reports/ID/department.pdf?department=Law",
        f"{API}/reports/ID/targets.zip?department=Law",
        f"{API}/reports/ID/tables.xlsx",
        f"{API}/reports/ID/tables.zip?department=Law",
    ],
)
def test_every_page_response_and_download_records_opened_reports(client, store, url):
    first = release_dataset(client, store, import_table(client, draw_term()))
    client.get(url.replace("ID", first)).raise_for_status()
    opened = {person["target"] for person in get_json(client.get(f"{API}/people"))["rows"] if person["opened_reports"]}
    assert opened == set(TEACHERS[: 1 if "target=" in url else 3 if "Law" in url else 6])


@on_both_databases
def test_unopened_report_is_withheld_after_corrected_release(client, store):
    table = draw_term()
    first = release_dataset(client, store, import_table(client, table))
    second = release_dataset(client, store, import_table(client, add_late_sheets(table)))
    assert read_report(client, second)["result"]["ratings"] == 21
    closed = {"withheld": "later_release"}
    assert (read_report(client, first)["result"], read_report(client, first)["items"]) == (closed, [])
    assert read_report(client, first, SECOND_TEACHER)["result"]["ratings"] == 20
    for department, is_closed in (("", True), ("?department=Law", True), ("?department=Music", False)):
        assert (get_json(client.get(f"{API}/reports/{first}/department{department}"))["result"] == closed) == is_closed
        client.get(f"/reports/{first}/department{department}").raise_for_status()


def test_report_opened_during_release_causes_conflict(client, store, monkeypatch):
    table = draw_term()
    first = release_dataset(client, store, import_table(client, table))
    analysis, build_release_file = (
        install_unfitted_analysis(store, import_table(client, add_late_sheets(table))),
        releases.build_release_file,
    )

    def open_report_and_build_release(*arguments):
        reports.open_reports(store, create_viewer(store, "teacher", target=FIRST_TEACHER), first).read_target(
            FIRST_TEACHER
        )
        return build_release_file(*arguments)

    monkeypatch.setattr(releases, "build_release_file", open_report_and_build_release)
    with pytest.raises(ConflictError, match="opened just now"):
        release_analysis(store, analysis.id, ReleaseRequest())


def test_new_term_is_released_and_labelled_after_correction(client, store):
    spring, autumn = draw_term(), draw_term(AUTUMN, 2, TEACHERS[:-1])
    dataset = import_table(client, spring)
    client.get(f"{API}/reports/{release_dataset(client, store, dataset)}/targets").raise_for_status()
    import_table(client, add_late_sheets(spring), dataset_id=dataset, recurring="replace")
    import_table(client, autumn, dataset_id=dataset)
    second = release_dataset(client, store, dataset)
    corrected, pooled, absent = (
        read_report(client, second, teacher) for teacher in (FIRST_TEACHER, SECOND_TEACHER, TEACHERS[-1])
    )
    assert [entry["covered_terms"] for entry in (corrected, pooled, absent)] == [[AUTUMN], [SPRING, AUTUMN], [SPRING]]
    expected = autumn.loc[autumn["teacher"] == FIRST_TEACHER, ITEMS].to_numpy().mean()
    assert corrected["result"]["raw_mean"] == pytest.approx(expected, abs=0.005)
    assert [(entry["result"]["ratings"], bool(entry["stands_since"])) for entry in corrected["terms"]] == [
        (20, True),
        (20, False),
    ]


@on_both_databases
def test_only_opened_disclosures_persist_after_dataset_deletion_until_person_is_erased(client, store):
    dataset = import_table(client, draw_term())
    read_report(client, release_dataset(client, store, dataset))
    (person,) = get_json(client.get(f"{API}/people", params={"search": FIRST_TEACHER}))["rows"]

    client.delete(f"{API}/datasets/{dataset}").raise_for_status()
    rows = get_json(client.get(f"{API}/people"))["rows"]
    assert [(row["id"], row["datasets"], row["opened_reports"]) for row in rows] == [(person["id"], 0, 1)]
    assert find_files_containing(store, TEACHERS[1:]) == []
    assert find_files_containing(store, [FIRST_TEACHER])
    assert f"/people/{person['id']}/erase" in client.get(f"/people/{person['id']}").text
    apply_change(client, person, "erase")
    assert find_files_containing(store, [FIRST_TEACHER]) == []


class ReleaseStateMachine:
    """Performs random operations, and tracks the answer sheets of every figure that it has read."""

    def __init__(self, client, store, seed):
        self.client, self.store, self.generator = client, store, np.random.default_rng(seed)
        self.survey = self.draw_term(SPRING)  # the survey tool's current export
        self.datasets, self.releases = {}, {}  # their sheets, by id
        self.disclosed_sheets = {teacher: set() for teacher in TEACHERS}  # the set of sheets of each figure read
        self.safe_count = self.standing_count = 0
        self.import_survey()

    def draw_term(self, term):
        sizes = self.generator.integers(3, 14, (len(TEACHERS), 2))
        return pd.concat(
            draw_sheets(self.generator, teacher, course, term, size)
            for teacher, course_sizes in zip(TEACHERS, sizes, strict=True)
            for course, size in zip("AB", course_sizes, strict=True)
        )

    def draw_option(self, options):
        return list(options)[self.generator.integers(len(options))]

    def import_survey(self):
        items = [f"{self.draw_option(['Q', 'Item ', 'Frage '])}{number}" for number in range(len(ITEMS))]
        table = self.survey.sample(frac=1, random_state=self.generator)
        self.datasets[import_table(self.client, table, items)] = self.survey, items

    def append_term(self):
        if AUTUMN not in set(self.survey["term"]):
            self.survey = pd.concat([self.survey, self.draw_term(AUTUMN)])
            self.update_dataset()

    def correct_sheets(self):
        for teacher in self.generator.choice(TEACHERS, 3, replace=False):
            course, term = self.draw_option("AB"), self.draw_option(sorted(set(self.survey["term"])))
            rows = self.survey.query(f"course == '{teacher} {course}' and term == '{term}'")
            added, removed = self.draw_option([(1, 0), (2, 0), (4, 0), (7, 0), (0, 1), (1, 1)])
            retained = self.survey[~self.survey["sheet"].isin(rows["sheet"][1 : 1 + removed])]
            self.survey = pd.concat([retained, draw_sheets(self.generator, teacher, course, term, added)])
        self.update_dataset()

    def update_dataset(self):
        dataset = self.draw_option(self.datasets)
        items = self.datasets[dataset][1]
        import_table(self.client, self.survey, items, dataset_id=dataset, recurring="replace")
        self.datasets[dataset] = self.survey, items

    def release_dataset(self):
        dataset = list(self.datasets)[-1] if self.generator.random() < 0.5 else self.draw_option(self.datasets)
        release_id, table = release_dataset(self.client, self.store, dataset), self.datasets[dataset][0]
        self.releases[release_id] = dataset, table
        for teacher in self.generator.choice(TEACHERS, 3, replace=False):
            self.check_report(release_id, teacher, is_new=True)

    def read_earlier_release(self):
        if self.releases:
            release_id = self.draw_option(self.releases)
            for teacher in TEACHERS:
                self.check_report(release_id, teacher)

    def withdraw_release(self):
        if self.releases:
            get_json(self.client.post(f"{API}/releases/{(release_id := self.draw_option(self.releases))}/withdraw"))
            del self.releases[release_id]

    def delete_dataset(self):
        self.client.delete(f"{API}/datasets/{(dataset := self.draw_option(self.datasets))}").raise_for_status()
        del self.datasets[dataset]
        self.releases = {key: entry for key, entry in self.releases.items() if entry[0] != dataset}
        self.import_survey()

    def check_report(self, release_id, teacher, is_new=False):
        report, table = read_report(self.client, release_id, teacher), self.releases[release_id][1]
        table = table[table["teacher"] == teacher]
        self.standing_count += bool(report["stands_since"])
        is_shown = "withheld" not in report["result"] and not report["stands_since"]
        latest = table[table["term"] == (AUTUMN if AUTUMN in set(table["term"]) else SPRING)]
        # A figure is trivially safe if none of its term's sheets occurs in a figure that was read.
        if is_new and not any(sheet_ids & {*latest["sheet"]} for sheet_ids in self.disclosed_sheets[teacher]):
            assert is_shown
            assert latest["term"].iloc[0] in report["covered_terms"]
            self.safe_count += 1
        if not is_shown:
            return
        for offering in report["left_out"]:
            table = table[(table["course"] != offering["course"]) | (table["term"] != offering["term"])]
        figures = [(report["result"], table)]
        for role in ("course", "term"):
            for part in report[f"{role}s"]:
                if "withheld" not in part["result"] and not part["stands_since"]:
                    terms = part["covered_terms"] or table["term"]
                    figures.append((part["result"], table[(table[role] == part["name"]) & table["term"].isin(terms)]))
        for result, sheets in figures:
            assert result["ratings"] == len(sheets) >= MIN_RATER_COUNT
            self.disclosed_sheets[teacher].add(frozenset(sheets["sheet"]))

    def check_differences(self):
        """Assert that no figure differs from another, or from the union of two disjoint ones, by too few sheets."""
        for teacher, disclosed_sheets in self.disclosed_sheets.items():
            totals = disclosed_sheets | {
                first | second for first, second in combinations(disclosed_sheets, 2) if not first & second
            }
            sizes = {len(first ^ second) for first in disclosed_sheets for second in totals}
            assert not sizes & set(range(1, MIN_RATER_COUNT)), teacher


@pytest.mark.parametrize("seed", range(4))
def test_random_operations_never_allow_differencing_below_min_raters(client, store, seed):
    machine = ReleaseStateMachine(client, store, seed)
    steps = [
        machine.import_survey,
        machine.append_term,
        machine.read_earlier_release,
        machine.withdraw_release,
        machine.delete_dataset,
    ]
    for _ in range(8):
        machine.release_dataset()
        machine.correct_sheets()
        machine.draw_option(steps)()
        machine.check_differences()
    assert machine.safe_count >= 3
    assert machine.standing_count
