"""The opening of a course report: how it was rated, how sure that is, what stands out and what changed."""

from collections import defaultdict

from scipy.special import bdtr

from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.released_reports.sentences import format_raw_mean
from raterlens.presentation.rendering.blocks import Block, Definition, DefinitionList, KeyFigure, KeyFigures
from raterlens.presentation.term_reports import phrases
from raterlens.presentation.term_reports.score_cells import (
    find_headline_result,
    format_gain,
    get_scale_results,
    get_similar_offerings,
)
from raterlens.presentation.wording.evaluation_sentences import quote_text
from raterlens.presentation.wording.words import format_span, join_phrases
from raterlens.publication.contents import Bounds, Withheld
from raterlens.publication.term_reports.term_hiding import CLOSED_TERM
from raterlens.publication.terms.contents import (
    CategoryAnswers,
    CourseReport,
    LastRun,
    ReleasedQuestion,
    ReleasedScale,
    ScaleResult,
    TermMetadata,
)

MAX_SIGN_TEST_P_VALUE = 0.01  # two-sided; strict, because a questionnaire may have several bipolar questions
MIN_SIDE_SHARE = 1 / 3  # of all answers to a bipolar question, below which a lean to one side is not mentioned
MIN_REPRESENTATIVE_RESPONSE_RATE = 0.5


def build_summary_blocks(about: TermMetadata, report: CourseReport) -> list[Block]:
    """Return the key figures and the four answers; no blocks if `report` has no result on any scale."""
    headline = find_headline_result(about, report)
    if headline is None:
        return []
    scale, result = headline
    answers = [
        Definition(_("How was it rated?"), _describe_rating(about, scale, result)),
        Definition(_("How sure is that?"), _describe_certainty(about, report, result)),
        Definition(_("What stands out?"), _describe_findings(about, report)),
        Definition(_("What changed?"), _describe_changes(about, report)),
    ]
    return [KeyFigures(_build_key_figures(report, scale, result)), DefinitionList(answers)]


def _build_key_figures(report: CourseReport, scale: ReleasedScale, result: ScaleResult) -> list[KeyFigure]:
    is_bounded, scale_range = isinstance(result.raw_mean, Bounds), phrases.format_scale_range(scale)
    figures = [KeyFigure(_("Raw mean"), format_raw_mean(result.raw_mean), scale_range, is_text=is_bounded)]
    if adjusted := result.adjusted:
        bounds = format_span(phrases.format_score(adjusted.lower), phrases.format_score(adjusted.upper))
        note = _("probably {span}").format(span=bounds)
        figures.insert(0, KeyFigure(_("Adjusted score"), phrases.format_score(adjusted.value), note))
    note = _("of {count} enrolled").format(count=format_number(report.enrolment)) if report.response_rate else ""
    return [*figures, KeyFigure(_("Responses"), format_number(report.responses or result.ratings), note)]


def _describe_rating(about: TermMetadata, scale: ReleasedScale, result: ScaleResult) -> str:
    values = {"scale": phrases.quote_scale_title(about, scale.name), "range": phrases.format_scale_range(scale)}
    if result.adjusted is None:
        message = _("The raw mean for {scale} is {score}, on a scale from {range}.")
        return message.format(**values, score=format_raw_mean(result.raw_mean))
    message = _("The answers on {scale} average {raw_mean} (the raw mean), on a scale from {range}.")
    sentences = [message.format(**values, raw_mean=format_raw_mean(result.raw_mean))]
    message = (
        _("Adjusted for chance and circumstances, the score is {score}.")
        if scale.removed_circumstances
        else _("Adjusted for chance, the score is {score}.")
    )
    sentences.append(message.format(score=phrases.format_score(result.adjusted.value)))
    if similar := get_similar_offerings(result):
        if similar.standing == "unclear":
            message = _("That is not clearly different from similar courses (adjusted mean: {mean}).")
        else:
            message = _("Compared with similar courses (adjusted mean: {mean}), that is {difference}.")
        difference = format_gain(result, similar.mean, scale)
        sentences.append(message.format(mean=phrases.format_score(similar.mean), difference=difference))
    return " ".join(sentences)


def _describe_certainty(about: TermMetadata, report: CourseReport, result: ScaleResult) -> str:
    if result.adjusted:
        sentences = [phrases.describe_interval(about, result.adjusted)]
    else:
        sentences = [_("There is no adjusted score, and so no interval. The fewer answered, the more is chance.")]
    if report.response_rate is not None:
        is_low = report.response_rate < MIN_REPRESENTATIVE_RESPONSE_RATE
        message = (
            _("Only {rate} of the enrolled answered; the others may think differently.")
            if is_low
            else _("Of the enrolled, {rate} answered.")
        )
        sentences.append(message.format(rate=format_percent(report.response_rate)))
    return " ".join(sentences)


