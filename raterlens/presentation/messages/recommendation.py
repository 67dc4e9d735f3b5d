"""The wording of the reason for recommending a model."""

from raterlens.comparison.ranking import Recommendation
from raterlens.language import _
from raterlens.messages import describe_message


@describe_message.register
def describe_recommendation(message: Recommendation) -> str:
    return {
        "not_yet_compared": _("The models have not been compared yet, so none is recommended."),
        "no_converged_model": _("No model converged, so none is recommended."),
        "simplest_without_comparison": _("The models were not compared; {model} is the simplest usable one."),
        "only_converged_model": _("{model} is the only usable model of its kind."),
        "simplest_near_best": _("{model} is the simplest model that predicts about as well as the best one, {best}."),
        "best_and_simplest": _("{model} predicts best, and no model that comes close is simpler."),
        "clearly_best": _("{model} predicts clearly better than every other usable model of its kind."),
    }[message.code].format(model=message.model, best=message.best)
