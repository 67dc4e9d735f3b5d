"""Mapping options for the kinds of question, and for the columns that describe an offering."""

import functools
from collections import defaultdict
from typing import Annotated, Any

from raterlens.errors import InputError
from raterlens_cli.answer_options import parse_range
from raterlens_cli.arguments import (
    OptionalString,
    OptionalStrings,
    create_flag,
    create_option,
    parse_list,
    parse_list_options,
)

_create_option = functools.partial(create_option, metavar="A,B", panel="Questions")
_create_column_option = functools.partial(create_option, metavar="COL", panel="Offerings")


def parse_question_options(
    single_ratings: Annotated[OptionalStrings, _create_option("Those of --items that are in no scale.")] = None,
    bipolar: Annotated[OptionalStrings, _create_option("Questions whose middle answer is best.")] = None,
    choices: Annotated[OptionalStrings, _create_option("Questions with unordered answers.")] = None,
    numbers: Annotated[OptionalStrings, _create_option("Questions that ask for a number.")] = None,
    background: Annotated[OptionalStrings, _create_option("Questions about the respondent; never scored.")] = None,
    comments: Annotated[OptionalStrings, _create_option("Free-text questions; counted, never printed.")] = None,
    question_labels: Annotated[
        OptionalStrings, _create_option("An unscored question's labels, lowest first.", metavar="QUESTION=A,...")
    ] = None,
    question_range: Annotated[
        OptionalStrings, _create_option("An unscored question's range.", metavar="QUESTION=1..5")
    ] = None,
    course_questions: Annotated[
        OptionalStrings, _create_option("With a row per teacher: questions that a sheet answers once.")
    ] = None,
    teacher_questions: Annotated[
        OptionalStrings, _create_option("Questions that a sheet answers per teacher, as by default.")
    ] = None,
    shorten_comments: Annotated[
        bool, create_flag("--shorten-comments", "Shorten comments that exceed the limit.", "Questions")
    ] = False,
    course_title: Annotated[OptionalString, _create_column_option("The course's title.")] = None,
    course_type: Annotated[OptionalString, _create_column_option("Its type, such as lecture.")] = None,
    programme: Annotated[OptionalString, _create_column_option("Its study programmes.")] = None,
    course_attributes: Annotated[
        OptionalStrings, _create_column_option("Further columns, such as compulsory.", metavar="A,B")
    ] = None,
    co_teacher: Annotated[
        OptionalStrings,
        _create_column_option("Who a listed co-teacher is; - for no course.", metavar="COURSE,NAME,ID"),
    ] = None,
) -> dict[str, Any]:
    """Return the fields of a mapping that these options set."""
    questions: dict[str, dict[str, Any]] = defaultdict(dict)
    kinds = {
        "single_rating": single_ratings,
        "bipolar": bipolar,
        "choice": choices,
        "number": numbers,
        "background": background,
        "comment": comments,
    }
    for field, options in (("kind", kinds), ("about", {"course": course_questions, "teacher": teacher_questions})):
        for value, names in parse_list_options(options).items():
            for name in names:
                if questions[name].setdefault(field, value) != value:
                    raise InputError(f"{name!r} is given both as {questions[name][field]} and as {value}.")
    for field, entries, parse in (
        ("labels", question_labels, parse_list),
        ("scale_range", question_range, parse_range),
    ):
        for entry in entries or []:
            # Split at the last equals sign, because a question's text may contain one: "Pace (1 = slow)=1..5".
            name, equals, text = entry.rpartition("=")
            if not equals:
                raise InputError(f"{entry!r} should be a question, an equals sign and a value, like Pace=1..5.")
            questions[name.strip()][field] = parse(text)
    return {
        "questions": dict(questions),
        "shorten_comments": shorten_comments,
        "course_title": course_title,
        "course_type": course_type,
        "programme": programme,
        **parse_list_options({"course_attributes": course_attributes}),
        "co_teachers": _parse_co_teachers(co_teacher or []),
    }


def _parse_co_teachers(entries: list[str]) -> dict[str, dict[str, str]]:
    labels: dict[str, dict[str, str]] = {}
    for entry in entries:
        if len(parts := parse_list(entry)) != 3:
            raise InputError(f"{entry!r} should be a course, a listed name and an id, like K1,Ada Roth,P7.")
        course, name, label = parts
        labels.setdefault("" if course == "-" else course, {})[name] = label
    return labels
