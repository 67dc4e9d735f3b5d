"""The wording of each kind of research question, and of what it requires of the data."""

from dataclasses import dataclass

from raterlens.data.ratings import Ratings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.models.sources import require_shared_targets, split_sources
from raterlens.research.questions import Topic


@dataclass(frozen=True)
class TopicDescription:
    question: str
    explanation: str
    example_name: str
    true_effect: str  # the true effect in the simulated example


def describe_topic(topic: Topic) -> TopicDescription:
    return {
        "covariates": TopicDescription(
            _("Do scores differ with the circumstances?"),
            _(
                "Compare after with before a training, or small with large classes. You choose whether "
                "adjusted scores remove such differences."
            ),
            _("Example: a training"),
            _("Lessons after a training were simulated to be better by 0.6 standard deviations."),
        ),
        "pupils": TopicDescription(
            _("Do the ratings predict what pupils learn?"),
            _(
                "Add a table with an outcome per pupil. The slope allows for the error in the ratings, which "
                "flattens a slope on raw means."
            ),
            _("Example: pupils' outcomes"),
            _(
                "The test was simulated to rise by 4 points per standard deviation of teaching, and by 2 "
                "more with extra support than without."
            ),
        ),
        "sources": TopicDescription(
            _("Do students, observers and self-ratings agree?"),
            _(
                "See how closely the sources' views correlate, how reliable each is, and whether they use "
                "the items alike."
            ),
            _("Example: three sources"),
            _(
                "Students and observers were simulated to correlate at 0.6, and with the self-ratings at "
                "0.2 and 0.3. Each source uses the items in its own way."
            ),
        ),
        "power": TopicDescription(
            _("How large a study would find this?"),
            _("Simulate studies of other sizes and reliabilities from a finished question."),
            _("Example: planning a study"),
            _("Pupils were simulated to gain 3 points per standard deviation of teaching."),
        ),
        "invariance": TopicDescription(
            _("Do the items work alike for everyone?"),
            _("Find items that work differently for some observers, occasions, sources or departments."),
            _("Example: an uneven item"),
            _("Observer 2 was simulated to be harsher on Item 3 alone."),
        ),
        "stacking": TopicDescription(
            _("Does the best model differ between groups?"),
            _("Let the weights of the models vary with what is known about those who rated."),
            _("Example: two ways of answering"),
            _("Doctoral students were simulated to answer by another model than all others."),
        ),
    }[topic]


def describe_unmet_requirement(topic: Topic, ratings: Ratings) -> str | None:
    """Return what `ratings` lack for `topic`, or None. Call it only if no finished analysis can answer the topic."""
    if topic == "sources" and ratings.source is None:
        return _("This needs a column that names the source of each rating. Map it when you import the file.")
    if topic == "sources":
        try:
            require_shared_targets(split_sources(ratings))
        except InputError as error:
            return str(error)
    if topic == "covariates" and not ratings.covariates:
        return _("This needs a column such as class size or phase. Import it as a covariate.")
    return {
        "power": _("First ask about circumstances or pupils, with a model that has one response style."),
        "invariance": _(
            "This needs a finished analysis of three or more items, with observers, occasions, sources, "
            "departments or terms to compare."
        ),
        "stacking": _(
            "This needs a finished analysis that compared two or more models, and something known about "
            "those who rated."
        ),
    }.get(topic)
