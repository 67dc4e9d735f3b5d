"""Phrases for a data set's facets and for models, in the current language.

The word for the target is free text, so its German gender is unknown. German sentences therefore put no
article before it: they use the plural, or "je {words.target}". A message takes the whole object, as in
`_("One dot per {words.target}.").format(words=words)`, so that each translation can select its inflected form.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from babel.lists import format_list

from raterlens.data.facet_nouns import FacetNouns
from raterlens.language import _, get_language, get_locale, ngettext
from raterlens.models.families import get_family
from raterlens.models.specification import MODELS
from raterlens.nouns import capitalize_first_letter, inflect_noun
from raterlens.number_formats import format_number
from raterlens.reliability.facets import COUNTING_ORDER


@dataclass(frozen=True)
class Words(FacetNouns):
    """The facets' nouns, and phrases that are built from them."""

    @classmethod
    def from_design(cls, target_word: str, named_raters: bool, kind: str, facets: Collection[str]) -> "Words":
        has_observers = named_raters or (kind == "observation" and "occasion" in facets)
        return cls(target_word, "observer" if has_observers else "rater")

    def format_effect(self, name: str) -> str:
        """Return a phrase for the random effect `name`, such as 'the pairing of teacher and observer'."""
        if ":" in name:
            nouns = [inflect_noun(self._get_word(facet)) for facet in name.split(":")]
            members = join_phrases([each.dative if get_language() == "de" else each.singular for each in nouns])
            is_pair = len(nouns) == 2
            message = _("the pairing of {facets}") if is_pair else _("the combination of {facets}")
            return message.format(facets=members)
        if name == "rater":
            return _("the {words.rater}'s severity").format(words=self)
        if name in ("residual", "rating"):
            return _("the single rating")
        return _("the {facet}").format(facet=self.format_facet(name))

    def format_count_label(self, facet: str, facets: Collection[str]) -> str:
        """Return the label of a D-study count, such as 'Raters per course'. Facets nest in `COUNTING_ORDER`."""
        if facet == "item":
            return capitalize_first_letter(self.format_facets(facet))
        outer = [name for name in COUNTING_ORDER[: COUNTING_ORDER.index(facet)] if name in facets]
        return capitalize_first_letter(
            format_per_unit(self.format_facets(facet), self.format_facet(outer[-1] if outer else "target"))
        )


def format_per_unit(plural_noun: str, unit: str) -> str:
    return _("{plural_noun} per {unit}").format(plural_noun=plural_noun, unit=unit)


def join_phrases(phrases: Sequence[str]) -> str:
    return format_list(phrases, locale=get_locale())


def format_span(lower: str, upper: str) -> str:
    return _("{lower} to {upper}").format(lower=lower, upper=upper)


def format_class_count(class_count: int) -> str:
    """Return a phrase such as "two classes"."""
    phrases = {1: _("one class"), 2: _("two classes"), 3: _("three classes")}
    return phrases.get(class_count) or _("{count} classes").format(count=class_count)


def format_family_name(family: str) -> str:
    return get_family(family).labels[get_language()]


def describe_model(name: str) -> str:
    model = MODELS[name]
    if model.kind == "sources":
        views = {
            "correlated": _("Correlated sources"),
            "independent": _("Unrelated sources"),
            "common": _("One view for all sources"),
        }
        items = _("shared item parameters") if model.shared_items else _("separate item parameters")
        return ", ".join([views[model.linkage], items, *[_("without facets")] * (not model.with_facets)])
    if model.kind == "mix":
        message = ngettext("{family}, {count} response style", "{family}, {count} response styles", model.class_count)
    elif model.equal_loadings:
        message = _("{family}, equal loadings, with facets")
    else:
        message = _("{family}, with facets")
    return message.format(family=format_family_name(model.family), count=format_number(model.class_count))