def _describe_findings(about: TermMetadata, report: CourseReport) -> str:
    """Return the scales that clearly differ from similar offerings, and the bipolar questions that clearly lean."""
    comparisons = {
        name: (result, similar)
        for name, result in get_scale_results(about, report).items()
        if (similar := get_similar_offerings(result))
    }
    sentences = []
    for standing, message in (
        ("above", _("Rated better than similar courses: {scales}.")),
        ("below", _("Rated worse than similar courses: {scales}.")),
    ):
        names = [name for name, (_result, similar) in comparisons.items() if similar.standing == standing]
        if names:
            sentences.append(message.format(scales=join_phrases([phrases.quote_scale_title(about, n) for n in names])))
    if not comparisons:
        sentences.append(_("There is no comparison with similar courses."))
    elif not sentences:
        sentences.append(_("No scale differs clearly from similar courses."))
    for name, answers in report.questions.items():
        question = about.questions_by_name[name]
        if question.best == "middle" and isinstance(answers, CategoryAnswers):
            sentences.append(_describe_lean(about, question, answers))
    return " ".join(filter(None, sentences))


def _describe_lean(about: TermMetadata, question: ReleasedQuestion, answers: CategoryAnswers) -> str:
    """Return a sentence if the answers to a bipolar question lean to one side by a sign test, else ""."""
    counts = [count for count in answers.counts if count is not None]
    side_length = (len(question.numbers) - 1) // 2  # an even number of categories has two in the middle
    if answers.unfavourable or len(counts) != len(question.numbers) or not side_length:
        return ""
    low_count, high_count = sum(counts[:side_length]), sum(counts[-side_length:])
    minority_count, majority_count = sorted((low_count, high_count))
    if majority_count < MIN_SIDE_SHARE * answers.answers:
        return ""
    if 2 * bdtr(minority_count, low_count + high_count, 0.5) > MAX_SIGN_TEST_P_VALUE:
        return ""
    end_index = 0 if low_count > high_count else -1
    label = question.labels[end_index]
    return _("On {question}, {count} of {total} answers lean towards {end}, although the middle is best.").format(
        question=quote_text(phrases.format_question_text(about, question.name).removesuffix(".")),
        count=format_number(majority_count),
        total=format_number(answers.answers),
        end=quote_text(label) if label else format_number(question.numbers[end_index]),
    )


def _describe_changes(about: TermMetadata, report: CourseReport) -> str:
    results = get_scale_results(about, report)
    changes_by_term: dict[str, list[str]] = defaultdict(list)
    has_unclear_change = False
    for name, result in results.items():
        if isinstance(last_run := result.last_run, LastRun):
            changes = changes_by_term[last_run.term]
            if last_run.standing == "unclear":
                has_unclear_change = True
            else:
                difference = format_gain(result, last_run.adjusted.value, about.scales_by_name[name])
                changes.append(f"{phrases.quote_scale_title(about, name)} {difference}")
    if not changes_by_term:
        return _describe_missing_last_run(about, list(results.values()))
    if not any(changes_by_term.values()):
        message = _("No clear change since the course's last run, in {term}.")
        return message.format(term=join_phrases(list(changes_by_term)))
    sentences = [
        _("Since the last run, in {term}: {changes}.").format(term=term, changes="; ".join(changes))
        for term, changes in changes_by_term.items()
        if changes
    ]
    return " ".join(sentences + [_("No other clear change.")] * has_unclear_change)


def _describe_missing_last_run(about: TermMetadata, results: list[ScaleResult]) -> str:
    if len(about.terms) < 2:
        return _("There is no earlier term to compare with.")
    if any(result.last_run == "colleague" for result in results):
        return _("Somebody else or another team taught the last run of this course, so it is not compared.")
    if any(result.last_run == CLOSED_TERM for result in results):
        return _("The last run is not compared, because its term's reports were withdrawn or are not open to you yet.")
    if any(isinstance(result.last_run, Withheld) for result in results):
        return _("The comparison with the last run is withheld, to protect those who answered.")
    if not any(result.adjusted for result in results):
        return _("Without adjusted scores there is no comparison with the last run.")
    message = _("Since {term}, this course has had no earlier run with enough answers to compare with.")
    return message.format(term=about.terms[0])
