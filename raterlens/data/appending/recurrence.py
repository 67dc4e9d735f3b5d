"""The question that is raised when appended ratings share offerings with the earlier ratings."""

from typing import Literal

from pydantic import BaseModel, Field

from raterlens.data.appending.reassignments import Reassignment, find_reassignments
from raterlens.data.appending.sheet_matching import SheetMatch
from raterlens.data.problems import Choice, ImportFailed, ImportProblem, format_list, quote_text
from raterlens.data.questions import build_question
from raterlens.data.ratings import Ratings
from raterlens.data.sheets.offerings import find_offerings
from raterlens.language import _, ngettext
from raterlens.number_formats import format_number

RecurringAnswer = Literal["replace", "add"]
MAX_NAMED_REASSIGNMENTS = 5
OFFERING_ROLES = ("target", "course", "term")


class OfferingCount(BaseModel):
    """The number of sheets of one offering, identified by display names."""

    target: str  # the names of a team are joined by "; "
    course: str | None = None
    term: str | None = None
    ratings: int  # a sheet about several teachers counts once

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.target, self.course, self.term]))


class Recurrence(BaseModel):
    offerings: list[OfferingCount]  # counts the earlier sheets that "replace" would remove
    is_copy: bool  # the file certainly contains earlier sheets, so "add" requires `allow_duplicate`
    is_repeated: bool  # the file contains only earlier sheets
    problem: ImportProblem  # each choice's `change` holds arguments of `append_ratings`, not mapping fields
    reassignments: list[Reassignment] = Field([], exclude=True)  # that "replace" would make


class RecurringOfferingsError(ImportFailed):
    def __init__(self, recurrence: Recurrence) -> None:
        super().__init__([recurrence.problem])
        self.recurrence = recurrence


def build_recurrence(earlier: Ratings, added: Ratings, match: SheetMatch) -> Recurrence:
    """Return the recurring offerings in `match` and the question about them for the file with the ratings `added`."""
    offerings = _count_offerings(earlier.subset(match.replaced))
    replaced_count, total = earlier.count_sheets(match.replaced), earlier.count_sheets() + added.count_sheets()
    remaining_count = earlier.count_sheets(~match.replaced) + added.count_sheets()
    template = _("Replace the earlier sheets ({removed}), which makes {total} in all")
    label = template.format(removed=format_number(replaced_count), total=format_number(remaining_count))
    choices = [Choice(label=label, change={"recurring": "replace"}, option="--recurring=replace")]
    change: dict[str, object]
    if match.is_copy:
        prompt = _("It repeats earlier sheets, which would count twice. Should it replace the earlier ratings?")
        template = _("Add the file anyway, so that sheets count twice: {total} in all")
        change, option = {"allow_duplicate": True}, "--allow-duplicate"
    else:
        prompt = _("Should it replace their earlier ratings, or does it hold other sheets?")
        template = _("Add the file, as its sheets are other ones, such as paper beside online: {total} in all")
        change, option = {"recurring": "add"}, "--recurring=add"
    choices.append(Choice(label=template.format(total=format_number(total)), change=change, option=option))
    message = ngettext(
        "The file has {count} offering that was imported before: {names}",
        "The file has {count} offerings that were imported before: {names}",
        len(offerings),
    ).format(count=format_number(len(offerings)), names=format_list((offering.title for offering in offerings), 3))
    reassignments = find_reassignments(earlier, match.replaced, added)
    message = ". ".join([message, *_describe_reassignments(reassignments, earlier, added)])
    problem = build_question(message, prompt, prompt, choices if match.is_likely_copy else choices[::-1])
    return Recurrence(
        offerings=offerings,
        is_copy=match.is_copy,
        is_repeated=match.is_repeated,
        problem=problem,
        reassignments=reassignments,
    )


def _describe_reassignments(reassignments: list[Reassignment], earlier: Ratings, added: Ratings) -> list[str]:
    """Return a sentence for each of the first `MAX_NAMED_REASSIGNMENTS`, and one that counts the others."""
    earlier_names, added_names = earlier.target.display_names, added.target.display_names
    sentences = [
        _("In {offering}, replacing gives the sheets of {current} to {added}").format(
            offering=quote_text(reassignment.title),
            current=format_list(earlier_names[label] for label in reassignment.current_labels),
            added=format_list(added_names[label] for label in reassignment.added_labels),
        )
        for reassignment in reassignments[:MAX_NAMED_REASSIGNMENTS]
    ]
    if omitted_count := len(reassignments) - len(sentences):
        sentences.append(
            _("Further offerings that change teachers: {count}").format(count=format_number(omitted_count))
        )
    return sentences


def _count_offerings(ratings: Ratings) -> list[OfferingCount]:
    names = {role: facet.display_names for role, facet in ratings.facets.items() if role in OFFERING_ROLES}
    offerings = [
        OfferingCount(
            target="; ".join(names["target"][label] for label in offering.targets),
            course=offering.course and names["course"][offering.course],
            term=offering.term and names["term"][offering.term],
            ratings=offering.sheet_count,
        )
        for offering in find_offerings(ratings).offerings
    ]
    return sorted(offerings, key=lambda offering: offering.title)
