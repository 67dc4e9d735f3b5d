"""The wording of the prediction check's messages."""

from raterlens.evaluation.prediction_results import MIN_TEACHER_COUNT, PredictionSkipped
from raterlens.language import _
from raterlens.messages import describe_message


@describe_message.register
def describe_skipped_prediction(note: PredictionSkipped) -> str:
    return {
        "prediction_no_earlier_term": _("No earlier term has answers on this scale to predict from."),
        "prediction_few_teachers": _(
            "The check needs at least {count} teachers with answers both in this term and in an earlier one."
        ),
        "prediction_no_fit": _("The earlier terms alone give no dependable scores on this scale."),
    }[note.code].format(count=MIN_TEACHER_COUNT)
