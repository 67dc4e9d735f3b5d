"""The model and the effects with which an evaluation fits one scale."""

from raterlens.data.design import RECOMMENDED_MIXTURE_MODELS, RatingDesign, derive_design
from raterlens.data.effects import derive_effects, filter_available_effects, has_linked_raters
from raterlens.data.ratings import Ratings

EFFECTS = ("target", "term", "course", "target:term", "course:term")


def choose_model(ratings: Ratings, family: str) -> tuple[str, RatingDesign]:
    """Return the name of the model for one scale's `ratings`, and their design with the effects to fit.

    An anonymous survey gets GT-IRT with `EFFECTS`, and a linked survey Mix-CC-IRT with one class. Other ratings with
    linked raters, occasions or sources get GT-IRT with all effects that they identify.
    """
    if not (has_linked_raters(ratings) or ratings.occasion or ratings.source):
        return f"gt-{family}", derive_design(ratings, filter_available_effects(ratings, EFFECTS))
    # The term comes first, so that it takes precedence over occasions that coincide with the terms.
    names = [*filter_available_effects(ratings, ["term"]), *(each.name for each in derive_effects(ratings).included)]
    design = derive_design(ratings, names)
    # A second class barely improves the scores, and does not converge where the raters have only one response style.
    is_linked_survey = design.recommended_models == RECOMMENDED_MIXTURE_MODELS
    return f"mix-{family}-1" if is_linked_survey else f"gt-{family}", design
