"""A simulated faculty over several terms, as an export with its mapping: the example on the home page."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raterlens.arrays import Floats
from raterlens.data.mapping.ratings_mapping import Mapping
from raterlens.language import _
from raterlens.models.simulation import draw_answers

TEACHER_COUNT, DEPARTMENT_COUNT, TERM_COUNT, TEAM_COUNT = 36, 3, 4, 3
FIRST_YEAR = 2024
# Standard deviations on the latent scale. They are assumptions, not estimates from real data.
TEACHER_SD, DRIFT_SD, COURSE_SD, OFFERING_SD, SHEET_SD = 0.9, 0.4, 0.35, 0.45, 1.4
SCALE_CORRELATION = 0.7  # of every random effect, between two scales
CIRCUMSTANCE_EFFECTS = {"enrolment": -0.25, "compulsory": -0.5, "interest": 0.4}  # enrolment is on a log scale
THRESHOLDS = np.array([-4.6, -3.1, -1.4, 0.7])
COMMENT_SHARE = 0.15
# The item columns of each latent scale. Only `explanation` is about the teacher, and has a block per team member.
SCALE_ITEMS = {
    "structure": ("structured", "goals", "materials"),
    "explanation": ("explains", "responds", "examples"),
    "discussion": ("moderated", "feedback"),
    "overall": ("overall",),
}


@dataclass(frozen=True)
class ExampleFaculty:
    sheets: pd.DataFrame  # a row per answer sheet
    mapping: Mapping
    scores: pd.DataFrame  # the true score of each teacher (row) and scale (column) in the last term


def simulate_example_faculty() -> ExampleFaculty:
    """Return anonymous evaluations of lectures, seminars and team-taught lectures, with comments.

    Returns
    -------
    ExampleFaculty
        Its numbers are identical on every call, and its texts are in the current language. The names of its terms and
        departments contain the word "example", so that they match none of an institution's own.
    """
    rng = np.random.default_rng(FIRST_YEAR)
    teachers = np.array([f"{_('Teacher')} {index + 1:02d}" for index in range(TEACHER_COUNT)])
    scores = _draw_effects(rng, TEACHER_SD, TEACHER_COUNT) + _draw_effects(rng, DRIFT_SD, TERM_COUNT, TEACHER_COUNT)
    offerings = _draw_offerings(rng)
    rows = offerings.loc[offerings.index.repeat(offerings.sheet_count)]
    interest = np.clip(np.round(rows.mean_interest + rng.normal(size=len(rows))), 1, 5).astype(int)
    circumstances = {"enrolment": np.log(rows.enrolment), "compulsory": rows.is_compulsory, "interest": interest}
    shift = sum(effect * circumstances[name].to_numpy(float) for name, effect in CIRCUMSTANCE_EFFECTS.items())
    context = (
        _draw_effects(rng, COURSE_SD, rows.course.max() + 1)[rows.course]
        + _draw_effects(rng, OFFERING_SD, len(offerings))[rows.index]
        + _draw_effects(rng, SHEET_SD, len(rows))
        + (shift - np.mean(shift))[:, None]
    )
    # Without a team, `co_teacher` is `teacher`.
    first, second = (context + scores[rows.term, member] for member in (rows.teacher, rows.co_teacher))
    sheets = _describe_offerings(rows.reset_index(drop=True), teachers).assign(interest=interest.to_numpy())
    for index, (scale, items) in enumerate(SCALE_ITEMS.items()):
        thresholds = rng.normal(0, 0.3, (len(items), 1)) + THRESHOLDS
        blocks = {"": (first + second) / 2}
        if scale == "explanation":
            blocks = {"[Teacher 1] ": first, "[Teacher 2] ": second}
        for prefix, latent in blocks.items():
            answers = draw_answers(rng, "grm", thresholds, np.repeat(latent[:, [index]], len(items), axis=1)) + 1
            columns = [prefix + item for item in items]
            sheets[columns] = pd.DataFrame(answers, dtype="Int64")
            if prefix == "[Teacher 2] ":
                sheets.loc[(rows.teacher == rows.co_teacher).to_numpy(), columns] = pd.NA
    sheets.loc[rows.is_lecture.to_numpy(), list(SCALE_ITEMS["discussion"])] = pd.NA
    sheets["pace"] = np.clip(np.round(rng.normal(rows.mean_pace, 0.7)), 1, 5).astype(int)
    sheets["comment"] = _draw_comments(rng, sheets["overall"].to_numpy(int))
    return ExampleFaculty(sheets, _build_mapping(), pd.DataFrame(scores[-1], teachers, list(SCALE_ITEMS)))


def _draw_effects(rng: np.random.Generator, sd: float, *shape: int) -> Floats:
    """Return normal effects of shape (*shape, scale) that correlate by SCALE_CORRELATION between scales."""
    shared, specific = rng.normal(size=(*shape, 1)), rng.normal(size=(*shape, len(SCALE_ITEMS)))
    return np.asarray(sd * (np.sqrt(SCALE_CORRELATION) * shared + np.sqrt(1 - SCALE_CORRELATION) * specific))


def _draw_offerings(rng: np.random.Generator) -> pd.DataFrame:
    """Return a row per course and term in which it runs, earliest first. Terms, courses and teachers are indices."""
    teacher = np.repeat(np.arange(TEACHER_COUNT), rng.integers(2, 4, TEACHER_COUNT))
    service_load = rng.normal(size=TEACHER_COUNT)[teacher]
    log_size = 3.3 + 0.4 * service_load + rng.normal(0, 0.5, len(teacher))
    courses = pd.DataFrame({"course": range(len(teacher)), "teacher": teacher, "log_size": log_size}).assign(
        co_teacher=teacher,
        is_lecture=log_size > 3.3,
        is_compulsory=service_load + rng.normal(size=len(teacher)) > 0,
        mean_pace=rng.normal(3.1, 0.4, len(teacher)),
    )
    teams = courses.log_size.nlargest(TEAM_COUNT).index
    courses.loc[teams, "co_teacher"] = (teacher[teams] + DEPARTMENT_COUNT) % TEACHER_COUNT  # of the same department
    offerings = pd.DataFrame({"term": range(TERM_COUNT)}).merge(courses, how="cross")
    offerings = offerings[offerings.course.isin(teams) | (rng.random(len(offerings)) < 0.7)].reset_index(drop=True)
    enrolment = np.ceil(np.exp(rng.normal(offerings.log_size, 0.15))).astype(int)
    return offerings.assign(
        enrolment=enrolment,
        sheet_count=np.maximum(1, rng.binomial(enrolment, rng.beta(5, 5.5, len(offerings)))),
        mean_interest=rng.normal(3.7 - 0.7 * offerings.is_compulsory, 0.35),
    )


def _describe_offerings(rows: pd.DataFrame, teachers: np.ndarray) -> pd.DataFrame:
    """Return the export's columns that describe the offering of each of `rows`."""
    seasons = (_("Spring {year} (example)"), _("Autumn {year} (example)"))
    terms = np.array([seasons[index % 2].format(year=FIRST_YEAR + index // 2) for index in range(TERM_COUNT)])
    letters = np.array(list("ABC"))[rows.teacher % DEPARTMENT_COUNT]
    course_types = pd.Series(np.where(rows.is_lecture, _("Lecture"), _("Seminar")))
    numbers = (rows.course + 101).astype(str)
    programmes = np.where(rows.is_compulsory, _("Example bachelor's programme"), _("Example master's programme"))
    return pd.DataFrame(
        {
            "term": terms[rows.term],
            "department": [_("Example department {letter}").format(letter=letter) for letter in letters],
            "teacher": teachers[rows.teacher],
            "Secondary instructors": np.where(rows.teacher == rows.co_teacher, "", teachers[rows.co_teacher]),
            "course": "EX-" + numbers,
            "title": [f"{name} {number}" for name, number in zip(course_types, numbers, strict=True)],
            "type": course_types,
            "programme": programmes,
            "enrolment": rows.enrolment,
            "compulsory": np.where(rows.is_compulsory, "yes", "no"),
        }
    )


def _draw_comments(rng: np.random.Generator, overall: np.ndarray) -> list[str]:
    """Return a comment or "" for each sheet, which is favourable where its `overall` answer is above the midpoint."""
    favourable = (
        _("The examples made the theory easy to follow."),
        _("Questions were always welcome."),
        _("Well organised from the first week on."),
    )
    critical = (
        _("Please upload the slides before each session."),
        _("It was not clear what the exam would cover."),
        _("Too much material for the time we had."),
    )
    choices, has_comment = rng.integers(len(favourable), size=len(overall)), rng.random(len(overall)) < COMMENT_SHARE
    texts = np.where(overall > 3, np.take(favourable, choices), np.take(critical, choices))
    return list(map(str, np.where(has_comment, texts, "")))


def _build_mapping() -> Mapping:
    texts = {
        "structured": _("The course is clearly structured."),
        "goals": _("The learning goals are clear."),
        "materials": _("The materials help me to learn."),
        "explains": _("The teacher explains clearly."),
        "responds": _("The teacher responds to questions."),
        "examples": _("The teacher gives helpful examples."),
        "moderated": _("Discussions are well moderated."),
        "feedback": _("The feedback on my work was useful."),
        "overall": _("Overall, the course is good."),
        "interest": _("My prior interest in the subject was high."),
    }
    agreement = [_("disagree"), "", "", "", _("agree")]
    questions = {
        name: {
            "text": text,
            "labels": agreement,
            "about": "teacher" if name in SCALE_ITEMS["explanation"] else "course",
        }
        for name, text in texts.items()
    }
    questions["overall"]["kind"], questions["interest"]["kind"] = "single_rating", "background"
    pace_labels = [_("too slow"), "", _("just right"), "", _("too fast")]
    questions["pace"] = {"kind": "bipolar", "about": "course", "text": _("The pace is"), "labels": pace_labels}
    questions["comment"] = {"kind": "comment", "about": "course", "text": _("What else would you like to say?")}
    scale_names = {"structure": _("Structure"), "explanation": _("Explanation"), "discussion": _("Discussion")}
    return Mapping.model_validate(
        {name: name for name in ("term", "department", "course", "programme", "enrolment")}
        | {
            "target": ["teacher"],
            "course_title": "title",
            "course_type": "type",
            "covariates": list(CIRCUMSTANCE_EFFECTS),
            "items": [item for items in SCALE_ITEMS.values() for item in items],
            "scales": {name: SCALE_ITEMS[scale] for scale, name in scale_names.items()},
            "scale_range": [1, 5],
            "low_is_best": False,
            "questions": questions,
        }
    )
