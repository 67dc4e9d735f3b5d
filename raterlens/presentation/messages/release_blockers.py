"""The wording of the reasons that exclude an analysis from release."""

from raterlens.language import _
from raterlens.messages import describe_message
from raterlens.publication.eligibility import ReleaseBlocker


@describe_message.register
def describe_release_blocker(message: ReleaseBlocker) -> str:
    return {
        "release_of_several_sources": _(
            "Ratings from several sources cannot be released together, because one source could be "
            "subtracted from the rest. Import one source alone, and release that."
        ),
        "release_of_pupil_outcomes": _(
            "These scores rest partly on pupils' outcomes, and are for research only. "
            "Release an analysis of the ratings alone."
        ),
    }[message.code]
