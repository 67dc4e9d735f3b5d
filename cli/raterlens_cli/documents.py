"""`raterlens documents`: the reports and tables of an analysis or an evaluation, without a server."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from raterlens.errors import InputError
from raterlens_cli.analyze import RATINGS_FILE_NAME
from raterlens_cli.arguments import create_flag, create_option, validate_options
from raterlens_cli.result_queries import ModelName, open_usable_model

if TYPE_CHECKING:
    from raterlens.presentation import Letterhead
    from raterlens.publication import TermPreview

EVALUATION_PANEL = "For a folder of `evaluate`"


def export_documents(
    directory: Annotated[Path, typer.Argument(help="The --out folder of `analyze` or `evaluate`.", show_default=False)],
    out: Annotated[Path, create_option("A new or empty folder for the documents.", "DIR")],
    model: ModelName = None,
    language: Annotated[Literal["en", "de"], create_option("The language of the reports.")] = "en",
    title: Annotated[str | None, create_option("By default, the evaluated term or the folder's name.", "TEXT")] = None,
    target_word: Annotated[str, create_option("What the reports call those who were rated.", "WORD")] = "teacher",
    minimum_raters: Annotated[int | None, create_option("Figures from fewer are withheld; 5 by default.")] = None,
    named_raters: Annotated[bool, create_option("The raters are named observers, so withhold nothing.")] = False,
    earlier: Annotated[
        list[Path] | None, create_option("The release.zip of an earlier run on these people; can be repeated.", "FILE")
    ] = None,
    institution: Annotated[str, create_option("The name at the head of each report.", "TEXT")] = "",
    logo: Annotated[Path | None, create_option("A PNG or JPEG image.", "FILE")] = None,
    comments: Annotated[
        bool, create_flag("--comments", "Print the comments, unreviewed, in the course reports.", EVALUATION_PANEL)
    ] = False,
    follow_up_level: Annotated[
        float | None,
        create_option("Follow up scores worse than this; by default the midpoint.", "X", panel=EVALUATION_PANEL),
    ] = None,
    follow_up_probability: Annotated[
        float | None, create_option("How sure that must be; 0.9 by default.", "P", panel=EVALUATION_PANEL)
    ] = None,
    follow_up_response_rate: Annotated[
        float | None, create_option("Follow up lower response rates; 0.25 by default.", "P", panel=EVALUATION_PANEL)
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="By default, all.", rich_help_panel=EVALUATION_PANEL)] = None,
) -> None:
    """Write the reports of an analysis or of an evaluated term, through the release gate."""
    from raterlens.evaluation import is_evaluation_directory, open_evaluation
    from raterlens.presentation import Letterhead, convert_logo, write_term_documents
    from raterlens.publication import FollowUpRule

    thresholds = {
        "level": follow_up_level,
        "probability": follow_up_probability,
        "min_response_rate": follow_up_response_rate,
    }
    try:
        letterhead = Letterhead(institution, convert_logo(logo.read_bytes()) if logo else None)
        if not is_evaluation_directory(directory):
            is_set = {"--comments": comments, "--follow-up-…": any(value is not None for value in thresholds.values())}
            _reject_options(is_set, "needs the folder of `raterlens evaluate`.")
            _export_analysis(
                directory,
                out,
                model,
                language,
                title,
                target_word,
                minimum_raters,
                named_raters,
                earlier or [],
                letterhead,
            )
            return
        evaluation = open_evaluation(directory)
        options = evaluation.summary.options
        _reject_options(
            {
                "--minimum-raters": minimum_raters not in (None, options.effective_minimum),
                "--named-raters": named_raters and not options.named_raters,
            },
            "is fixed by the evaluation. Pass it to `raterlens evaluate`.",
        )
        _reject_options({"--model": model is not None}, "does not apply to an evaluation.")
        preview = write_term_documents(
            evaluation,
            out,
            earlier=earlier or [],
            language=language,
            title=title,
            target_word=target_word,
            letterhead=letterhead,
            follow_up=validate_options(FollowUpRule, **thresholds),
            includes_comments=comments,
            cores=cores,
        )
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}.") from None
    _print_term_summary(preview, out)
    if evaluation.comments and not comments:
        typer.echo("The comments are left out, because nobody has reviewed them. --comments includes them.")


def _reject_options(is_set: Mapping[str, bool], reason: str) -> None:
    """Raise InputError for the first option that `is_set`. `reason` continues the sentence after its name."""
    if name := next((name for name, is_given in is_set.items() if is_given), None):
        raise InputError(f"{name} {reason}")


def _print_term_summary(preview: "TermPreview", out: Path) -> None:
    typer.echo(
        f"Course reports with results: {preview.shown}. Too few answers: {preview.too_few_answers}. "
        f"On the follow-up list: {preview.follow_up}."
    )
    if count := sum(result.kind == "offering" and result.reason != "few_raters" for result in preview.withheld):
        typer.echo(f"Withheld or left at their earlier figures, because of an earlier release: {count}.")
    typer.echo(f"The documents are in {out}. Pass its office/release.zip to later runs with --earlier.")


def _export_analysis(
    directory: Path,
    out: Path,
    model: str | None,
    language: Literal["en", "de"],
    title: str | None,
    target_word: str,
    minimum_raters: int | None,
    named_raters: bool,
    earlier: list[Path],
    letterhead: "Letterhead",
) -> None:
    """Write the documents of the analysis in `directory`, and print what the gate withheld."""
    from raterlens.data import RaterThreshold, derive_design, load_ratings
    from raterlens.language import speaking
    from raterlens.presentation import (
        SourceResults,
        Words,
        read_earlier_release,
        require_empty_directory,
        write_documents,
    )
    from raterlens.publication import OVERALL, Gate, ReleaseSource, find_release_blocker

    results, model = open_usable_model(directory, model)
    if not results.has_scores:
        model = SourceResults(results, Words()).model or model
    threshold = validate_options(RaterThreshold, minimum_raters=minimum_raters)
    require_empty_directory(out)
    ratings = load_ratings(results.directory / RATINGS_FILE_NAME)
    releases = [read_earlier_release(path, ratings) for path in earlier]
    gate = Gate(ratings, threshold.get_min_raters(named_raters), releases)
    words = Words.from_design(target_word, named_raters, derive_design(ratings).kind, ratings.facets)
    with speaking(language):
        write_documents(out, results, model, gate, ReleaseSource(title or directory.resolve().name, words), letterhead)
    if blocker := find_release_blocker(ratings, results.summary):
        typer.echo(f"Only the office's documents are in {out}. {blocker}")
        return
    retained_count = sum(OVERALL in plan.retained for plan in gate.plans.values())
    withheld_count = sum(not plan.shown for plan in gate.plans.values()) - retained_count
    if retained_count:
        typer.echo(f"The earlier figures stand for {retained_count} of {ratings.target.size} targets.")
    typer.echo(f"Withheld: {withheld_count} of {ratings.target.size} targets. The documents are in {out}.")
    typer.echo("Those in its folder 'office' have not passed the gate.")
