"""The wording of an evaluation's findings about one scale."""

from raterlens.evaluation.messages import InseparableTeachersNote, OmittedCircumstanceNote, ScaleNote, StepFailure
from raterlens.evaluation.summary import CLASS_SIZE, COURSE_TYPE
from raterlens.language import _, ngettext
from raterlens.messages import describe_message
from raterlens.number_formats import format_number


@describe_message.register
def describe_scale_note(note: ScaleNote) -> str:
    return {
        "evaluation_all_withheld": _("No offering of this term reaches the minimum number of answers on this scale."),
        "evaluation_not_converged": _("The computation did not converge, so only raw means are shown."),
        "evaluation_no_fit": _("The answers are too few or too alike for adjusted scores. Only raw means are shown."),
        "evaluation_inaccurate": _(
            "The fast method failed its accuracy check on this scale, and the slower one was switched off or would "
            "take too long for this many ratings. Read the intervals as approximate."
        ),
        "evaluation_handed_over": _(
            "The fast method was not accurate enough for these data, so the scale was computed with Stan."
        ),
        "evaluation_single_term": _(
            "Only one term has answers on this scale. Scores become more reliable with each further term."
        ),
        "evaluation_no_drift": _(
            "The data cannot tell how much teachers change from term to term, so a teacher's score in this term "
            "is the same as the long-run score."
        ),
        "evaluation_inseparable": _(
            "The data cannot separate teachers from their courses. A teacher's score includes whatever is due to "
            "the course."
        ),
        "evaluation_mixed_team_scale": _(
            "This scale has questions about the course and about the teacher. In a team, each teacher's figure "
            "combines the course questions with that teacher's own block."
        ),
    }[note.code]


@describe_message.register
def describe_step_failure(failure: StepFailure) -> str:
    return _("The computation failed, so only raw means are shown: {error}").format(error=failure.error)


@describe_message.register
def describe_inseparable_teachers(note: InseparableTeachersNote) -> str:
    message = ngettext(
        "{count} of {total} teachers was rated in a single course, which nobody else taught. The data cannot "
        "separate that teacher from the course.",
        "{count} of {total} teachers were each rated in a single course, which nobody else taught. The data cannot "
        "separate these teachers from their courses.",
        note.count,
    )
    return message.format(count=format_number(note.count), total=format_number(note.target_count))


@describe_message.register
def describe_omitted_circumstance(note: OmittedCircumstanceNote) -> str:
    name = {CLASS_SIZE: _("Class size"), COURSE_TYPE: _("Course type")}.get(note.circumstance, note.circumstance)
    return {
        "circumstance_missing": _("“{name}” is not removed, because it is unknown for this scale's answers."),
        "circumstance_constant": _("“{name}” is not removed, because it is the same for all of this scale's answers."),
        "circumstance_collinear": _(
            "“{name}” is not removed, because the data cannot tell its effect from that of the others."
        ),
        "circumstance_has_many_levels": _("“{name}” is not removed, because it has too many different values."),
    }[note.code].format(name=name)
