"""The wording of notes on a research question."""

from raterlens.language import _
from raterlens.messages import describe_message
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation.wording.words import Words
from raterlens.research import notes

NEUTRAL_WORDS = Words("target")  # stored results do not include their data set's noun for a target


@describe_message.register
def describe_question_note(note: notes.QuestionNote, words: Words = NEUTRAL_WORDS) -> str:
    """Return the text of `note`, with the nouns of `words` for the facets."""
    match note:
        case notes.MissingCovariateValues():
            return _(
                "{name} is missing in {count} of {total} ratings. They are kept, and count as average in it."
            ).format(
                name=note.covariate, count=format_number(note.missing_count), total=format_number(note.rating_count)
            )
        case notes.CoarseCovariate():
            text = _("{name} differs only between {count} levels of {term}, which limits its precision.")
            return text.format(name=note.covariate, count=note.level_count, term=_format_facets(note.effect, words))
        case notes.AbsorbedEffect():
            return _(
                "The covariates give each level of {term} its own mean. Their effects hold for these levels alone, "
                "and the model has no variance for {term}."
            ).format(term=_format_facets(note.effect, words))
        case notes.CovariateAdjustment():
            return {
                "covariates_removed": _("Adjusted scores remove the effect of: {names}."),
                "covariates_retained": _(
                    "Adjusted scores keep the effect of: {names}. Reliability is that of the differences which "
                    "covariates do not explain."
                ),
            }[note.code].format(names=", ".join(note.covariates))
        case notes.CollinearCovariate():
            text = _("The other covariates explain {share} of {name}, so its own effect will be uncertain.")
            return text.format(share=format_percent(note.r_squared), name=note.covariate)
        case notes.RegressionSample():
            return _("The regression uses {count} of {total} pupils, with {targets} {words.targets}.").format(
                count=format_number(note.used_pupil_count),
                total=format_number(note.pupil_count),
                targets=format_number(note.target_count),
                words=words,
            )
        case notes.UnmatchedPupils():
            text = _("Pupils left out because their {words.target} was not rated: {count}. Such ids: {ids} ({names}).")
            count, names = format_number(note.pupil_count), _format_name_sample(note.sample_ids, note.id_count)
            return text.format(count=count, ids=format_number(note.id_count), names=names, words=words)
        case notes.PupilsWithoutOutcome():
            text = _("Pupils left out because {name} is missing: {count}.")
            return text.format(name=note.outcome, count=format_number(note.pupil_count))
        case notes.PupilsWithoutCovariate():
            text = _("Pupils left out because a covariate is missing: {count} ({names}).")
            names = ", ".join(f"{name}: {format_number(count)}" for name, count in note.missing_counts.items())
            return text.format(count=format_number(note.pupil_count), names=names)
        case notes.TargetsWithoutPupils():
            text = _(
                "Rated {words.targets} without pupils in the regression: {count} ({names}). Their ratings are kept."
            )
            names = _format_name_sample(note.sample_names, note.target_count)
            return text.format(count=format_number(note.target_count), names=names, words=words)
        case notes.SourceOverlap():
            return {
                "source_overlap": _("{first} and {second} share {count} {words.targets}."),
                "small_source_overlap": _(
                    "{first} and {second} share only {count} {words.targets}, so their correlation will be uncertain."
                ),
            }[note.code].format(
                first=note.first, second=note.second, count=format_number(note.target_count), words=words
            )
        case notes.SingleRatingSource():
            return _(
                "{source} has one rating per {words.target}, so its error cannot be told from true "
                "differences. Its reliability and its correlations rest partly on the prior."
            ).format(source=note.source, words=words)


def _format_name_sample(names: list[str], total_count: int) -> str:
    return ", ".join(names + ["…"] * (total_count > len(names)))


def _format_facets(effect: str, words: Words) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(words.format_facet, effect.split(":")))
