"""`raterlens inspect`: import a file and check its design, without fitting a model."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from raterlens_cli.arguments import JsonFlag, RatingsFile, create_option, parse_names, select_scale
from raterlens_cli.bad_cells_option import add_bad_cells_option
from raterlens_cli.mapping_options import add_mapping_options

if TYPE_CHECKING:
    from raterlens.data import CovariateSummary, Design, ImportReport, Mapping, QuestionDistribution

MAX_CLASSICAL_RATINGS = 200_000


@add_mapping_options
@add_bad_cells_option
def inspect_file(
    file: RatingsFile,
    mapping: "Mapping",
    as_json: JsonFlag = False,
    scale: Annotated[
        str | None, create_option("The scale whose design is checked; by default the first.", "NAME")
    ] = None,
    terms: Annotated[str | None, create_option("Check whether the data support these GT-IRT terms.", "A,B")] = None,
    classical: Annotated[
        bool | None, create_option(f"Classical reliability; by default for up to {MAX_CLASSICAL_RATINGS:,} ratings.")
    ] = None,
    fixed_facets: Annotated[str, create_option("Its fixed facets, such as item or occasion.", "A,B")] = "",
) -> None:
    """Import a file and check its design, without fitting a model.

    If the file cannot be imported, the command lists each problem with its remedy and exits with status 2.
    """
    from raterlens.data import (
        check_design,
        compute_question_distributions,
        find_offerings,
        has_common_items,
        insert_option,
        read_ratings,
    )
    from raterlens.presentation import ClassicalView, describe_classical_analysis
    from raterlens.reliability import classical_analysis

    imported = read_ratings(file, mapping)
    warnings = [insert_option(warning, warning.option) for warning in imported.report.warnings]
    scale = scale or next(iter(imported.scales), None)
    ratings = select_scale(imported.ratings, imported.scales, scale)
    design = check_design(ratings, None if terms is None else parse_names(terms))
    should_run_classical = ratings.size <= MAX_CLASSICAL_RATINGS if classical is None else classical
    analysis = (
        classical_analysis(ratings, parse_names(fixed_facets))
        if should_run_classical and has_common_items(ratings)
        else None
    )
    questions = compute_question_distributions(imported.ratings, questions=mapping.questions)
    offering_count = len(find_offerings(imported.ratings).offerings)
    if as_json:
        # --mapping-file sets is_saved, so the printed mapping is the same for a file and for options.
        mapping = mapping.changed({"known_columns": imported.report.columns, "is_saved": False})
        extra = {
            "warnings": warnings,
            "questions": {name: asdict(distribution) for name, distribution in questions.items()},
            "offerings": offering_count,
            "offering_details": [asdict(details) for details in imported.offerings],
            "design": asdict(design),
            "classical": analysis and ClassicalView(**dict(analysis)).model_dump(),
            "mapping": {"format_version": mapping.format_version} | mapping.model_dump(exclude_defaults=True),
        }
        typer.echo(json.dumps(imported.report.model_dump() | extra, indent=2))
    else:
        lines = [
            *_describe_import(imported.report),
            *_describe_questions(imported.report, questions, offering_count),
            *_describe_design(warnings, design),
            *describe_classical_analysis(analysis),
        ]
        typer.echo("\n".join(lines))


def _describe_covariate(summary: "CovariateSummary") -> str:
    if summary.mean is None:
        values = ", ".join(f"{level} ({count:,})" for level, count in summary.levels.items()) or "no value"
    else:
        values = f"numbers from {summary.lowest:g} to {summary.highest:g}, mean {summary.mean:.4g}"
    return f"{values}; {summary.missing:,} missing"


def _describe_import(report: "ImportReport") -> Iterator[str]:
    raters = "" if report.raters is None else f" by {report.raters:,} raters"
    yield f"{report.ratings:,} ratings of {report.targets:,} targets{raters}; {report.answers:,} answers."
    yield f"\nRows: {report.rows.read:,} of {report.rows.total:,} read"
    for entry in report.rows.left_out:
        ellipsis = ", ..." if entry.count > len(entry.rows) else ""
        yield f"  {entry.count:,} left out, {entry.reason} (row {', '.join(map(str, entry.rows))}{ellipsis})"
    yield f"\n{'Mean':>6}  {'Scale':<8}  {'Missing':>7}  Item"
    for name, item in report.items.items():
        scale, note = f"{item.lowest}..{item.highest}", " (reversed)" if item.reversed else ""
        yield f"{report.item_means[name]:6.2f}  {scale:<8}  {item.missing:7,}  {name}{note}"
    if covariates := report.covariates | ({"Enrolment": report.enrolment} if report.enrolment else {}):
        yield ""
        yield from (f"{name}: {_describe_covariate(summary)}" for name, summary in covariates.items())


def _describe_questions(
    report: "ImportReport", questions: dict[str, "QuestionDistribution"], offering_count: int
) -> Iterator[str]:
    if report.unscored or report.comments or report.teacher_questions:
        yield f"\n{report.sheets:,} sheets of {offering_count:,} offerings"
    for question in (questions[name] for name in report.unscored):
        categories = [label or str(number) for label, number in zip_longest(question.labels, question.numbers)]
        parts = [", ".join(f"{label} ({count:,})" for label, count in zip(categories, question.counts, strict=True))]
        if summary := question.summary:
            parts = [f"numbers from {summary.lowest:g} to {summary.highest:g}, median {summary.median:g}"]
        parts += [] if question.mean is None else [f"mean {question.mean:.4g}"]
        yield f"  {question.name} ({question.kind}): {'; '.join(parts)}; {question.answer_count:,} answers"
    yield from (f"  {name} (comment): {count:,} comments" for name, count in report.comments.items())
    if report.teacher_questions:
        yield f"  Answered for each teacher: {'; '.join(report.teacher_questions)}"


def _describe_design(warnings: list[str], design: "Design") -> Iterator[str]:
    for title, lines in (("Warnings", warnings), (f"Design: {design.kind}", design.notes)):
        if lines:
            yield f"\n{title}"
            yield from (f"  - {line}" for line in lines)
    yield f"\nRecommended models: {', '.join(design.recommended_models) or 'none'}"
